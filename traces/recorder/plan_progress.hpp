// What has become of a force plan, in a file that all processes of the run share.
#pragma once

#include <atomic>
#include <string>

#include "traces/force_plan.hpp"
#include "traces/log/plan.hpp"

namespace mpirewind::recorder {

class PlanProgress {
 public:
  // It takes about `lag` to learn that another process has left the plan, which spares most calls a system call.
  PlanProgress(const std::string& folder, Duration lag);

  void report(const PlannedStep& step, StepResult result) const;
  StepResult result_of(std::uint64_t step) const;
  // Tells whoever watches the run that its silence is our doing.
  void show_holding_up();
  // Does nothing if another process has been first.
  void tell(Topic topic, const Notice& notice) const;
  bool was_told(Topic topic) const;

  // Once any process has left the plan, no process takes a further step.
  void abandon();
  bool is_abandoned();

 private:
  std::string path_of(Topic topic) const { return folder_ + "/" + topic_files[index(topic)]; }

  std::string folder_;
  Duration lag_;
  int file_;
  std::atomic<bool> abandoned_;
  std::atomic<Duration> last_shown_{};
  std::atomic<Duration> last_read_{};
};

}  // namespace mpirewind::recorder
