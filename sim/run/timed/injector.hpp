// Keeps the state of the injected faults, and answers the driver's questions about them: what a call sets off, what
// becomes of a message, and how long work takes. It knows no clock of its own and moves nothing.
//
// A pause, a slow process and a bad link are all one thing here: a window of time in which work advances at a lower
// rate, or not at all. Work that takes T without faults is finished once T of progress has been made.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "models/faults/fault.hpp"
#include "models/random.hpp"
#include "sim/mpi/operation.hpp"

namespace mpirewind {

// A message on its way, be it the program's own or one that the library sends for a call.
struct TimedMessage {
  ProcessId from = ProcessId::none;
  ProcessId to = ProcessId::none;
  Bytes size;
  Tag tag = Tag::none;                   // none unless it is the program's own
  bool attended = false;                 // it moves only while both processes run, as under the rendezvous protocol
  EventRef origin;                       // the call that sent it
  OperationId send = OperationId::none;  // or a transfer
  CollectiveId collective = CollectiveId::none;  // in place of `send`
  bool unaided = false;       // it is taken from its sender's memory, so it leaves a paused process too
  bool holds_sender = false;  // it is eager, but its send could not return at once
};

// What became of one fault.
struct FaultState {
  bool counting = false;                     // its time or cycle is reached, so calls count
  std::map<ProcessId, std::uint64_t> calls;  // that met its trigger
  std::uint64_t most_calls = 0;              // of one process
  std::optional<Duration> began;
  EventRef call;               // that set it off, if one did
  std::uint64_t messages = 0;  // that passed its filter
  std::uint64_t effects = 0;   // the processes, messages and stretches of work that it changed
  std::optional<Duration> first_effect;
};

// When something is done, or else which fault stops it for good.
struct FinishTime {
  std::optional<Duration> time;
  std::size_t fault = 0;
};

class Injector {
 public:
  Injector(std::vector<Fault> faults, const Placement& placement, std::uint64_t seed);

  const std::vector<Fault>& faults() const { return faults_; }
  const FaultState& state(std::size_t fault) const { return states_[fault]; }

  const std::vector<FaultState>& states() const { return states_; }

  // The run was in the state that it is in now `seconds` ago, when the faults were in `before`. How often that could
  // repeat with no fault setting in, ending or throwing dice.
  std::uint64_t calm_repeats(const std::vector<FaultState>& before, Duration now, double seconds) const;
  // It does so many times, in a time that the clock leaves out.
  void repeat(const std::vector<FaultState>& before, std::uint64_t times, Duration now, Duration left_out);

  // The fault's `at` has come. True if it sets in now.
  bool reach_time(std::size_t fault, Duration now);
  // The faults that set in as this call is about to start.
  std::vector<std::size_t> reach_call(ProcessId process, EventRef event, const Call& call, Duration now);
  void count_effect(std::size_t fault, Duration now) {
    ++states_[fault].effects;
    states_[fault].first_effect = std::min(states_[fault].first_effect.value_or(now), now);
  }

  // When a message that is ready now may start.
  FinishTime departure(const TimedMessage& message, Duration now);
  // When a message that started at `start`, and has crossed the fault-free network by now, really arrives.
  FinishTime arrival(const TimedMessage& message, Duration start, Duration now);
  // When a process that began to compute at `start` is done. Faults that set in later may put that off again.
  FinishTime end_of_work(ProcessId process, Duration start, Duration work);

 private:
  bool passes(const MessageFilter& filter, const TimedMessage& message) const;
  bool obstructs(std::size_t fault, const TimedMessage& message, Duration start) const;
  bool strikes(std::size_t fault, const TimedMessage& message, Duration now);
  // Puts `outlet` off by what the fault costs work that began at `start`.
  void stretch(std::size_t fault, Duration start, FinishTime& outlet);

  std::vector<Fault> faults_;
  std::vector<FaultState> states_;
  std::vector<Random> dice_;  // one for each fault, so that leaving one out does not change the others' draws
  const Placement* placement_;
};

}  // namespace mpirewind
