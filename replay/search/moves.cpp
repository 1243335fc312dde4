#include "replay/search/moves.hpp"

#include <algorithm>
#include <set>

#include "replay/analysis/hangs/wait_graph.hpp"

namespace mpirewind {
namespace {

bool names(const Choice& question, const Operation& operation) {
  return question.event == operation.origin && question.part == operation.part;
}

class EnablerFinder {
 public:
  EnablerFinder(const Machine& machine, const std::vector<OpenQuestion>& questions, const Restraints& restraints)
      : machine_(machine),
        program_(machine.program()),
        questions_(questions),
        restraints_(restraints),
        seen_(program_.trace().processes.size()) {}

  std::optional<Choice> find() {
    enqueue(restraints_.postponed.front().sources);
    for (std::size_t next = 0; next < queue_.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows
      if (const std::optional<Choice> move = move_of(queue_[next])) return move;
      follow_waits(queue_[next]);
    }
    return std::nullopt;
  }

 private:
  void enqueue(const std::vector<ProcessId>& processes) {
    for (const ProcessId process : processes) {
      if (!seen_[index(process)]) queue_.push_back(process);
      seen_[index(process)] = true;
    }
  }

  template <typename Test>
  bool any_postponed(Test test) const {
    return std::any_of(restraints_.postponed.begin(), restraints_.postponed.end(),
                       [&](const Postponed& one) { return test(one.question.name); });
  }

  std::optional<Choice> move_of(ProcessId process) const {
    for (const OpenQuestion& question : questions_) {
      if (program_.process_of(question.name.event.thread) != process) continue;
      if (!any_postponed([&](const Choice& name) { return name == question.name; })) return question.name;
    }
    const std::vector<Choice>& refused = restraints_.refused;
    for (const ThreadId thread : program_.trace()[process].threads) {
      for (const Choice& choice : restraints_.may_relax ? machine_.relaxations(thread) : std::vector<Choice>()) {
        if (std::find(refused.begin(), refused.end(), choice) == refused.end()) return choice;
      }
    }
    return std::nullopt;
  }

  void follow_waits(ProcessId process) {
    for (const Postponed& one : restraints_.postponed) {
      if (program_.process_of(one.question.name.event.thread) == process) enqueue(one.sources);
    }
    for (const ThreadId thread : program_.trace()[process].threads) {
      if (machine_.phase(thread) == Phase::unborn) enqueue_everyone();
      if (machine_.phase(thread) != Phase::blocked) continue;
      for (const OperationId id : machine_.awaited(thread)) follow(machine_[id]);
    }
  }

  void follow(const Operation& operation) {
    const auto asks = [&](const Choice& name) { return name.freedom == Freedom::sender && names(name, operation); };
    if (operation.complete || any_postponed(asks)) return;
    if (operation.role == Role::participant && !collectives_.insert(operation.collective).second) return;
    const std::vector<ProcessId> awaited = awaited_processes(machine_, operation, seen_.size());
    enqueue(awaited);
    if (awaited.empty()) enqueue_everyone();  // as an accept waits for whoever connects
  }

  void enqueue_everyone() {
    for (std::size_t process = 0; process < seen_.size() && queue_.size() < seen_.size(); ++process)
      enqueue({as<ProcessId>(process)});
  }

  const Machine& machine_;
  const Program& program_;
  const std::vector<OpenQuestion>& questions_;
  const Restraints& restraints_;
  std::vector<bool> seen_;
  std::vector<ProcessId> queue_;
  std::set<CollectiveId> collectives_;
};

}  // namespace

bool OpenQuestion::offers(std::int64_t answer) const {
  return std::find(answers.begin(), answers.end(), answer) != answers.end();
}

std::vector<OpenQuestion> open_questions(const Machine& machine) {
  std::vector<OpenQuestion> open;
  for (const Choice& choice : machine.open_choices()) {
    const Choice name{choice.freedom, choice.event, choice.part};
    if (open.empty() || open.back().name != name) open.push_back({name, {}, machine.recorded_answer(name)});
    open.back().answers.push_back(choice.answer);
  }
  std::erase_if(open, [](const OpenQuestion& question) {
    return question.name.freedom == Freedom::sender && question.recorded == no_answer;
  });
  return open;
}

const OpenQuestion& next_question(const std::vector<OpenQuestion>& questions) {
  const auto as_recorded = std::find_if(questions.begin(), questions.end(), [](const OpenQuestion& question) {
    return question.recorded && question.offers(*question.recorded);
  });
  return as_recorded == questions.end() ? questions.front() : *as_recorded;
}

std::vector<ProcessId> conceivable_sources(const Machine& machine, const OpenQuestion& question) {
  std::vector<ProcessId> sources;
  const Trace& trace = machine.program().trace();
  if (question.name.freedom == Freedom::start) return sources;
  if (question.name.freedom == Freedom::lock) {
    const ThreadId thread = question.name.event.thread;
    return machine[machine[machine.awaited(thread).front()].comm].members;
  }
  if (question.name.freedom == Freedom::client) {
    for (std::size_t process = 0; process < trace.processes.size(); ++process)
      sources.push_back(as<ProcessId>(process));
  } else if (question.name.freedom == Freedom::request) {
    const std::span<const OperationId> awaited = machine.awaited(question.name.event.thread);
    if (std::any_of(awaited.begin(), awaited.end(), [&](OperationId id) { return !machine[id].complete; }))
      sources.push_back(trace[question.name.event.thread].process);
  } else {
    // A sender's later messages cannot overtake the one that is on offer.
    const Operation& receive = machine[machine.subject_of(question.name)];
    const Communicator& comm = machine[receive.comm];
    const Communicator::Span senders = comm.peers_of(receive.member);
    std::vector<bool> on_offer(senders.size);
    for (const std::int64_t rank : question.answers) on_offer[static_cast<std::size_t>(rank)] = true;
    for (std::uint32_t rank = 0; rank < senders.size; ++rank) {
      if (!on_offer[rank]) sources.push_back(comm.members[senders.first + rank]);
    }
  }
  return sources;
}

std::optional<Choice> enabling_move(const Machine& machine, const std::vector<OpenQuestion>& questions,
                                    const Restraints& restraints) {
  return EnablerFinder(machine, questions, restraints).find();
}

}  // namespace mpirewind
