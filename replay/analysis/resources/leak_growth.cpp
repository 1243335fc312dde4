#include "replay/analysis/resources/leak_growth.hpp"

#include <algorithm>

#include "traces/frames.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

// A loop that only posts requests, or that was over when the record ends, may have been about to be cleared up.
bool ran_until_the_end(const Trace& trace, const Loop& loop) {
  const Sequence& events = trace[loop.thread()].events;
  bool waits = false;
  for (Position position = loop.start(0); position < loop.start(1); ++position) {
    const Semantics& meaning = semantics(events.call(position).function);
    waits |= meaning.form == Form::blocking && (is_work(meaning) || meaning.action == Action::complete);
  }
  return waits && events.size() - loop.end() <= (loop.end() - loop.begin()) / loop.cycles() + 1;
}

// An object that its own cycle releases raises the most held once, and adds nothing.
std::size_t cycles_of_growth(const Allocation& site) { return std::min(site.growth.value().rises().size(), site.kept); }

// Its cycles are the cases of a test, of which there are no more than ran.
bool is_test_runners(const Trace& trace, const Loop& loop, const Allocation& site) {
  return test_frame(trace.sites[trace.call(site.last.made).site]) != nullptr &&
         file_with_loop(trace, loop.source()) == nullptr;
}

// A library's own loop may fill a pool for which the program turns out to have no use.
std::optional<LeakGrowth> growth_in(const ThreadLoops& loops, std::size_t number, const Allocation& site) {
  const Loop& loop = loops.loops()[number];
  if (!loops.piles_up(number, site) ||
      !(loop.source().in_users_code || site.in_callback || loops.main_loop() == number))
    return std::nullopt;
  const std::size_t growing = cycles_of_growth(site);
  const bool goes_on = site.may_be_bounded || !site.growth.value().may_stop();
  const bool is_steady = goes_on && site.teardown == Teardown::none && loop.cycles() >= habit_cycles_min;
  LeakGrowth growth{site,
                    {loop.source(), loop.cycles(), growing, {}, site.teardown, site.released},
                    growing >= habit_cycles_min || (is_steady && growing >= rises_min)};
  growth.counts.kept[site.last.holding] = static_cast<std::int64_t>(site.kept);
  return growth;
}

// For a run of a few phases, each with its own steps: how the site was growing in the last.
std::optional<LeakGrowth> growth_in_last_cycle(const Program& program, const Loop& loop, const Allocation& site) {
  if (site.kept < habit_cycles_min || site.used_later || site.settled < loop.cycles()) return std::nullopt;
  const ThreadLoops inner = program.loops_inside(loop, loop.cycles() - 1);
  for (std::size_t number = 0; number < inner.loops().size(); ++number) {
    const auto same = std::ranges::find(inner.allocations(number), site.last, &Allocation::last);
    if (same != inner.allocations(number).end() && inner.loops()[number].source().in_users_code)
      return growth_in(inner, number, *same);
  }
  return std::nullopt;
}

}  // namespace

std::vector<LeakGrowth> find_leak_growth(const Program& program, ThreadId thread, std::size_t cycles_min) {
  const bool finished = finalize_of(program.trace(), program.process_of(thread)).has_value();
  const ThreadLoops& loops = program.loops(thread);
  const bool has_chosen = std::ranges::any_of(loops.loops(), [](const Loop& loop) { return loop.source().chosen; });
  std::vector<LeakGrowth> found;
  for (std::size_t number = 0; number < loops.loops().size(); ++number) {
    const Loop& loop = loops.loops()[number];
    if (!loop.source().chosen && has_chosen) continue;
    if (!finished && !ran_until_the_end(program.trace(), loop)) continue;
    for (const Allocation& site : loops.allocations(number)) {
      std::optional<LeakGrowth> growth = growth_in(loops, number, site);
      if (growth) growth->counts.in_main_loop = program.cycle_of(site.last.made).has_value();
      if ((growth && !growth->is_habit) || !site.growth) {
        const std::optional<LeakGrowth> inner = growth_in_last_cycle(program, loop, site);
        if (inner && inner->is_habit) (growth = growth.value_or(*inner))->is_habit = true;
      }
      if (!growth || is_test_runners(program.trace(), loop, site)) continue;
      const bool needs_habit = !finished || site.teardown == Teardown::one_by_one;
      growth->counts.run_finished = finished;
      if (growth->is_habit || (!needs_habit && growth->counts.growing >= cycles_min))
        found.push_back(*std::move(growth));
    }
  }
  return found;
}

}  // namespace mpirewind
