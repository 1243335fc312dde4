// Carries out the machine's meetings in simulated time, as the library's schedules of messages.
#pragma once

#include <memory>
#include <vector>

#include "sim/machine.hpp"
#include "sim/timed/courier.hpp"

namespace mpirewind {

class Conductor {
 public:
  Conductor(Machine& machine, Courier& courier, const Library& library, const Placement& placement);
  Conductor(const Conductor&) = delete;
  Conductor& operator=(const Conductor&) = delete;
  ~Conductor();

  // As Driver::conduct().
  bool conduct(MeetingId meeting, std::uint32_t member);

  // Dismisses the members of each full meeting that is stuck with no message under way. That happens only if a trace
  // gives the two ends of a block different sizes, as formats that lack some sizes do. True if there was one.
  bool dismiss_stragglers();

 private:
  class Performance;

  void tidy_up(Performance& performance);

  Machine* machine_;
  Courier* courier_;
  const Library* library_;
  const Placement* placement_;
  std::vector<std::unique_ptr<Performance>> current_;    // by meeting
  std::vector<std::unique_ptr<Performance>> abandoned_;  // over, but for messages that nobody waits for
};

}  // namespace mpirewind
