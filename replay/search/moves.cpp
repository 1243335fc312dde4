#include "replay/search/moves.hpp"

#include <algorithm>
#include <set>

#include "sim/mpi/waits.hpp"

namespace mpirewind {
namespace {

class EnablerFinder {
 public:
  EnablerFinder(const Machine& machine, const std::vector<Question>& questions, const SleepSet& sleep_set)
      : machine_(machine),
        program_(machine.program()),
        questions_(questions),
        sleep_set_(sleep_set),
        seen_(program_.trace().processes.size()) {}

  std::optional<Choice> find() {
    enqueue(sleep_set_.postponed.front().sources);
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
    return std::ranges::any_of(sleep_set_.postponed, [&](const Postponed& one) { return test(one.question); });
  }

  std::optional<Choice> move_of(ProcessId process) const {
    for (const Question& question : questions_) {
      if (program_.process_of(question.event.thread) != process) continue;
      if (!any_postponed([&](const Question& one) { return one.name() == question.name(); })) return question.name();
    }
    const std::vector<Choice>& refused = sleep_set_.refused;
    for (const ThreadId thread : program_.trace()[process].threads) {
      for (const Choice& choice : sleep_set_.may_relax ? machine_.relaxations(thread) : std::vector<Choice>()) {
        if (std::ranges::count(refused, choice) == 0) return choice;
      }
      const std::optional<Choice> overtaking = sleep_set_.may_overtake ? machine_.overtaking(thread) : std::nullopt;
      if (overtaking && std::ranges::count(refused, *overtaking) == 0) return overtaking;
    }
    return std::nullopt;
  }

  void follow_waits(ProcessId process) {
    for (const Postponed& one : sleep_set_.postponed) {
      if (program_.process_of(one.question.event.thread) == process) enqueue(one.sources);
    }
    for (const ThreadId thread : program_.trace()[process].threads) {
      if (machine_.phase(thread) == Phase::unspawned) enqueue_everyone();
      if (machine_.phase(thread) != Phase::blocked) continue;
      for (const OperationId id : machine_.awaited(thread)) follow(id);
      if (!machine_[thread].selecting) continue;
      for (const auto& missing : machine_.handlers().alternatives(thread, machine_.requests(), machine_.state())) {
        if (!missing.empty() && missing.front().role == Role::probe)
          enqueue(partners_of(machine_, missing.front()).list());
      }
    }
  }

  void follow(OperationId id) {
    const Operation& operation = machine_[id];
    if (operation.complete || any_postponed([&](const Question& one) { return one.asker == id; })) return;
    if (operation.role == Role::participant && !collectives_.insert(operation.collective).second) return;
    const std::vector<ProcessId> partners = partners_of(machine_, operation).list();
    enqueue(partners);
    if (partners.empty()) enqueue_everyone();  // as an accept waits for whoever connects
  }

  void enqueue_everyone() {
    for (std::size_t process = 0; process < seen_.size() && queue_.size() < seen_.size(); ++process)
      enqueue({as<ProcessId>(process)});
  }

  const Machine& machine_;
  const Program& program_;
  const std::vector<Question>& questions_;
  const SleepSet& sleep_set_;
  std::vector<bool> seen_;
  std::vector<ProcessId> queue_;
  std::set<CollectiveId> collectives_;
};

}  // namespace

std::vector<Question> searchable_questions(const Machine& machine) {
  std::vector<Question> open = machine.open_questions();
  std::erase_if(open, [](const Question& question) { return question.was_cancelled(); });
  return open;
}

std::uint64_t cost_of_listing(const Question& question) {
  constexpr std::size_t few = 16;
  return 2 * (question.options.size() - std::min(question.options.size(), few));
}

const Question& next_question(const std::vector<Question>& questions) {
  const auto as_recorded = std::ranges::find_if(questions, &Question::offers_recorded);
  return as_recorded == questions.end() ? questions.front() : *as_recorded;
}

std::optional<Choice> enabling_move(const Machine& machine, const std::vector<Question>& questions,
                                    const SleepSet& sleep_set) {
  return EnablerFinder(machine, questions, sleep_set).find();
}

}  // namespace mpirewind
