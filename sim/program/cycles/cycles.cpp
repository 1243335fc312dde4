#include "sim/program/cycles/cycles.hpp"

#include <algorithm>
#include <set>

#include "sim/program/cycles/handles.hpp"
#include "sim/program/cycles/links.hpp"
#include "sim/program/cycles/main_loop.hpp"
#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t cycle_period_max = 4096;
// A pipeline's messages cross into the cycles on either side, and no further.
constexpr std::int64_t cycle_drift_max = 2;

// The fewest last cycles whose shapes repeat over at least the later half of the run.
std::optional<Window> periodic_window(std::span<const std::uint64_t> shapes) {
  const std::size_t count = shapes.size();
  for (std::size_t period = 1; 2 * period <= count && period <= cycle_period_max; ++period) {
    const auto compared = static_cast<std::ptrdiff_t>(std::max(2 * period, (count + 1) / 2) - period);
    if (std::equal(shapes.rbegin(), shapes.rbegin() + compared,
                   shapes.rbegin() + static_cast<std::ptrdiff_t>(period))) {
      return Window{count - period, count};
    }
  }
  return std::nullopt;
}

// Where cycles vary without a pattern, the objects that they handle may still have one.
Window steady_window(const Trace& trace, const Loop& leader, Statements& statements) {
  std::vector<std::uint64_t> of_calls(leader.cycles());
  std::vector<std::uint64_t> of_objects(leader.cycles());
  for (Position position = leader.begin(); position < leader.end(); ++position) {
    const Call& call = trace[leader.thread].events.call(position);
    if (call.outcome == Outcome::empty) continue;
    const std::size_t cycle = leader.cycle_at(position);
    const Semantics& meaning = semantics(call.function);
    of_calls[cycle] += hash_of(statements.of(call));
    const bool handles = meaning.makes != Object::none || meaning.frees != Object::none || call.request != Handle::none;
    if (handles) of_objects[cycle] += hash_of(statements.of(call));
  }
  const bool last_is_partial =
      is_cut_short(trace, leader.thread) && leader.end() + 2 >= trace[leader.thread].events.size();
  const std::size_t whole = leader.cycles() - (last_is_partial ? 1 : 0);
  for (const std::span<const std::uint64_t> shapes : {std::span(of_calls), std::span(of_objects)}) {
    // The last cycle often does something of its own.
    for (const std::size_t count : {whole, whole - 1}) {
      if (const auto window = periodic_window(shapes.first(count))) return *window;
    }
  }
  return {whole - std::max<std::size_t>(whole / 2, 1), whole};
}

std::optional<Loop> main_loop_of_run(const Trace& trace, Statements& statements) {
  std::optional<Loop> best;
  std::pair<bool, LoopMerit> best_rank;
  for (std::size_t number = 0; number < trace.processes.size(); ++number) {
    const Process& process = trace.processes[number];
    const bool from_the_start = !trace[process.job].spawned;
    if (best && best_rank.first && !from_the_start) continue;
    const std::vector<Lifetime> lifetimes = lifetimes_of(trace, as<ProcessId>(number));
    for (const ThreadId thread : process.threads) {
      const ThreadLoops found(trace, thread, statements, lifetimes);
      const auto main = found.main_loop();
      if (!main) continue;
      const std::pair rank{from_the_start, found.merit_of(*main)};
      if (best && rank <= best_rank) continue;
      best = found.loops()[*main];
      best_rank = rank;
    }
  }
  return best;
}

// Finds the jobs that a cycle spawns, their own children, and those launched apart that connect in one cycle only.
class JobSorter {
 public:
  JobSorter(const Trace& trace, Cycles& cycles) : trace_(trace), cycles_(cycles) {}

