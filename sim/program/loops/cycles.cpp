#include "sim/program/loops/cycles.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <span>

#include "sim/program/hash.hpp"
#include "sim/program/loops/recorded_run.hpp"
#include "sim/program/objects.hpp"
#include "sim/program/program.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

// A pipeline's messages cross into the cycles on either side, and no further.
constexpr std::int64_t cycle_drift_max = 2;

// The fewest last cycles whose shapes repeat, at least twice, over at least the later half of the run. `alike` is the
// Z-function of the shapes read backwards.
std::optional<CycleRange> periodic_range(std::span<const std::uint64_t> shapes) {
  const std::size_t count = shapes.size();
  const auto from_end = shapes.rbegin();
  std::vector<std::size_t> alike(count);
  for (std::size_t period = 1, furthest = 0; 2 * period <= count; ++period) {
    std::size_t& length = alike[period];
    const std::size_t known = furthest + alike[furthest];
    if (period < known) length = std::min(known - period, alike[period - furthest]);
    while (period + length < count && from_end[length] == from_end[period + length]) ++length;
    if (period + length >= std::max(2 * period, (count + 1) / 2)) return CycleRange{count - period, count};
    if (period + length > known) furthest = period;
  }
  return std::nullopt;
}

// Where cycles vary without a pattern, the objects that they handle may still have one.
CycleRange steady_range(const Trace& trace, const Loop& leader, Statements& statements) {
  std::vector<std::uint64_t> of_calls(leader.cycles());
  std::vector<std::uint64_t> of_objects(leader.cycles());
  for (Position position = leader.begin(); position < leader.end(); ++position) {
    const Call& call = trace[leader.thread()].events.call(position);
    if (call.outcome == Outcome::empty) continue;
    const std::size_t cycle = leader.cycle_at(position);
    const Semantics& meaning = semantics(call.function);
    of_calls[cycle] += hash_of(statements.of(call));
    const bool handles = meaning.makes != Object::none || meaning.frees != Object::none || call.request != Handle::none;
    if (handles) of_objects[cycle] += hash_of(statements.of(call));
  }
  const bool last_is_partial =
      is_cut_short(trace, leader.thread()) && leader.end() + 2 >= trace[leader.thread()].events.size();
  const std::size_t whole = leader.cycles() - (last_is_partial ? 1 : 0);
  for (const std::span<const std::uint64_t> shapes : {std::span(of_calls), std::span(of_objects)}) {
    // The last cycle often does something of its own.
    for (const std::size_t count : {whole, whole - 1}) {
      if (const auto range = periodic_range(shapes.first(count))) return *range;
    }
  }
  return {whole - std::max<std::size_t>(whole / 2, 1), whole};
}

// A job that was there from the start goes before any that was spawned.
const Loop* main_loop_of_run(const Program& program) {
  const Loop* best = nullptr;
  std::pair<bool, LoopMerit> best_rank;
  for (const Process& process : program.trace().processes) {
    for (const ThreadId thread : process.threads) {
      const ThreadLoops& found = program.loops(thread);
      const auto main = found.main_loop();
      if (!main) continue;
      const std::pair rank{!program.trace()[process.job].spawned, found.merit_of(*main)};
      if (best != nullptr && rank <= best_rank) continue;
      best = &found.loops()[*main];
      best_rank = rank;
    }
  }
  return best;
}

// A cycle of one loop and a cycle of another that share a message or a collective.
struct CycleLink {
  std::uint32_t ours = 0;
  std::uint32_t theirs = 0;

  friend bool operator==(const CycleLink&, const CycleLink&) = default;
};

// For each loop, by the other loop's position.
using CycleLinks = std::vector<std::map<std::size_t, std::vector<CycleLink>>>;

// The loops are in the order of their threads and positions.
CycleLinks find_links(const Program& program, std::span<const Loop> loops) {
  CycleLinks links(loops.size());
  if (loops.size() < 2) return links;
  const auto loop_at = [&](EventRef event) {
    const auto end_of = [](const Loop& loop) { return EventRef{loop.thread(), loop.end()}; };
    const auto loop = std::ranges::upper_bound(loops, event, {}, end_of);
    return loop != loops.end() && loop->holds(event) ? static_cast<std::size_t>(loop - loops.begin()) : loops.size();
  };
  const auto add = [](std::vector<CycleLink>& known, CycleLink met) {
    if (known.empty() || known.back() != met) known.push_back(met);
  };
  for_each_match(program, [&](EventRef one, EventRef other) {
    const std::size_t ours = loop_at(one);
    const std::size_t theirs = loop_at(other);
    if (ours == loops.size() || theirs == loops.size() || ours == theirs) return;
    const auto our_cycle = static_cast<std::uint32_t>(loops[ours].cycle_at(one.position));
    const auto their_cycle = static_cast<std::uint32_t>(loops[theirs].cycle_at(other.position));
    add(links[ours][theirs], {our_cycle, their_cycle});
    add(links[theirs][ours], {their_cycle, our_cycle});
  });
  return links;
}

