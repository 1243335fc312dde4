#include "traces/recorder/expected_calls.hpp"

namespace mpirewind::recorder {

std::optional<std::uint64_t> ExpectedCalls::calls_inside(const CallOutline& outer) const {
  std::uint64_t count = 0;
  for (ExpectedCalls ahead = *this; ahead.next_ != nullptr; ahead.advance(), ++count) {
    if (ahead.next_->may_enclose != 0 && ahead.next_->outline == outer) return count;
  }
  return std::nullopt;
}

void ExpectedCalls::advance() {
  failed_polls_ = order_.done() ? 0 : order_.take<std::uint64_t>();
  const std::uint64_t number = order_.done() ? UINT64_MAX : order_.take<std::uint64_t>();
  next_ = number < thread_->distinct.size() ? &thread_->distinct[number] : nullptr;
}

}  // namespace mpirewind::recorder
