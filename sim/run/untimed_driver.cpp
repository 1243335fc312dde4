#include "sim/run/untimed_driver.hpp"

#include "sim/run/timed/collective_schedules.hpp"

namespace mpirewind {

// Who leaves early matters only when nobody else can move, so the schedules are not run before that.
bool LibraryDriver::dismiss_early_leavers(Machine& machine) const {
  bool moved = false;
  for (const CollectiveId collective : library_.portable ? std::vector<CollectiveId>() : machine.open_collectives()) {
    if (machine[collective].broken || machine[collective].full()) continue;
    for (const std::uint32_t member : members_free_to_leave(machine, collective, library_, placement_)) {
      machine.dismiss(collective, member);
      moved = true;
    }
  }
  return moved;
}

void LibraryDriver::settle(Machine& machine) const {
  do {
    machine.run();
  } while (dismiss_early_leavers(machine));
}

void UntimedDriver::run(Machine& machine) {
  do {
    settle(machine);
  } while (steering_.unstick(machine));
}

}  // namespace mpirewind