  void sort() {
    for (const Loop& strand : cycles_.strands) {
      for (Position position = strand.begin(); position < strand.end(); ++position) {
        note(trace_[strand.thread].events.call(position), strand.cycle_at(position));
      }
    }
    for (std::size_t job = 0; job < trace_.jobs.size() && !cycle_of_link_.empty(); ++job) {
      if (!trace_.jobs[job].spawned) adopt_if_client(as<JobId>(job));
    }
    while (!unread_.empty()) {
      const JobId job = unread_.back();
      unread_.pop_back();
      for_each_call(job, [&](const Call& call) { note(call, cycles_.jobs[job]); });
    }
    std::erase_if(cycles_.strands, [&](const Loop& strand) { return cycles_.jobs.contains(job_of(strand)); });
  }

 private:
  JobId job_of(const Loop& strand) const { return trace_[trace_[strand.thread].process].job; }

  template <typename Visit>
  void for_each_call(JobId job, Visit visit) const {
    for (std::uint32_t rank = 0; rank < trace_[job].size; ++rank) {
      for (const ThreadId thread : trace_.processes[index(trace_[job].first) + rank].threads) {
        const Sequence& events = trace_[thread].events;
        for (Position position = 0; position < events.size(); ++position) visit(events.call(position));
      }
    }
  }

  void adopt(JobId job, std::size_t cycle) {
    if (job != job_of(cycles_.strands.front()) && cycles_.jobs.emplace(job, cycle).second) unread_.push_back(job);
  }

  void note(const Call& call, std::size_t cycle) {
    if (const auto job = job_started_by(trace_, call)) adopt(*job, cycle);
    if (has_link(call)) cycle_of_link_.emplace(call.value, cycle);
  }

  void adopt_if_client(JobId job) {
    std::set<std::size_t> met;
    for_each_call(job, [&](const Call& call) {
      if (has_link(call) && cycle_of_link_.contains(call.value)) met.insert(cycle_of_link_[call.value]);
    });
    const auto is_its = [&](const Loop& strand) { return job_of(strand) == job; };
    if (met.size() == 1 && std::ranges::none_of(cycles_.strands, is_its)) adopt(job, *met.begin());
  }

  const Trace& trace_;
  Cycles& cycles_;
  std::map<std::int64_t, std::size_t> cycle_of_link_;
  std::vector<JobId> unread_;
};

// Cuts the loops that belong with the leader into cycles of the run.
class Weaver {
 public:
  Weaver(std::vector<Loop> loops, CycleLinks links, std::size_t leader)
      : loops_(std::move(loops)), links_(std::move(links)) {
    std::vector<bool> met(loops_.size());
    met[leader] = true;
    members_.push_back({leader, leader});
    for (std::size_t next = 0; next < members_.size(); ++next) {
      const std::size_t from = members_[next].loop;
      for (const auto& [to, shared] : links_[from]) {
        if (met[to] || !goes_along(loops_[from], shared)) continue;
        met[to] = true;
        members_.push_back({to, from});
      }
    }
  }

  // Each loop makes a whole number of its own cycles in each of the run's. One more at the end is its exit test.
  std::optional<Cycles> in_proportion() const {
    std::size_t fewest = SIZE_MAX;
    for (const Member& member : members_) fewest = std::min(fewest, loops_[member.loop].cycles());
    for (const std::size_t count : {fewest, fewest - 1}) {
      const auto fits = [&](const Member& member) { return keeps_step(member, count); };
      if (count < 2 || !std::ranges::all_of(members_, fits)) continue;
      Cycles cycles;
      for (const Member& member : members_) {
        const Loop& loop = loops_[member.loop];
        Loop& strand = cycles.strands.emplace_back(Loop{loop.thread});
        for (std::size_t cycle = 0; cycle <= count; ++cycle)
          strand.starts.push_back(loop.starts[cycle * (loop.cycles() / count)]);
      }
      return cycles;
    }
    return std::nullopt;
  }

