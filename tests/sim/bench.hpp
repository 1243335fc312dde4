// Runs the classes of MPI's rules without a Machine: a test takes each thread to its next call, and passes that on.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "sim/mpi/machine.hpp"
#include "traces/formats/text.hpp"

namespace mpirewind::mpi {

class Bench final : public Driver {
 public:
  explicit Bench(std::string_view text)
      : trace(parse_text_trace(text)), program(trace), state(program, *this), matching(trace), idle_(program, *this) {
    state.machine = &idle_;
  }

  // Leaves the thread's call, which at first is MPI_Init, and enters the next.
  Step next(int number) {
    const auto thread = as<ThreadId>(number);
    ++state[thread].position;
    state[thread].inside = true;
    const Call& call = calls_.emplace_back(program.call(state.cursor(thread)));
    return {state.cursor(thread), state[thread].process, call, semantics(call.function)};
  }

  std::optional<Operation> message(const Step& step) const {
    if (step.meaning.action == Action::send) return message_of(step, Role::send, step.call.send, state);
    return message_of(step, step.meaning.action == Action::probe ? Role::probe : Role::receive, step.call.receive,
                      state);
  }
  OperationId start(const Step& step) { return matching.start(message(step).value(), step.event, 0, state); }
  OperationId start(int thread) { return start(next(thread)); }

  // Takes threads 0 to count - 1 through a call that makes a communicator or a window.
  void make_for_all(int count) {
    for (int thread = 0; thread < count; ++thread) state.comms.enter_collective(next(thread));
  }
  Membership membership(const Step& step) const { return state.comms.membership(step.process, step.call.comm); }
  void block(int thread) { state[as<ThreadId>(thread)].phase = Phase::blocked; }
  bool is_complete(OperationId id) const { return state[id].complete; }
  bool waits(int thread) const { return state[as<ThreadId>(thread)].incomplete > 0; }

  std::vector<Question> questions_of(const Rules& rules) const {
    std::vector<Question> open;
    rules.list_questions(open, state);
    std::erase_if(open, [](const Question& question) { return question.options.empty(); });
    return open;
  }

  Departure depart(Machine& /*machine*/, OperationId /*send*/) override { return departure; }
  bool fetch(Machine& /*machine*/, OperationId /*send*/) override { return false; }
  bool conduct(Machine& /*machine*/, CollectiveId /*collective*/, std::uint32_t /*member*/) override {
    return conducts;
  }
  std::optional<std::int64_t> choose(const Machine& /*machine*/, const Question& /*question*/) override {
    return std::nullopt;
  }

  Trace trace;
  Program program;
  State state;
  Matching matching;
  Departure departure{.buffered = false, .arrived = true};
  bool conducts = false;

 private:
  Machine idle_;  // only because a driver is shown one
  std::deque<Call> calls_;
};

inline std::vector<std::int64_t> answers_to(const Question& question) {
  std::vector<std::int64_t> answers(question.options.size());
  std::ranges::transform(question.options, answers.begin(), &Option::answer);
  return answers;
}

constexpr ProcessId process(int number) { return as<ProcessId>(number); }

}  // namespace mpirewind::mpi
