#include "traces/recorder/expected_calls.hpp"

namespace mpirewind::recorder {

std::optional<std::uint64_t> ExpectedCalls::calls_inside(const CallOutline& outer) const {
  std::uint64_t count = 0;
  for (ExpectedCalls ahead = *this; ahead.next_ != nullptr; ahead.advance(), ++count) {
    if (ahead.next_->may_enclose != 0 && ahead.next_->outline == outer) return count;
  }
  return std::nullopt;
}

void ExpectedCalls::count_reread() { counted_.rereads > 0 ? void(--counted_.rereads) : void(--rereads_missed_); }

std::optional<std::uint64_t> ExpectedCalls::rereads_before(const CallOutline& call, bool can_fail) const {
  if (window_loop_.empty()) return std::nullopt;
  std::uint64_t count = 0;
  for (ExpectedCalls ahead = *this; ahead.next_ != nullptr && is_in_window_loop(ahead.next_->outline);) {
    ahead.advance();
    ++count;
    if ((can_fail && ahead.failed_polls() > 0) || (ahead.next_ != nullptr && ahead.next_->outline == call))
      return count;
  }
  return std::nullopt;
}

void ExpectedCalls::leave_out_reread() {
  ++rereads_missed_;
  advance();
}

void ExpectedCalls::take_reread() {
  if (!is_in_window_loop(next_->outline)) window_loop_.push_back(next_->outline);
  advance();
}

bool ExpectedCalls::take_other_call() {
  window_loop_.clear();
  advance();
  return std::exchange(rereads_missed_, 0) == 0;
}

void ExpectedCalls::advance() {
  rereads_missed_ += static_cast<std::int64_t>(counted_.rereads);
  counted_ = order_.done() ? CountedCalls() : order_.take<CountedCalls>();
  const std::uint64_t number = order_.done() ? UINT64_MAX : order_.take<std::uint64_t>();
  next_ = number < thread_->distinct.size() ? &thread_->distinct[number] : nullptr;
}

}  // namespace mpirewind::recorder
