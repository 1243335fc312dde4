#include "sim/mpi/start_order.hpp"

#include <algorithm>
#include <utility>

namespace mpirewind::mpi {

// Its part is the number of requests that are left.
Question StartOrder::question_of(ThreadId thread, const State& state) const {
  const std::vector<Rivals>& groups = calls_.at(thread).groups;
  Question question{.freedom = Freedom::start, .event = state.cursor(thread), .recorded = 0};
  for (const Rivals& rivals : groups) question.part += static_cast<std::uint32_t>(rivals.size());
  for (std::int64_t nth = 0; nth < std::ssize(groups.back()); ++nth) question.options.push_back({nth});
  return question;
}

void StartOrder::begin(EventRef event, const Program& program) {
  const std::span<const Rivals> rivals = program.rivals(event);
  if (!rivals.empty()) calls_[event.thread] = {std::vector(rivals.begin(), rivals.end())};
}

bool StartOrder::holds_back(ThreadId thread, std::uint32_t part) const {
  const auto has_it = [part](const Rivals& rivals) { return std::ranges::binary_search(rivals, part); };
  return has_unstarted(thread) && std::ranges::any_of(calls_.at(thread).groups, has_it);
}

std::optional<StartOrder::Start> StartOrder::next(ThreadId thread, State& state) {
  Unstarted& unstarted = calls_.at(thread);
  Rivals& rivals = unstarted.groups.back();
  std::optional<std::int64_t> nth = rivals.size() == 1 ? 0 : std::exchange(unstarted.picked, std::nullopt);
  if (!nth) nth = state.ask(question_of(thread, state));
  if (!nth) return std::nullopt;
  if (*nth != 0) state.anomalies.note_other_match();
  const Start start{rivals[static_cast<std::size_t>(*nth)], static_cast<std::uint16_t>(rivals.size())};
  rivals.erase(rivals.begin() + *nth);
  if (rivals.empty()) unstarted.groups.pop_back();
  if (unstarted.groups.empty()) calls_.erase(thread);
  return start;
}

void StartOrder::list_questions(std::vector<Question>& open, const State& state) const {
  for (const auto& [thread, unstarted] : calls_) {
    if (state[thread].phase == Phase::blocked) open.push_back(question_of(thread, state));
  }
}

bool StartOrder::take(const Choice& choice, State& state) {
  const ThreadId thread = choice.event.thread;
  if (!has_unstarted(thread) || state[thread].phase != Phase::blocked) return false;
  const Question question = question_of(thread, state);
  if (question.with(choice.answer) != choice || !question.offers(choice.answer)) return false;
  calls_.at(thread).picked = choice.answer;
  state.wake(thread);
  return true;
}

}  // namespace mpirewind::mpi
