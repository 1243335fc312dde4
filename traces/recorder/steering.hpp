// Follows a force plan (traces/force_plan.hpp). The log shows each call as the program asked it, and what then
// happened.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "traces/force_plan.hpp"
#include "traces/log/plan.hpp"
#include "traces/recorder/forced_sends.hpp"
#include "traces/recorder/invocation.hpp"

namespace mpirewind::recorder {

struct SteeredThread {
  std::vector<PlannedStep> steps;
  std::size_t next = 0;
  std::uint64_t ordinal = 0;
  Duration held_since{};  // when a poll was first made to fail at this ordinal
};

class Steering {
 public:
  // Null unless MPIREWIND_PLAN names a plan.
  static std::unique_ptr<Steering> load(int rank);

  void attach(SteeredThread& thread, std::uint32_t number) const;
  // Makes the call, in whatever way the plan asks. The state is not locked.
  int perform(Invocation& call, Entry real);
  // After any call but a failed poll.
  void finished(const Invocation& call) const;

 private:
  bool holds_back(Invocation& call, std::span<PlannedStep> steps) const;
  bool prepare(Invocation& call, const PlannedStep& step) const;
  bool pick_sender(Invocation& call, const PlannedStep& step) const;
  bool wait_until(const auto& ready) const;
  const PlannedStep* synchronise(const Invocation& call);
  void report(const PlannedStep& step, StepResult result) const;
  void leave_plan(SteeredThread& thread) const;

  LoggedPlan plan_;  // this process's steps only
  int results_ = -1;
  ForcedSends sends_;
  std::mutex mutex_;
  std::map<Handle, std::uint64_t> collectives_;  // how many there have been
};

}  // namespace mpirewind::recorder
