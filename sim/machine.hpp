// PUBLIC INTERFACE, FIRST CUT: the implementation follows, and keeps these names.
#pragma once

#include <vector>

#include "sim/driver.hpp"
#include "sim/program.hpp"

namespace mpirewind {

enum class Phase : std::uint8_t {
  unborn,   // its job has not been spawned
  ready,    // run() will step it
  held,     // by the driver, before its next call
  blocked,  // inside a call
  ended,    // past its last recorded call
  dead,     // killed by the driver
};

class Machine {
 public:
  Machine(const Program& program, Driver& driver);
  void observe(Observer& observer);

  // Takes every step that is forced, and returns when there is none.
  void run();

  // Commands. Each takes effect in the next run(), or in the one under way.
  void resume(ThreadId thread);
  void deliver(OperationId send);
  void complete(OperationId send);
  void dismiss(MeetingId meeting, std::uint32_t member);
  void kill(ProcessId process);
  void take(const Choice& choice);

  // The open sender, request and client questions, one choice for each option.
  std::vector<Choice> open_choices() const;

  const Program& program() const;
  Phase phase(ThreadId thread) const;
  EventRef cursor(ThreadId thread) const;
  bool finished() const;  // every thread has ended
  const Operation& operator[](OperationId operation) const;
  const Meeting& operator[](MeetingId meeting) const;
  const Communicator& operator[](CommId comm) const;
  CommId comm_of(ProcessId process, Handle handle) const;  // none if the handle names nothing now
};

}  // namespace mpirewind
