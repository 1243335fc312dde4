#include "sim/untimed_driver.hpp"

#include "sim/timed/meetings.hpp"

namespace mpirewind {

// Who leaves early matters only when nobody else can move, so the schedules are not run before that.
bool LibraryDriver::dismiss_early_leavers(Machine& machine) const {
  bool moved = false;
  for (const MeetingId meeting : library_.portable ? std::vector<MeetingId>() : machine.open_meetings()) {
    if (machine[meeting].broken || machine[meeting].full()) continue;
    for (const std::uint32_t member : members_free_to_leave(machine, meeting, library_, placement_)) {
      machine.dismiss(meeting, member);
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
