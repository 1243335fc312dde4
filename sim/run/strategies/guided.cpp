#include "sim/run/strategies/guided.hpp"

#include <algorithm>
#include <queue>

namespace mpirewind {

Guided::Guided(const std::vector<Choice>& choices) {
  for (const Choice& choice : choices) {
    answers_[{choice.freedom, choice.event, choice.part}] = choice.answer;
    if (is_relaxation(choice) && choice.answer == whole_site) whole_sites_.push_back(choice);
    if (choice.freedom == Freedom::overtake) overtakes_.push_back(choice);
    if (traits_of(choice.freedom).takes_turns) listed_turns_.insert(choice.freedom);
  }
}

std::optional<std::int64_t> Guided::insist(const Machine& machine, const Question& question) {
  if (const auto listed = answers_.find(question.name()); listed != answers_.end()) return listed->second;
  if (traits_of(question.freedom).takes_turns)
    return listed_turns_.contains(question.freedom) ? std::optional(no_answer) : std::nullopt;
  if (question.freedom == Freedom::turn && is_given_away(machine.program(), question)) return no_answer;
  return unlisted(machine, question);
}

// Whether the list gives this call's recorded turn to another.
bool Guided::is_given_away(const Program& program, const Question& turn) const {
  const auto first = answers_.lower_bound({.freedom = Freedom::turn, .event = {ThreadId{0}, 0}});
  const auto end = answers_.lower_bound({.freedom = Freedom::overtake, .event = {ThreadId{0}, 0}});
  return std::any_of(first, end, [&](const auto& listed) {
    const auto other = program.thread_turns().find(listed.first.event);
    return listed.second == turn.recorded && other != program.thread_turns().end() &&
           other->second.queue == program.thread_turns().at(turn.event).queue;
  });
}

std::optional<std::int64_t> Guided::choose(const Machine& machine, const Question& question) {
  // Nothing comes after the call that a recording ends in, so any request shows that it could have returned.
  const bool final_wait = question.freedom == Freedom::request && !question.recorded;
  const auto only = final_wait ? std::nullopt : insist(machine, question);
  if (only ? !question.offers(*only) : question.options.empty()) return std::nullopt;
  const std::int64_t answer = only.value_or(question.options.front().answer);
  if (answer != question.recorded) deviations_.push_back(question.with(answer));
  return answer;
}

bool Guided::take_listed_relaxations(Machine& machine) const {
  bool moved = false;
  for (const ThreadId thread : answers_.empty() ? std::vector<ThreadId>() : threads_in(machine, Phase::blocked)) {
    for (const Choice& choice : machine.relaxations(thread)) moved |= answers_.contains(choice) && machine.take(choice);
  }
  if (relax_sites(machine, whole_sites_) || moved) return true;
  return std::ranges::any_of(overtakes_, [&](const Choice& choice) { return machine.take(choice); });
}

bool Guided::answer_open_question(Machine& machine, const std::function<bool(const Question&)>& may_take) {
  std::vector<Question> open = machine.open_questions();
  // A call that is listed for a later turn keeps it if it can.
  std::stable_partition(open.begin(), open.end(), [this](const Question& one) {
    return !traits_of(one.freedom).takes_turns || !answers_.contains(one.name());
  });
  for (const Question& question : open) {
    const Choice choice = question.first_choice();
    if (!may_take(question) || !machine.take(choice)) continue;
    deviations_.push_back(choice);
    return true;
  }
  return false;
}

bool fail_polls(Machine& machine) {
  bool moved = false;
  for (const ThreadId thread : threads_in(machine, Phase::blocked)) moved |= machine.fail_poll(thread);
  return moved;
}

std::vector<ThreadId> threads_in(const Machine& machine, Phase phase) {
  std::vector<ThreadId> threads;
  for (std::size_t thread = 0; thread < machine.thread_count(); ++thread) {
    if (machine.phase(as<ThreadId>(thread)) == phase) threads.push_back(as<ThreadId>(thread));
  }
  return threads;
}

bool finished_when_recorded(const Machine& machine, ThreadId thread) {
  const Phase phase = machine.phase(thread);
  if (phase != Phase::blocked && phase != Phase::awaiting_turn) return false;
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

bool let_earliest_overtake(Machine& machine) {
  std::vector<std::pair<Duration, ThreadId>> waiting;
  for (const ThreadId thread : threads_in(machine, Phase::awaiting_turn))
    waiting.emplace_back(machine.thread_order().recorded_time(thread), thread);
  std::priority_queue earliest(std::greater<>{}, std::move(waiting));
  while (!earliest.empty() && !machine.overtake(earliest.top().second)) earliest.pop();
  return !earliest.empty();
}

}  // namespace mpirewind
