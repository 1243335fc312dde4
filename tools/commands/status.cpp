#include <unistd.h>

#include <thread>

#include "replay/tasks/job_status.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/outputs.hpp"
#include "tools/report/output_file.hpp"
#include "tools/report/status_report.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

class StatusCommand : public Command {
 public:
  About about() const override {
    return {.name = "status",
            .summary = "See what a job is doing now",
            .usage = {"TRACE [--watch] [--json FILE] [--all]"},
            .description =
                "Says whether a recorded job is moving, quiet, hung or ended, gives its step and rate, and groups its "
                "ranks by stack, with the odd ones first. It reads only the ends of the logs, and leaves the job "
                "alone. The status is 1 if the job is proven to be hung, and otherwise 0.",
            .examples = {{"See where the ranks of a running job are", "mpirewind status run"},
                         {"Keep that on the screen until the job ends", "mpirewind status run --watch"}}};
  }

  void declare(Options& options) override {
    options.argument("TRACE", "The folder of a recording", folder_);
    options.flag("--watch", "Look again every two seconds, until the job has ended or is hung", watch_);
    options.option("--json", "FILE", "Write the status as JSON; - is standard output", json_);
    options.flag("--all", "Show every group of ranks, and not only the first few", all_);
  }

  int run() override {
    constexpr Duration watch_interval = std::chrono::seconds(2);
    std::error_code error;
    if (!std::filesystem::is_directory(folder_, error)) {
      throw InputError(in_quotes(folder_.string()) +
                       (exists(folder_, error) ? " is no folder of a recording; check and show read other traces"
                                               : " does not exist"));
    }
    if (json_) {
      claim_output(*json_, folder_);
      prepare_output(*json_);
    }
    for (;; std::this_thread::sleep_for(watch_interval)) {
      const JobStatus status = judge_status(read_recent_calls(folder_));
      print(status);
      if (status.state == JobState::hung) return exit_status::fail;
      if (!watch_ || status.state == JobState::ended) return exit_status::pass;
    }
  }

 private:
  // Since the last look if there were steps in between, and otherwise since the first step.
  Duration step_time(const JobStatus& status) {
    const std::optional<SitePasses>& steps = status.steps;
    if (!steps) return {};
    const auto [before, stack] = std::exchange(last_steps_, {*steps, status.program.trace().sites[steps->site]});
    if (stack != last_steps_.second || before.count == 0 || before.count >= steps->count) return steps->interval();
    return (steps->last - before.last) / static_cast<std::int64_t>(steps->count - before.count);
  }

  void print(const JobStatus& status) {
    constexpr std::size_t groups_on_a_screen = 6;
    const Duration step = step_time(status);
    if (json_) write_output(*json_, status_json(status, step));
    if (json_ && is_standard_output(*json_)) return;
    const char* clear_screen = "\033[H\033[2J";
    const char* before = watch_ && isatty(STDOUT_FILENO) != 0 ? clear_screen
                         : std::exchange(printed_, true)      ? "\n"
                                                              : "";
    write_output("-", before + status_text(status, step, folder_.string(), all_ ? SIZE_MAX : groups_on_a_screen));
  }

  std::filesystem::path folder_;
  std::optional<std::filesystem::path> json_;
  bool watch_ = false;
  bool all_ = false;
  bool printed_ = false;
  std::pair<SitePasses, Stack> last_steps_;
};

const Registration<StatusCommand> status_registration;

}  // namespace
}  // namespace mpirewind
