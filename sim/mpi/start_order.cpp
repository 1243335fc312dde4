#include "sim/mpi/start_order.hpp"

#include <algorithm>
#include <utility>

namespace mpirewind::mpi {

std::uint32_t StartOrder::Unstarted::count() const {
  std::uint32_t count = 0;
  for (const Rivals& rivals : groups) count += static_cast<std::uint32_t>(rivals.size());
  return count;
}

std::vector<Option> StartOrder::Unstarted::options() const {
  std::vector<Option> options(groups.back().size());
  for (std::size_t nth = 0; nth < options.size(); ++nth) options[nth].answer = static_cast<std::int64_t>(nth);
  return options;
}

void StartOrder::begin(EventRef event, const Program& program) {
  const std::span<const Rivals> rivals = program.rivals(event);
  if (!rivals.empty()) calls_[event.thread] = {std::vector(rivals.begin(), rivals.end())};
}

bool StartOrder::holds_back(ThreadId thread, std::uint32_t part) const {
  const auto has_it = [part](const Rivals& rivals) { return std::ranges::binary_search(rivals, part); };
  return has_unstarted(thread) && std::ranges::any_of(calls_.at(thread).groups, has_it);
}

std::optional<StartOrder::Start> StartOrder::next(ThreadId thread, State& state, Environment& environment) {
  Unstarted& unstarted = calls_.at(thread);
  Rivals& rivals = unstarted.groups.back();
  std::optional<std::int64_t> nth = rivals.size() == 1 ? 0 : std::exchange(unstarted.picked, std::nullopt);
  if (!nth) {
    const std::vector<Option> options = unstarted.options();
    nth = environment.choose({Freedom::start, state.threads.cursor(thread), unstarted.count(), options, 0});
  }
  if (!nth) return std::nullopt;
  if (*nth != 0) state.anomalies.note_other_match();
  const Start start{rivals[static_cast<std::size_t>(*nth)], static_cast<std::uint16_t>(rivals.size())};
  rivals.erase(rivals.begin() + *nth);
  if (rivals.empty()) unstarted.groups.pop_back();
  if (unstarted.groups.empty()) calls_.erase(thread);
  return start;
}

void StartOrder::list_questions(std::vector<OpenQuestion>& open, const State& state) const {
  for (const auto& [thread, unstarted] : calls_) {
    if (state.threads[thread].phase != Phase::blocked) continue;
    const std::vector<Option> options = unstarted.options();
    open.emplace_back(Question{Freedom::start, state.threads.cursor(thread), unstarted.count(), options, 0});
  }
}

bool StartOrder::take(const Choice& choice, State& state, Environment& /*environment*/) {
  const ThreadId thread = choice.event.thread;
  if (!has_unstarted(thread) || !state.threads.is_blocked_in(choice.event)) return false;
  Unstarted& unstarted = calls_.at(thread);
  if (choice.part != unstarted.count() || choice.answer < 0 || choice.answer >= std::ssize(unstarted.groups.back()))
    return false;
  unstarted.picked = choice.answer;
  state.threads.wake(thread);
  return true;
}

}  // namespace mpirewind::mpi
