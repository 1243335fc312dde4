#include "sim/run/steering.hpp"

#include <algorithm>
#include <queue>

namespace mpirewind {
namespace {

bool offers_answer(const Question& question, std::int64_t answer) {
  return std::any_of(question.options.begin(), question.options.end(),
                     [&](const Option& one) { return one.answer == answer; });
}

bool waits_for_message(const Machine& machine, ThreadId thread) {
  const auto awaited = machine.awaited(thread);
  return std::any_of(awaited.begin(), awaited.end(), [&](OperationId id) {
    const Operation& operation = machine[id];
    return !operation.complete && !operation.internal && operation.role != Role::participant &&
           operation.role != Role::lock;
  });
}

// Whether its partner's record has nothing more to give. A wildcard's partner is the sender that the recording shows.
bool has_absent_partner(const Machine& machine, const Operation& operation) {
  ProcessId partner = operation.peer;
  if (operation.source == Rank::any) {
    const auto sender = machine.recorded_answer({Freedom::sender, operation.origin, operation.part});
    const Communicator& comm = machine[operation.comm];
    if (const auto member = comm.peer_of(operation.member, as<Rank>(sender.value_or(no_answer))))
      partner = comm.members[*member];
  }
  return partner != ProcessId::none && operation.role != Role::participant &&
         std::ranges::none_of(machine.program().trace()[partner].threads,
                              [&](ThreadId other) { return finished_when_recorded(machine, other); });
}

// Their other operations keep waiting, or later messages would go to the wrong receives.
bool overrule_waits_for_absent(Machine& machine, const std::vector<ThreadId>& blocked) {
  std::vector<OperationId> orphans;
  for (const ThreadId thread : blocked) {
    if (!finished_when_recorded(machine, thread)) continue;
    std::ranges::copy_if(machine.needed_operations(thread), std::back_inserter(orphans),
                         [&](OperationId id) { return has_absent_partner(machine, machine[id]); });
  }
  for (const OperationId orphan : orphans) machine.overrule(orphan);
  return !orphans.empty();
}

// The recording saw these calls return although MPI's rules, as far as the trace shows, do not let them. The mildest
// explanations go first: a lock or an epoch that the library opened lazily, a partner whose log ends early, a
// collective that did not wait.
bool overrule_mildest(Machine& machine, const std::vector<ThreadId>& blocked) {
  const auto overrule_if = [&](auto is_mild) {
    bool moved = false;
    for (const ThreadId thread : blocked) {
      if (finished_when_recorded(machine, thread) && is_mild(thread)) moved |= machine.overrule(thread);
    }
    return moved;
  };
  const auto opens_epoch = [&](ThreadId thread) {
    const Action action = semantics(machine.program().call(machine.cursor(thread)).function).action;
    return action == Action::window_lock || action == Action::window_start;
  };
  return overrule_if(opens_epoch) || overrule_waits_for_absent(machine, blocked) ||
         overrule_if([&](ThreadId thread) { return !waits_for_message(machine, thread); }) ||
         overrule_if([](ThreadId /*thread*/) { return true; });
}

bool fail_polls(Machine& machine) {
  bool moved = false;
  for (const ThreadId thread : threads_in(machine, Phase::blocked)) moved |= machine.fail_poll(thread);
  return moved;
}

// A poll that the program might have walked past is not waited for. What follows is then a guess.
bool pass_doubtful_polls(Machine& machine) {
  for (const ThreadId thread : threads_in(machine, Phase::blocked)) {
    if (!finished_when_recorded(machine, thread) || machine.is_blind(thread)) continue;
    const Wait wait = machine.wait_of(thread);
    if ((wait.caveat != Caveat::unknown && !wait.could_end()) || !machine.give_up_waiting(thread)) continue;
    machine.lower_fidelity(Fidelity::guessed);
    return true;
  }
  return false;
}

}  // namespace

std::vector<ThreadId> threads_in(const Machine& machine, Phase phase) {
  std::vector<ThreadId> threads;
  for (std::size_t thread = 0; thread < machine.thread_count(); ++thread) {
    if (machine.phase(as<ThreadId>(thread)) == phase) threads.push_back(as<ThreadId>(thread));
  }
  return threads;
}

bool finished_when_recorded(const Machine& machine, ThreadId thread) {
  const Phase phase = machine.phase(thread);
  if (phase != Phase::blocked && phase != Phase::gated) return false;
  return machine.program().call(machine.cursor(thread)).outcome != Outcome::unfinished;
}

bool relax_sites(Machine& machine, std::span<const Choice> examples) {
  if (examples.empty()) return false;
  const auto site_of = [&](const Choice& choice) { return site_key(machine.program().call(choice.event)); };
  std::vector<std::uint64_t> sites(examples.size());
  std::transform(examples.begin(), examples.end(), sites.begin(), site_of);
  bool moved = false;
  for (const ThreadId thread : threads_in(machine, Phase::blocked)) {
    for (const Choice& choice : machine.relaxations(thread)) {
      moved |= std::find(sites.begin(), sites.end(), site_of(choice)) != sites.end() && machine.take(choice);
    }
  }
  return moved;
}

bool ungate_earliest(Machine& machine) {
  std::vector<std::pair<Duration, ThreadId>> gated;
  for (const ThreadId thread : threads_in(machine, Phase::gated)) gated.emplace_back(machine.horizon(thread), thread);
  std::priority_queue earliest(std::greater<>{}, std::move(gated));
  while (!earliest.empty() && !machine.ungate(earliest.top().second)) earliest.pop();
  return !earliest.empty();
}

Steering::Steering(Mode mode, const std::vector<Choice>& choices) : mode_(mode) {
  for (const Choice& choice : choices) {
    answers_[{choice.freedom, choice.event, choice.part}] = choice.answer;
    if (is_relaxation(choice) && choice.answer == whole_site) whole_sites_.push_back(choice);
    lists_locks_ |= choice.freedom == Freedom::lock;
  }
}

std::optional<std::int64_t> Steering::listed(Freedom freedom, EventRef event, std::uint32_t part) const {
  const auto found = answers_.find({freedom, event, part});
  return found == answers_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::int64_t> Steering::insist(const Machine& machine, const Question& question) const {
  if (const auto answer = listed(question.freedom, question.event, question.part)) return answer;
  if (question.freedom == Freedom::lock) return lists_locks_ ? std::optional(no_answer) : std::nullopt;
  if (mode_ != Mode::what_if) return question.recorded.value_or(no_answer);
  const Program& program = machine.program();
  const bool may_react = question.freedom != Freedom::sender || question.recorded == no_answer ||
                         program.resolution(question.event, question.part).status_seen;
  const Result* result = program.result(question.event);
  const bool harmless = result != nullptr && !program.steers(question.event) &&
                        program.call(question.event).receive.tag != Tag::any &&
                        semantics(program.call(question.event).function).form == Form::blocking;
  return may_react && !harmless ? question.recorded : std::nullopt;
}

std::optional<std::int64_t> Steering::choose(const Machine& machine, const Question& question) const {
  // Nothing comes after the call that a recording ends in, so any request shows that it could have returned.
  const bool final_wait = question.freedom == Freedom::request && !question.recorded;
  const auto only = final_wait ? std::nullopt : insist(machine, question);
  if (only ? !offers_answer(question, *only) : question.options.empty()) return std::nullopt;
  const std::int64_t answer = only.value_or(question.options.front().answer);
  if (answer != question.recorded) deviations_.push_back({question.freedom, question.event, question.part, answer});
  return answer;
}

bool Steering::take_listed_relaxations(Machine& machine) const {
  bool moved = false;
  for (const ThreadId thread : answers_.empty() ? std::vector<ThreadId>() : threads_in(machine, Phase::blocked)) {
    for (const Choice& choice : machine.relaxations(thread)) moved |= answers_.contains(choice) && machine.take(choice);
  }
  return relax_sites(machine, whole_sites_) || moved;
}

bool Steering::take_any_open_choice(Machine& machine, bool only_unrecorded) {
  std::vector<Choice> choices = machine.open_choices();
  // A lock that is listed for later keeps its turn if it can.
  std::stable_partition(choices.begin(), choices.end(), [this](const Choice& choice) {
    return choice.freedom != Freedom::lock || !listed(choice.freedom, choice.event, choice.part);
  });
  for (const Choice& choice : choices) {
    const std::optional<std::int64_t> recorded = machine.recorded_answer(choice);
    const bool was_cancelled = choice.freedom == Freedom::sender && recorded == no_answer;
    if ((only_unrecorded && recorded) || (was_cancelled && mode_ == Mode::witness) || !machine.take(choice)) continue;
    deviations_.push_back(choice);
    return true;
  }
  return false;
}

bool Steering::finish_recorded_calls(Machine& machine, const std::vector<ThreadId>& threads) {
  bool moved = false;
  for (const ThreadId thread : threads) {
    if (!finished_when_recorded(machine, thread)) continue;
    for (const Choice& choice : machine.needed_relaxations(thread)) {
      moved |= machine.take(choice);
      if (!first_forced_) first_forced_ = choice.event;
    }
  }
  return moved;
}

bool Steering::unstick_recorded(Machine& machine) {
  // Those that have just run are looked at first, so that a long chain of small steps does not cost a full scan each.
  if (finish_recorded_calls(machine, machine.take_touched())) return true;
  const std::vector<ThreadId> blocked = threads_in(machine, Phase::blocked);
  if (finish_recorded_calls(machine, blocked) || take_any_open_choice(machine, true)) return true;
  // After a disagreement, what the library did is no longer MPI's to explain.
  if (!machine.mismatches().empty()) return false;
  if (!first_forced_) {
    const auto stuck = std::find_if(blocked.begin(), blocked.end(),
                                    [&](ThreadId one) { return finished_when_recorded(machine, one); });
    if (stuck != blocked.end()) first_forced_ = machine.cursor(*stuck);
  }
  return ungate_earliest(machine) || overrule_mildest(machine, blocked);
}

bool Steering::unstick(Machine& machine) {
  if (machine.finished() && !machine.program().reacts()) return false;
  if (mode_ == Mode::recorded) return unstick_recorded(machine);
  if (take_listed_relaxations(machine) || ungate_earliest(machine)) return true;
  return take_any_open_choice(machine, false) || fail_polls(machine) ||
         (mode_ == Mode::what_if && pass_doubtful_polls(machine));
}

}  // namespace mpirewind
