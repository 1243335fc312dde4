#include "sim/run/strategies/first_come.hpp"

#include "sim/mpi/waits.hpp"

namespace mpirewind {
namespace {

// A poll that the program might have walked past is not waited for. What follows is then a guess.
bool pass_doubtful_polls(Machine& machine) {
  for (const ThreadId thread : threads_in(machine, Phase::blocked)) {
    if (!finished_when_recorded(machine, thread) || machine[thread].blind) continue;
    const ThreadWait wait = wait_of(machine, thread);
    if ((wait.caveat != Caveat::unknown && !wait.could_end()) || !machine.give_up_waiting(thread)) continue;
    machine.lower_fidelity(Fidelity::guessed);
    return true;
  }
  return false;
}

}  // namespace

std::optional<std::int64_t> FirstCome::unlisted(const Machine& machine, const Question& question) const {
  const Program& program = machine.program();
  const bool may_react = question.freedom != Freedom::sender || question.recorded == no_answer ||
                         program.outcome(question.event, question.part).status_seen;
  const std::optional<Handler> handler = program.select(question.event).handler;
  const bool harmless = handler && !handler->chooses_peers && program.call(question.event).receive.tag != Tag::any &&
                        semantics(program.call(question.event).function).form == Form::blocking;
  return may_react && !harmless ? question.recorded : std::nullopt;
}

bool FirstCome::unstick(Machine& machine) {
  if (machine.finished() && !machine.program().reacts()) return false;
  const auto any = [](const Question& /*question*/) { return true; };
  return take_listed_relaxations(machine) || let_earliest_overtake(machine) || answer_open_question(machine, any) ||
         fail_polls(machine) || pass_doubtful_polls(machine);
}

}  // namespace mpirewind