// Finds the jobs that a cycle spawns, their own children, and those launched apart that connect in one cycle only.
class JobSorter {
 public:
  JobSorter(const Trace& trace, Cycles& cycles) : trace_(trace), cycles_(cycles) {}

  void sort() {
    for (const Loop& loop : cycles_.loops) {
      for (Position position = loop.begin(); position < loop.end(); ++position) {
        note(trace_[loop.thread()].events.call(position), loop.cycle_at(position));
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
    std::erase_if(cycles_.loops, [&](const Loop& loop) { return cycles_.jobs.contains(job_of(loop)); });
  }

 private:
  JobId job_of(const Loop& loop) const { return trace_[trace_[loop.thread()].process].job; }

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
    if (job != job_of(cycles_.loops.front()) && cycles_.jobs.emplace(job, cycle).second) unread_.push_back(job);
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
    const auto is_its = [&](const Loop& loop) { return job_of(loop) == job; };
    if (met.size() == 1 && std::ranges::none_of(cycles_.loops, is_its)) adopt(job, *met.begin());
  }

  const Trace& trace_;
  Cycles& cycles_;
  std::map<std::int64_t, std::size_t> cycle_of_link_;
  std::vector<JobId> unread_;
};

// Cuts the loops that belong with the leader into cycles of the run.
class LoopJoiner {
 public:
  LoopJoiner(std::vector<Loop> loops, CycleLinks links, std::size_t leader)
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
        std::vector<Position> cuts;
        for (std::size_t cycle = 0; cycle <= count; ++cycle)
          cuts.push_back(loop.start(cycle * (loop.cycles() / count)));
        cycles.loops.emplace_back(loop.thread(), std::move(cuts));
      }
      return cycles;
    }
    return std::nullopt;
  }

  // Each cycle of a loop goes with the last of the leader's that it meets, as when a master deals out tasks.
  Cycles by_matches() const {
    Cycles cycles{{loops_[members_.front().loop]}};
    std::map<std::size_t, std::size_t> cut_loop_of{{members_.front().loop, 0}};
    for (const Member& member : std::span(members_).subspan(1)) {
      const Loop& loop = loops_[member.loop];
      const Loop& guide = cycles.loops[cut_loop_of[member.through]];
      std::vector<Position> cuts(cycles.count() + 1, loop.end());
      Position end = loop.begin();
      for (const CycleLink& link : links_[member.through].at(member.loop)) {
        const EventRef met{guide.thread(), loops_[member.through].start(link.ours)};
        if (!guide.holds(met)) continue;
        Position& start = cuts[guide.cycle_at(met.position)];
        start = std::min(start, loop.start(link.theirs));
        end = std::max(end, loop.start(link.theirs + 1));
      }
      for (std::size_t cycle = cuts.size(); cycle-- > 0;) end = cuts[cycle] = std::min(cuts[cycle], end);
      cut_loop_of[member.loop] = cycles.loops.size();
      cycles.loops.emplace_back(loop.thread(), std::move(cuts));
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

std::vector<Cycles> find_cycles(const Program& program) {
  const Trace& trace = program.trace();
  const Loop* lead = main_loop_of_run(program);
  if (lead == nullptr) return {};
  std::vector<Loop> loops;
  std::size_t lead_position = 0;
  for (std::size_t thread = 0; thread < trace.threads.size(); ++thread) {
    for (const Loop& loop : program.loops(as<ThreadId>(thread)).loops()) {
      if (&loop == lead) lead_position = loops.size();
      loops.push_back(loop);
    }
  }
  Statements statements(trace);
  CycleLinks links = find_links(program, loops);
  const LoopJoiner joiner(std::move(loops), std::move(links), lead_position);
  std::vector<Cycles> readings;
  if (auto even = joiner.in_proportion()) readings.push_back(*std::move(even));
  readings.push_back(joiner.by_matches());
  for (Cycles& reading : readings) {
    JobSorter(trace, reading).sort();
    reading.steady = steady_range(trace, reading.loops.front(), statements);
  }
  return readings;
}

}  // namespace mpirewind
