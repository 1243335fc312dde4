#include "sim/program/loops/steady_cycles.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "sim/program/hash.hpp"
#include "sim/program/loops/period.hpp"
#include "traces/census.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

// A hash of each cycle.
using Shapes = std::vector<std::uint64_t>;

// Gives the first cycle in which all that is bounded has stopped rising, and all that grows has begun to.
std::size_t find_growth(const Trace& trace, Statements& statements, Cycles& cycles) {
  if (!calls_any(trace, may_acquire)) return 0;
  std::map<ProcessId, std::vector<const Loop*>> by_process;
  for (const Loop& loop : cycles.loops) by_process[trace[loop.thread()].process].push_back(&loop);
  std::size_t first = 0;
  std::size_t latest = cycles.count() - 1;
  for (const auto& [process, loops] : by_process) {
    for (LoopAllocations& found : find_allocations(trace, statements, loops, Threads::together)) {
      for (Allocation& site : found.sites) {
        if (!site.growth) {
          if (site.kept > 0 && site.settled < cycles.count()) first = std::max(first, site.settled);
          continue;
        }
        const std::vector<Rise>& rises = site.growth->rises();
        first = std::max(first, rises.front().cycle);
        latest = std::min(latest, rises[rises.size() - 2].cycle + 1);
        cycles.growing[process].push_back(std::move(site));
      }
    }
  }
  return std::min(first, latest);
}

// From the strictest to the loosest, since cycles that vary without a pattern may still handle objects in one.
std::array<Shapes, 4> shapes_of(const Trace& trace, Statements& statements, const Cycles& cycles) {
  Shapes growth(cycles.count());
  for (const auto& [process, sites] : cycles.growing) {
    for (const Allocation& site : sites) {
      for (const Rise& rise : site.growth->rises()) growth[rise.cycle] += hash_of(process, site.last.made.position);
    }
  }
  std::array shapes{growth, growth, growth, growth};
  auto& [all_calls, leaders_calls, leaders_objects, only_growth] = shapes;
  for (const Loop& loop : cycles.loops) {
    std::map<StatementId, std::int64_t> last_tags;
    for (std::size_t cycle = 0; cycle < loop.cycles(); ++cycle) {
      for (Position position = loop.start(cycle); position < loop.start(cycle + 1); ++position) {
        const Call& call = trace[loop.thread()].events.call(position);
        if (call.outcome == Outcome::empty) continue;
        const StatementId statement = statements.of(call);
        const std::int64_t tag = std::max(raw(call.send.tag), raw(call.receive.tag));
        all_calls[cycle] += hash_of(loop.thread(), statement, tag - std::exchange(last_tags[statement], tag));
        if (&loop != cycles.loops.data()) continue;
        const Semantics& meaning = semantics(call.function);
        leaders_calls[cycle] += hash_of(statement);
        if (may_acquire(meaning) || meaning.frees != Object::none) leaders_objects[cycle] += hash_of(statement);
      }
    }
  }
  if (cycles.growing.empty()) only_growth = leaders_objects;
  return shapes;
}

}  // namespace

void find_steady_cycles(const Trace& trace, Statements& statements, Cycles& cycles) {
  const Loop& leader = cycles.loops.front();
  const bool last_is_partial =
      is_cut_short(trace, leader.thread()) && leader.end() + 2 >= trace[leader.thread()].events.size();
  const std::size_t whole = leader.cycles() - (last_is_partial ? 1 : 0);
  const std::size_t first = std::min(find_growth(trace, statements, cycles), whole - 1);
  for (const Shapes& shapes : shapes_of(trace, statements, cycles)) {
    // The last cycle often does something of its own.
    for (const std::size_t end : {whole, whole - 1}) {
      const auto late = std::span(shapes).subspan(first, end - first);
      if (const auto period = period_of(late, std::min((end + 1) / 2, late.size()))) {
        cycles.steady = {end - *period, end};
        return;
      }
    }
  }
  cycles.steady = {std::max(first, whole - std::max<std::size_t>(whole / 2, 1)), whole};
}

}  // namespace mpirewind
