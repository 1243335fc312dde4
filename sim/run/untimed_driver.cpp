#include "sim/run/untimed_driver.hpp"

#include "sim/run/timed/collective_schedules.hpp"

namespace mpirewind {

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

}  // namespace mpirewind
