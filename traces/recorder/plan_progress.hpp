// What has become of a force plan, in a file that all processes of the run share.
#pragma once

#include <atomic>
#include <string>

#include "traces/force_plan.hpp"
#include "traces/log/plan.hpp"

namespace mpirewind::recorder {

class PlanProgress {
 public:
  explicit PlanProgress(const std::string& folder);

  void report(const PlannedStep& step, StepResult result) const;
  StepResult result_of(std::uint64_t step) const;
  // Tells whoever watches the run that its silence is our doing.
  void show_holding_up();

  // Once any process has left the plan, no process takes a further step.
  void abandon();
  bool is_abandoned();

 private:
  int file_;
  std::atomic<bool> abandoned_;
  std::atomic<Duration> last_shown_{};
};

}  // namespace mpirewind::recorder
