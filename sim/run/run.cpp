#include "sim/run/run.hpp"

#include <fmt/format.h>

#include "sim/run/timed/collective_schedules.hpp"
#include "sim/run/timed/timed_run.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

RunOutcome run_with_clock(const RunSpec& spec, const ClockSpec& clock) {
  TimedRun timed(spec, open_network(clock.lanes.network));
  for (Observer* observer : spec.observers) timed.machine().observe(*observer);
  for (Watcher* watcher : clock.watchers) {
    timed.machine().observe(*watcher);
    watcher->begin(spec.program.trace(), [&timed] { return timed.now(); });
  }
  const bool carried = timed.run();
  for (Watcher* watcher : clock.watchers) watcher->end();
  if (!carried) {
    throw InputError(fmt::format("{}: the platform loses messages; turn links off with --fault link-down instead",
                                 printable(clock.lanes.network.fabric.name)));
  }
  timed.machine().forget_observers();
  return {std::move(timed.machine()), timed.outcome()};
}

}  // namespace

// Who leaves early matters only when nobody else can move, so the schedules are not run before that.
bool UntimedDriver::dismiss_early_leavers(Machine& machine) const {
  if (!library_.is_modelled()) return false;
  bool moved = false;
  for (const CollectiveId collective : machine.collectives().open()) {
    if (machine[collective].broken || machine[collective].full()) continue;
    for (const std::uint32_t member :
         members_free_to_leave(machine, collective, *library_.library, *library_.placement)) {
      machine.dismiss(collective, member);
      moved = true;
    }
  }
  return moved;
}

void UntimedDriver::run(Machine& machine) {
  machine.drive_with(*this);
  do {
    machine.run();
  } while (dismiss_early_leavers(machine) || strategy_->unstick(machine));
}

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
