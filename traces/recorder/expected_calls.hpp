// A thread's place among its recorded calls, in a rerun.
#pragma once

#include <optional>

#include "traces/log/plan.hpp"
#include "traces/log/records.hpp"

namespace mpirewind::recorder {

class ExpectedCalls {
 public:
  explicit ExpectedCalls(ExpectedThread& thread) : thread_(&thread), order_(thread.order) { advance(); }

  // The next call that is no failed poll. Null at the end of the record.
  ExpectedCall* next() const { return next_; }
  bool is_whole() const { return thread_->is_whole != 0; }

  // Those that are still to fail before next().
  std::uint64_t failed_polls() const { return failed_polls_; }
  void count_failed_poll() { --failed_polls_; }

  // A callback's calls are listed before the call that they are inside, but are made after it has been entered. If
  // this may be such an outer call: how many come before it.
  std::optional<std::uint64_t> calls_inside(const CallOutline& outer) const;

  void advance();

 private:
  ExpectedThread* thread_;
  Decoder order_;
  std::uint64_t failed_polls_ = 0;
  ExpectedCall* next_ = nullptr;
};

}  // namespace mpirewind::recorder
