#include "tools/job/live.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "replay/tasks/liveness.hpp"
#include "tools/cli/progress.hpp"
#include "tools/report/wording/real_runs.hpp"
#include "tools/report/wording/wording.hpp"
#include "traces/error.hpp"
#include "traces/files.hpp"
#include "traces/log/recording.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;

constexpr Duration first_look = 1s;
// The user is told once, which a passing wait should not use up.
constexpr Duration worth_telling = 3s;

std::filesystem::path new_folder_here() {
  std::string name = "mpirewind-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw InputError(
        fmt::format("cannot record in the working folder, so name another with -o: {}", std::strerror(errno)));
  return name;
}

std::filesystem::path transcript_of(const std::filesystem::path& folder) { return folder.string() + ".output"; }

bool is_taken(const std::filesystem::path& path) { return exists(symlink_status(path)) || is_output(path); }

std::string purpose_of(const Rerun& rerun) {
  if (rerun.checks_buffers) return "do any buffers overlap, or change while MPI has them?";
  if (rerun.suspected != nullptr) return "is it so that " + word(*rerun.suspected).summary + "?";
  const std::string story = fmt::format("{}", fmt::join(word(rerun.story), ", and "));
  return rerun.plan.tries_faults ? story : fmt::format("what if {}?", story);
}

// Reading a trace takes time from the job, so a long silence is looked into less and less often.
class HangWatch {
 public:
  explicit HangWatch(const JobOptions& job) : job_(&job) {}

  bool sees_proof(Duration since_progress) {
    // A job that a force plan holds up may look stuck, and go on once the plan lets go.
    const auto steered = time_of_last_steering(job_->folder);
    if (std::exchange(steered_, steered) != steered || since_progress < held_for_) held_for_ = since_progress;
    const Duration quiet = since_progress - held_for_;
    if (quiet < last_quiet_) next_look_ = first_look;
    last_quiet_ = quiet;
    if (quiet < next_look_) return false;
    next_look_ = quiet + quiet / 2;
    const LiveJudgement judgement = judge();
    if (judgement.liveness == Liveness::looks_hung && quiet >= worth_telling) tell(quiet, word(judgement));
    return judgement.liveness == Liveness::hung;
  }

 private:
  LiveJudgement judge() const {
    try {
      return judge_live(Program(std::make_shared<const Trace>(read_recording(job_->folder))));
    } catch (const InputError&) {
      return {};  // No log can be read yet, which is no reason to end the job.
    }
  }

  void tell(Duration quiet, const std::string& description) {
    if (job_->hang_timeout || std::exchange(told_, true)) return;
    say_beside_job(fmt::format(
        "no call has finished for {}, and the job looks hung: {}. That is no proof, so it runs on{}. Ctrl-C or "
        "SIGTERM ends it and gives the report; --hang-timeout S does so after S seconds without progress",
        format_duration(quiet), description,
        job_->time_limit ? " for at most " + format_duration(*job_->time_limit) + " in all" : ""));
  }

  const JobOptions* job_;
  Duration next_look_ = first_look;
  Duration last_quiet_{};
  std::optional<std::filesystem::file_time_type> steered_;
  Duration held_for_{};
  bool told_ = false;
};

}  // namespace

RecordingFolder::RecordingFolder(const std::optional<std::filesystem::path>& named)
    : path_(named ? *named : new_folder_here()), named_(named.has_value()) {}

RecordingFolder::~RecordingFolder() {
  std::error_code ignored;
  if (!named_ && !kept_) std::filesystem::remove_all(path_, ignored);
}

JobResult run_watched(JobOptions options) {
  HangWatch watch(options);
  options.inspect = [&](Duration quiet) { return watch.sees_proof(quiet); };
  options.ends_when_interrupted = true;
  return run_recorded(options);
}

std::optional<ForcedRun> run_forced(JobOptions options, const ForcedRunPlan& plan) {
  options.force_plan = plan.text;
  // A step may hold its thread for this long without anything being wrong.
  if (options.hang_timeout) *options.hang_timeout += ForcePlan{}.patience;
  const JobResult result = run_watched(options);
  if (result.end == JobEnd::interrupted && !options.hold) return std::nullopt;
  const bool recorded = result.processes > 0;
  ForcedRun run{Program(std::make_shared<const Trace>(recorded ? read_recording(options.folder) : Trace())),
                options.folder.string()};
  if (result.end == JobEnd::by_itself) run.status = result.status;
  run.cut_off = result.end == JobEnd::cut_off || result.end == JobEnd::interrupted;
  run.steps = recorded ? read_step_results(options.folder, plan.steps) : std::vector(plan.steps, StepResult::unreached);
  return run;
}

std::optional<ForcedRun> RecordedReruns::run(const Rerun& rerun) {
  if (Interruption::asked()) return std::nullopt;
  JobOptions options = first_;
  options.time_limit = rerun.time_limit;
  options.checks_buffers |= rerun.checks_buffers;
  const std::string stem = (first_.folder.has_filename() ? first_.folder : first_.folder.parent_path()).string();
  std::size_t number = folders_.size();
  do {
    options.folder = fmt::format("{}.rerun-{}", stem, ++number);
  } while (is_taken(options.folder) || is_taken(transcript_of(options.folder)));
  folders_.push_back(options.folder);
  options.transcript = transcript_of(options.folder);
  fmt::print(stderr, "mpirewind: rerun {}: {}\n", folders_.size(), printable(purpose_of(rerun)));
  return run_forced(options, rerun.plan);
}

void RecordedReruns::tidy_up(const Assessment& assessment) const {
  for (const std::filesystem::path& folder : folders_) {
    if (std::ranges::count(assessment.diagnoses, folder.string(), &Diagnosis::recording) > 0 ||
        std::ranges::count(assessment.failed_reruns, folder.string(), &FailedRerun::recording) > 0)
      continue;
    std::filesystem::remove_all(folder);
    std::filesystem::remove(transcript_of(folder));
  }
}

}  // namespace mpirewind
