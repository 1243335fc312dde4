#include "sim/run/run.hpp"

#include <fmt/format.h>

#include "sim/run/timed/timed_run.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

RunOutcome run_with_clock(const RunSpec& spec, const ClockSpec& clock) {
  TimedRun timed(spec, open_network(clock.lanes.network));
  for (Observer* observer : spec.observers) timed.machine().observe(*observer);
  if (clock.watcher != nullptr) {
    timed.machine().observe(*clock.watcher);
    clock.watcher->begin(spec.program.trace(), [&timed] { return timed.now(); });
  }
  const bool carried = timed.run();
  if (clock.watcher != nullptr) clock.watcher->end();
  if (!carried) {
    throw InputError(fmt::format("{}: the platform loses messages; turn links off with --fault link-down instead",
                                 printable(clock.lanes.network.fabric.name)));
  }
  timed.machine().forget_observers();
  return {std::move(timed.machine()), timed.outcome()};
}

}  // namespace

RunOutcome run(const RunSpec& spec) {
  if (spec.clock) return run_with_clock(spec, *spec.clock);
  UntimedDriver driver(spec.library, spec.strategy);
  Machine machine = spec.from != nullptr ? *spec.from : Machine(spec.program, driver);
  if (spec.from != nullptr) machine.rescale(spec.program);
  for (Observer* observer : spec.observers) machine.observe(*observer);
  driver.run(machine);
  machine.forget_observers();
  return {std::move(machine)};
}

}  // namespace mpirewind
