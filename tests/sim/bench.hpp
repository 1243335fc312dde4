// Runs the classes of MPI's rules without a Machine: a test takes each thread to its next call, and passes that on.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "sim/mpi/matching.hpp"
#include "sim/mpi/rules.hpp"
#include "traces/formats/text.hpp"

namespace mpirewind::mpi {

class Bench final : public Environment {
 public:
  explicit Bench(std::string_view text)
      : trace(parse_text_trace(text)), program(trace), state(program), matching(trace) {}

  // Leaves the thread's call, which at first is MPI_Init, and enters the next.
  Step next(int number) {
    const auto thread = as<ThreadId>(number);
    state.threads.leave_call(thread);
    state.threads.enter_call(thread, state.anomalies.fidelity());
    const Call& call = calls_.emplace_back(program.call(state.threads.cursor(thread)));
    return {state.threads.cursor(thread), state.threads[thread].process, call, semantics(call.function)};
  }

  OperationId start(const Step& step) {
    const Action action = step.meaning.action;
    const Role role = action == Action::send ? Role::send : action == Action::probe ? Role::probe : Role::receive;
    return matching.start(message_arguments(step, role, state), step.event, 0, state, *this);
  }
  OperationId start(int thread) { return start(next(thread)); }

  // Takes threads 0 to count - 1 through a call that makes a communicator or a window.
  void make_for_all(int count) {
    for (int thread = 0; thread < count; ++thread) state.comms.enter_collective(next(thread));
  }
  Membership membership(const Step& step) const { return state.comms.membership(step.process, step.call.comm); }
  void block(int thread) { state.threads.set_phase(as<ThreadId>(thread), Phase::blocked); }
  bool is_complete(OperationId id) const { return state.operations[id].complete; }
  bool waits(int thread) const { return state.threads[as<ThreadId>(thread)].incomplete > 0; }

  std::vector<OpenQuestion> questions_of(const Rules& rules) const {
    std::vector<OpenQuestion> open;
    rules.list_questions(open, state);
    return open;
  }

  Departure depart(OperationId /*send*/) override { return departure; }
  bool fetch(OperationId /*send*/) override { return false; }
  bool conduct(CollectiveId /*collective*/, std::uint32_t /*member*/) override { return conducts; }
  std::optional<std::int64_t> insist(const Question& /*question*/) override { return std::nullopt; }
  std::optional<std::int64_t> choose(const Question& /*question*/) override { return std::nullopt; }

  Trace trace;
  Program program;
  State state;
  Matching matching;
  Departure departure{.buffered = false, .arrived = true};
  bool conducts = false;

 private:
  std::deque<Call> calls_;
};

constexpr ProcessId process(int number) { return as<ProcessId>(number); }

}  // namespace mpirewind::mpi
