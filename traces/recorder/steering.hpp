// Follows a force plan (traces/force_plan.hpp). The log shows each call as the program asked it, and what then
// happened. While a receive is held, no call may block inside the library, where nothing could let the receive go: each
// is first waited for by polling.
//
// In a rerun (traces/rerun_plan.hpp) the steps come with the recorded calls, one call at a time. That part is in
// steering_rerun.cpp, and the waits before the program's own locks are in steering_locks.cpp.
#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "traces/recorder/expected_calls.hpp"
#include "traces/recorder/forced_sends.hpp"
#include "traces/recorder/held_receives.hpp"
#include "traces/recorder/injected_faults.hpp"
#include "traces/recorder/lazy_locks.hpp"
#include "traces/recorder/plan_file.hpp"

namespace mpirewind::recorder {

struct SteeredThread {
  std::span<PlannedStep> steps;   // those still to come
  std::span<PlannedStep> delays;  // whose ordinals count down
  Duration probes_fail_until{};
  const PlannedStep* failing_probe = nullptr;
  bool has_probed = false;  // and has not received since, so it knows of a message
  std::uint64_t ordinal = 0;
  std::uint32_t path = 0;
  Duration held_since{};         // when a poll was first made to fail at this ordinal
  Duration failing_since{};      // likewise, by a step of its own
  std::uint32_t lock_waits = 0;  // since its last call
  std::uint64_t number = 0;      // as the plan has it
  bool seeks_record = false;     // it has yet to learn which recorded thread it is
  std::optional<ExpectedCalls> expected;
  bool is_unlisted = false;  // its present call is a round of a loop on a window that has no place in `expected`
  Pace pace;
};

inline Force force_of(const PlannedStep& step) { return as<Force>(step.force); }

inline std::span<PlannedStep> due_steps(const SteeredThread& thread) {
  const auto is_later = [&](const PlannedStep& step) { return step.ordinal > thread.ordinal; };
  return {thread.steps.begin(), std::ranges::find_if(thread.steps, is_later)};
}

class Steering {
 public:
  // Null unless MPIREWIND_PLAN names a plan.
  static std::unique_ptr<Steering> load(int rank, int job_size);
  Steering(OwnPlan own, const std::string& folder, int rank, int job_size);

  void attach(SteeredThread& thread, std::uint32_t number);
  // Makes the call, in whatever way the plan asks. The state is not locked.
  int perform(Invocation& call, Entry real);
  // After any call but a failed poll.
  void finished(const Invocation& call);
  // After a call on a window that is logged as a failed poll.
  void reread(const Invocation& call);

 private:
  // What the steps of one call ask for.
  struct Orders {
    SendRule rule = SendRule::library;
    const PlannedStep* sender = nullptr;
    std::vector<std::size_t> requests;
    bool must_succeed = false;
    bool locks_lazily = false;
    Duration retry_for{};
  };

  struct Arrival {
    Word comm = 0;
    Word request = 0;
  };

  int steer(Invocation& call, Entry real);
  std::optional<int> inject(Invocation& call);
  void let_go();
  void leave_plan(const Invocation& call, DepartureCause cause);
  bool keep_up();
  Duration patience() const;
  bool insist(const Invocation& call, const auto& ready);
  bool wait_up_to(Duration patience, const auto& ready);
  void wait_while_holding(const Invocation& call, const auto& ready);
  int wait_for(const Invocation& call, Word& request);
  bool may_hold_poll(const Invocation& call);

  void tell(Topic topic, const Invocation& call, DepartureCause cause = {});
  void find_record(const Invocation& call);
  bool is_unlisted_reread(const Invocation& call);
  bool leave_out_rereads(const Invocation& call, bool can_fail);
  bool fails_as_recorded(const Invocation& call);
  void check_against_record(const Invocation& call);
  void stop_if_due(const Invocation& call, bool fails, std::uint64_t calls_inside = 0);

  bool delays(const Invocation& call);
  bool holds_back(const Invocation& call);
  bool accept_step(const Invocation& call, PlannedStep& step, Orders& orders);
  bool follow(const Invocation& call, const PlannedStep& step);
  Orders read_orders(const Invocation& call);

  void watch_locks_if_needed() const;
  void idle_up_to(Duration limit, const auto& ready);
  // Null for a thread that has made no call.
  void wait_before_lock(SteeredThread* thread);

  bool aim_at_message(Invocation& call, const Orders& orders);
  int post_receive(Invocation& call, Entry real, const Orders& orders);
  int send(Invocation& call, Entry real, const Orders& orders);
  int complete(const Invocation& call, Entry real, const Orders& orders);
  int attempt(const Invocation& call, const Orders& orders, const auto& make_call);
  void meet(const Invocation& call);
  void finish_arrivals(const Invocation& call, Word comm);
  void clear_way(const Invocation& call);

  LoggedPlan plan_;                  // this process's steps only
  std::vector<PlannedStep> delays_;  // which are not among those
  std::optional<PlannedStep> stop_;  // likewise
  std::vector<ExpectedThread> records_;
  std::vector<bool> claimed_records_;
  bool fits_job_;
  Notice identity_;
  std::atomic<bool> has_stopped_ = false;
  std::array<std::atomic<bool>, topic_files.size()> has_told_{};
  PlanProgress progress_;
  HeldReceives held_;
  ForcedSends sends_;
  LazyLocks locks_;
  InjectedFaults faults_;
  std::mutex mutex_;
  std::list<Arrival> arrivals_;  // barriers that nobody here has waited for
};

}  // namespace mpirewind::recorder