  // Each cycle of a loop goes with the last of the leader's that it meets, as when a master deals out tasks.
  Cycles by_collectives() const {
    Cycles cycles{{loops_[members_.front().loop]}};
    std::map<std::size_t, std::size_t> strand_of{{members_.front().loop, 0}};
    for (const Member& member : std::span(members_).subspan(1)) {
      const Loop& loop = loops_[member.loop];
      const Loop& guide = cycles.strands[strand_of[member.through]];
      Loop strand{loop.thread, std::vector<Position>(cycles.count() + 1, loop.end())};
      Position end = loop.begin();
      for (const CycleLink& link : links_[member.through].at(member.loop)) {
        const EventRef met{guide.thread, loops_[member.through].starts[link.ours]};
        if (!guide.holds(met)) continue;
        Position& start = strand.starts[guide.cycle_at(met.position)];
        start = std::min(start, loop.starts[link.theirs]);
        end = std::max(end, loop.starts[link.theirs + 1]);
      }
      for (std::size_t cycle = strand.starts.size(); cycle-- > 0;)
        end = strand.starts[cycle] = std::min(strand.starts[cycle], end);
      strand_of[member.loop] = cycles.strands.size();
      cycles.strands.push_back(std::move(strand));
    }
    return cycles;
  }

 private:
  struct Member {
    std::size_t loop = 0;
    std::size_t through = 0;  // the loop by which it was reached
  };

  // A loop that meets only a small stretch of ours is a child's own, or a warm-up.
  static bool goes_along(const Loop& ours, const std::vector<CycleLink>& shared) {
    const auto [first, last] = std::ranges::minmax(shared, {}, &CycleLink::ours);
    const auto [their_first, their_last] = std::ranges::minmax(shared, {}, &CycleLink::theirs);
    return last.ours > first.ours && their_last.theirs > their_first.theirs &&
           2 * std::size_t{last.ours - first.ours + 1} >= ours.cycles();
  }

  bool keeps_step(const Member& member, std::size_t count) const {
    const std::size_t own = loops_[member.loop].cycles();
    if (own % count > 1) return false;
    if (member.loop == member.through) return true;
    const std::vector<CycleLink>& shared = links_[member.through].at(member.loop);
    const auto offset = [&](const CycleLink& link) {
      return static_cast<std::int64_t>(link.theirs / (own / count)) -
             static_cast<std::int64_t>(link.ours / (loops_[member.through].cycles() / count));
    };
    const auto [least, most] = std::ranges::minmax(shared, {}, offset);
    return offset(most) - offset(least) <= cycle_drift_max;
  }

  std::vector<Loop> loops_;
  CycleLinks links_;
  std::vector<Member> members_;
};

}  // namespace

CycleIndex::CycleIndex(const Trace& trace, const Cycles& cycles) : trace_(&trace), cycles_(&cycles) {
  for (const Loop& strand : cycles.strands) strands_.emplace(strand.thread, &strand);
}

std::optional<std::size_t> CycleIndex::cycle_of(EventRef event) const {
  for (auto [strand, end] = strands_.equal_range(event.thread); strand != end; ++strand) {
    if (strand->second->holds(event)) return strand->second->cycle_at(event.position);
  }
  const auto job = cycles_->jobs.find((*trace_)[(*trace_)[event.thread].process].job);
  return job == cycles_->jobs.end() ? std::nullopt : std::optional(job->second);
}

std::vector<Cycles> find_cycles(const Trace& trace) {
  Statements statements(trace);
  const std::optional<Loop> lead = main_loop_of_run(trace, statements);
  if (!lead) return {};
  std::vector<Loop> loops;
  std::size_t lead_position = 0;
  for (std::size_t thread = 0; thread < trace.threads.size(); ++thread) {
    for (Loop& loop : find_loops(trace, as<ThreadId>(thread), statements)) {
      if (loop.holds({lead->thread, lead->begin()})) lead_position = loops.size();
      loops.push_back(std::move(loop));
    }
  }
  CycleLinks links = find_links(trace, loops);
  const Weaver weaver(std::move(loops), std::move(links), lead_position);
  std::vector<Cycles> readings;
  if (auto even = weaver.in_proportion()) readings.push_back(*std::move(even));
  readings.push_back(weaver.by_collectives());
  for (Cycles& reading : readings) {
    JobSorter(trace, reading).sort();
    reading.steady = steady_window(trace, reading.strands.front(), statements);
  }
  return readings;
}

}  // namespace mpirewind
