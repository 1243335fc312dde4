#include "sim/program/loops/cycles.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <span>

#include "sim/program/loops/recorded_run.hpp"
#include "sim/program/loops/steady_cycles.hpp"
#include "sim/program/objects.hpp"
#include "sim/program/program.hpp"

namespace mpirewind {
namespace {

// A pipeline's messages cross into the cycles on either side, and no further.
constexpr std::int64_t cycle_drift_max = 2;

// A job that was there from the start goes before any that was spawned.
const Loop* main_loop_of_run(const Program& program) {
  const Loop* best = nullptr;
  std::tuple<bool, bool, LoopMerit> best_rank;
  for (const Process& process : program.trace().processes) {
    for (const ThreadId thread : process.threads) {
      const ThreadLoops& found = program.loops(thread);
      const auto main = found.main_loop();
      if (!main) continue;
      const LoopMerit merit = found.merit_of(*main);
      const std::tuple rank{merit.chosen, !program.trace()[process.job].spawned, merit};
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
    if (trace_.jobs.size() == 1) return;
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
        cycles.loops.emplace_back(loop.thread(), std::move(cuts), loop.source());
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
      cycles.loops.emplace_back(loop.thread(), std::move(cuts), loop.source());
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
  auto even = joiner.in_proportion();
  if (even && (!lead->source().chosen || even->count() + 1 >= lead->cycles())) readings.push_back(*std::move(even));
  readings.push_back(joiner.by_matches());
  for (Cycles& reading : readings) {
    JobSorter(trace, reading).sort();
    find_steady_cycles(trace, statements, reading);
  }
  return readings;
}

}  // namespace mpirewind
