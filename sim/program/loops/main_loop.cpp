#include "sim/program/loops/main_loop.hpp"

#include <algorithm>
#include <set>

#include "sim/program/loops/loop_finder.hpp"

namespace mpirewind {
namespace {

bool is_traffic(const Semantics& meaning) {
  return is_work(meaning) && meaning.makes == Object::none && meaning.pattern != Pattern::barrier;
}

Rank partner_of(const Call& call) {
  for (const Rank rank : {call.send.peer, call.receive.peer, call.root}) {
    if (raw(rank) >= 0) return rank;
  }
  return Rank::none;
}

std::vector<Loop> outermost_loops(const Trace& trace, ThreadId thread, Statements& statements,
                                  const std::optional<CycleLine>& cycle_at) {
  std::vector<Loop> loops = find_loops(trace, statements, {thread, 0}, trace[thread].events.size());
  for (Loop& loop : loops) {
    if (auto cut = cycle_at ? cut_at_line(trace, statements, loop, *cycle_at) : std::nullopt) loop = *std::move(cut);
  }
  return loops;
}

}  // namespace

const SourceFile* file_with_loop(const Trace& trace, const LoopSource& loop) {
  const SourceFile* file = trace.source_of({.file = loop.file, .line = loop.line});
  return file != nullptr && std::ranges::count(file->loops, loop.line, &SourceLoop::first) > 0 ? file : nullptr;
}

std::vector<ThreadLoops> ThreadLoops::of_process(const Trace& trace, ProcessId process, Statements& statements,
                                                 const std::optional<CycleLine>& cycle_at) {
  std::vector<ThreadLoops> threads;
  for (const ThreadId thread : trace[process].threads)
    threads.push_back({trace, outermost_loops(trace, thread, statements, cycle_at)});
  judge(threads, statements);
  return threads;
}

ThreadLoops ThreadLoops::of(const Trace& trace, Statements& statements, std::vector<Loop> loops) {
  ThreadLoops thread(trace, std::move(loops));
  judge({&thread, 1}, statements);
  return thread;
}

ThreadLoops::ThreadLoops(const Trace& trace, std::vector<Loop> loops) : trace_(&trace), loops_(std::move(loops)) {
  for (const Loop& loop : loops_) facts_.push_back(facts_of(loop.begin(), loop.end()));
  for (std::size_t loop = 0; loop < loops_.size(); ++loop) {
    if (may_not_be_the_steps(loop)) loops_[loop].note_rival();
  }
}

void ThreadLoops::judge(std::span<ThreadLoops> threads, Statements& statements) {
  std::vector<const Loop*> all;
  for (const ThreadLoops& thread : threads) {
    for (const Loop& loop : thread.loops_) all.push_back(&loop);
  }
  std::vector<LoopAllocations> found = find_allocations(*threads.front().trace_, statements, all, Threads::apart);
  for (auto next = found.begin(); ThreadLoops & thread : threads) {
    for (std::size_t loop = 0; loop < thread.loops_.size(); ++loop) {
      thread.allocations_.push_back(std::move(*next++));
      thread.set_ups_.push_back(thread.sets_up(loop));
    }
  }
}

ThreadLoops::Facts ThreadLoops::facts_of(Position begin, Position end) const {
  Facts facts;
  for (Position position = begin; position < end; ++position) {
    const Semantics& meaning = semantics(events().call(position).function);
    facts.work += is_work(meaning) ? 1 : 0;
    facts.traffic += is_traffic(meaning) ? 1 : 0;
    facts.connects |= connects(meaning.action);
  }
  return facts;
}

bool ThreadLoops::could_be_the_steps(std::size_t loop) const { return facts_[loop].traffic > 0 && !tours_ranks(loop); }

bool ThreadLoops::may_not_be_the_steps(std::size_t loop) const {
  const LoopSource& source = loops_[loop].source();
  const SourceFile* file = file_with_loop(*trace_, source);
  if (file == nullptr || source.chosen || file->start_of(LineFact::Kind::step_loop, source.line) != 0) return false;
  for (std::size_t other = 0; other < loops_.size(); ++other) {
    const LoopSource& rival = loops_[other].source();
    const bool is_another = rival.line != source.line || rival.file != source.file;
    if (is_another && !rival.is_fixed && could_be_the_steps(other) && file_with_loop(*trace_, rival) != nullptr)
      return true;
  }
  return false;
}

// A loop that moves no data, or whose count is fixed, is not the work if a loop without that defect is still to come.
bool ThreadLoops::sets_up(std::size_t loop) const {
  const LoopSource& source = loops_[loop].source();
  if (source.chosen) return false;
  if (allocations_[loop].serves_later_loop) return true;
  const Facts& own = facts_[loop];
  const bool moves_data = own.traffic > 0 || own.connects;
  for (std::size_t later = loop + 1; later < loops_.size() && (source.is_fixed || !moves_data); ++later) {
    const LoopSource& its = loops_[later].source();
    const bool goes_first = its.is_fixed ? source.is_fixed && !moves_data : its.in_users_code || !moves_data;
    if (goes_first && could_be_the_steps(later)) return true;
  }
  // Datatypes, groups and persistent requests are made for the very next message.
  return own.work == 0 && facts_of(loops_[loop].end(), events().size()).traffic > 0;
}

bool ThreadLoops::piles_up(std::size_t loop, const Allocation& allocation) const {
  return allocation.growth && allocation.kept > 0 && !allocation.used_later && !set_ups_[loop] && !tours_ranks(loop);
}

bool ThreadLoops::tours_ranks(std::size_t loop) const {
  const Loop& toured = loops_[loop];
  std::set<Rank> met;
  for (std::size_t cycle = 0; cycle < toured.cycles(); ++cycle) {
    Rank partner = Rank::none;
    for (Position at = toured.start(cycle); at < toured.start(cycle + 1) && partner == Rank::none; ++at) {
      partner = partner_of(events().call(at));
    }
    if (partner == Rank::none || !met.insert(partner).second) return false;
  }
  return true;
}

// Of equals the earlier goes first, as the loop that spawns children does before the one that dismisses them.
std::optional<std::size_t> ThreadLoops::main_loop() const {
  std::optional<std::size_t> best;
  LoopMerit best_merit;
  for (std::size_t loop = 0; loop < loops_.size(); ++loop) {
    const LoopMerit merit = merit_of(loop);
    if (merit <= best_merit) continue;
    best = loop;
    best_merit = merit;
  }
  return best;
}

LoopMerit ThreadLoops::merit_of(std::size_t loop) const {
  const Facts& facts = facts_[loop];
  const LoopSource& source = loops_[loop].source();
  // What a set-up loop does counts for nothing beside the loop that it sets up for.
  if (set_ups_[loop]) return {.work = std::min<std::uint64_t>(facts.work, 1)};
  const bool is_longest = std::ranges::none_of(loops_, [&](const Loop& other) {
    return other.source().in_users_code && other.cycles() > loops_[loop].cycles();
  });
  const bool is_habit = is_longest || loops_[loop].cycles() >= habit_cycles_min;
  const bool accumulates = facts.connects || std::ranges::any_of(allocations(loop), [&](const Allocation& site) {
                             return is_habit && (source.in_users_code || site.in_callback) && piles_up(loop, site);
                           });
  return {source.chosen, accumulates, source.in_users_code && facts.work > 0,
          !source.is_fixed && could_be_the_steps(loop), facts.work};
}

}  // namespace mpirewind
