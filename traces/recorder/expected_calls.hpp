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
  std::uint64_t failed_polls() const { return counted_.failed_polls; }
  void count_failed_poll() { --counted_.failed_polls; }

  // A loop that rereads a window takes as many rounds as its value needs to come, and which of them the recording lists
  // and which it only counts depends on their speed. So the calls of the present loop may come more often or less.
  bool is_in_window_loop(const CallOutline& call) const { return std::ranges::count(window_loop_, call) > 0; }
  // Those that the recording counts before next().
  std::uint64_t rereads() const { return counted_.rereads; }
  void count_reread();
  // If leaving out calls of the loop leads to this call, or to a failed poll that it could be: how many.
  std::optional<std::uint64_t> rereads_before(const CallOutline& call, bool can_fail) const;
  // Each of these goes on to the next call. The last gives false if it ends a loop that took other rounds than
  // recorded.
  void leave_out_reread();
  void take_reread();
  bool take_other_call();

  // A callback's calls are listed before the call that they are inside, but are made after it has been entered. If
  // this may be such an outer call: how many come before it.
  std::optional<std::uint64_t> calls_inside(const CallOutline& outer) const;

 private:
  void advance();

  ExpectedThread* thread_;
  Decoder order_;
  CountedCalls counted_;
  std::vector<CallOutline> window_loop_;
  std::int64_t rereads_missed_ = 0;  // in that loop; negative if it has made more than recorded
  ExpectedCall* next_ = nullptr;
};

}  // namespace mpirewind::recorder
