#include "tools/job/live.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "replay/liveness.hpp"
#include "traces/error.hpp"
#include "traces/log/recording.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;

constexpr Duration first_look = 1s;
// A forced run is slower than a free one, but one that takes this much longer is going round in circles.
constexpr int rerun_time_factor = 20;
constexpr Duration rerun_time_slack = 60s;

std::filesystem::path new_folder_here() {
  std::string name = "mpirewind-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw InputError(
        fmt::format("cannot record in the working folder, so name another with -o: {}", std::strerror(errno)));
  return name;
}

std::filesystem::path transcript_of(const std::filesystem::path& folder) { return folder.string() + ".output"; }

// Reading a trace takes time from the job, so a long silence is looked into less and less often.
class HangWatch {
 public:
  explicit HangWatch(const JobOptions& job) : folder_(job.folder) {}

  bool sees_hang(Duration quiet) {
    if (quiet < last_quiet_) next_look_ = first_look;
    last_quiet_ = quiet;
    if (quiet < next_look_) return false;
    next_look_ = quiet + quiet / 2;
    try {
      return judge_live(read_recording(folder_)).liveness == Liveness::hung;
    } catch (const InputError&) {
      return false;  // No log can be read yet, which is no reason to end the job.
    }
  }

 private:
  std::filesystem::path folder_;
  Duration next_look_ = first_look;
  Duration last_quiet_{};
};

}  // namespace

RecordingFolder::RecordingFolder(const std::optional<std::filesystem::path>& named)
    : path_(named ? *named : new_folder_here()), named_(named.has_value()) {}

RecordingFolder::~RecordingFolder() {
  std::error_code ignored;
  if (!named_ && !kept_) std::filesystem::remove_all(path_, ignored);
}

JobResult run_watched(JobOptions options, std::optional<Duration> deadline) {
  HangWatch watch(options);
  const auto started = std::chrono::steady_clock::now();
  options.inspect = [&](Duration quiet) {
    return (deadline && std::chrono::steady_clock::now() - started > *deadline) || watch.sees_hang(quiet);
  };
  return run_recorded(options);
}

std::optional<ForcedRun> run_forced(JobOptions options, const Forecast& forecast, std::optional<Duration> deadline) {
  options.force_plan = forecast.plan;
  // A step may hold its thread for this long without anything being wrong.
  if (options.hang_timeout) *options.hang_timeout += ForcePlan{}.patience;
  const JobResult result = run_watched(options, deadline);
  if (result.end == JobEnd::interrupted && !options.hold) return std::nullopt;
  ForcedRun run{.recording = options.folder.string()};
  if (result.end == JobEnd::by_itself) run.status = result.status;
  run.steps.assign(forecast.steps, StepResult::unreached);
  if (result.processes == 0) return run;
  run.trace = read_recording(options.folder);
  run.steps = read_step_results(options.folder, forecast.steps);
  return run;
}

std::optional<ForcedRun> Reruns::run(const Forecast& forecast) {
  JobOptions options = first_;
  const std::string stem = (first_.folder.has_filename() ? first_.folder : first_.folder.parent_path()).string();
  std::size_t number = folders_.size();
  do {
    options.folder = fmt::format("{}.rerun-{}", stem, ++number);
  } while (std::filesystem::exists(options.folder) || std::filesystem::exists(transcript_of(options.folder)));
  folders_.push_back(options.folder);
  options.transcript = transcript_of(options.folder);
  fmt::print(stderr, "mpirewind: rerun {}: {}\n", folders_.size(),
             printable(forecast.summary.empty() ? fmt::format("what if {}?", fmt::join(forecast.story, ", and "))
                                                : "is it so that " + forecast.summary + "?"));
  return run_forced(options, forecast, rerun_time_factor * first_took_ + rerun_time_slack);
}

void Reruns::tidy_up(const Report& report) const {
  for (const std::filesystem::path& folder : folders_) {
    const auto is_of_it = [&](const Finding& finding) { return finding.recording == folder.string(); };
    const auto names_it = [&](const std::string& doubt) { return doubt.find(folder.string()) != std::string::npos; };
    if (std::any_of(report.findings.begin(), report.findings.end(), is_of_it) ||
        std::any_of(report.doubts.begin(), report.doubts.end(), names_it)) {
      continue;
    }
    std::filesystem::remove_all(folder);
    std::filesystem::remove(transcript_of(folder));
  }
}

}  // namespace mpirewind
