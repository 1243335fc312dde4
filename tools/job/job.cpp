#include "tools/job/job.hpp"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "tools/job/allocation.hpp"
#include "tools/job/child.hpp"
#include "tools/job/log_watch.hpp"
#include "tools/job/recording_clock.hpp"
#include "traces/error.hpp"
#include "traces/log/log.hpp"
#include "traces/log/notes.hpp"
#include "traces/log/recording.hpp"
#include "traces/log/source_lines.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using SteadyClock = std::chrono::steady_clock;

constexpr Duration look_interval = std::chrono::milliseconds(200);
constexpr int timed_out_status = 124;  // as timeout(1) has it

bool ends_job(int signal) { return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT; }

class Supervisor {
 public:
  Supervisor(const JobOptions& options, const Launch& launch, const Claim& claim)
      : options_(options),
        inside_launcher_(launch.rank >= 0),
        leads_(launch.rank <= 0 && claim.failure.empty()),
        recorded_(claim.failure.empty()),
        claim_(claim),
        folder_(claim.folder),
        watch_(folder_, recorded_ && !inside_launcher_),
        child_(options, recorded_ ? recorder_variables(options, claim) : JobVariables(), signals_) {}

  JobResult run() {
    while (!child_.status()) take_turn();
    if (result_.end == JobEnd::interrupted) end_job();
    const int status = child_.status().value_or(0);
    const bool ours = result_.end != JobEnd::by_itself && result_.end != JobEnd::interrupted;
    result_.signal = !ours && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    result_.status = ours ? timed_out_status : result_.signal != 0 ? 128 + result_.signal : WEXITSTATUS(status);
    stop_lookup();
    result_.recorded = has_folder();
    if (result_.recorded) finish_recording();
    // The launcher of MPICH 4.2 leaves ranks spinning after an abort, which in a forced run may be our doing.
    if (result_.recorded && !inside_launcher_ && !(options_.force_plan.empty() && options_.rerun_plan.empty())) {
      if (const std::set<pid_t> left = watch_.living().pids; !left.empty()) child_.end_all(left);
    }
    if (recorded_ && leads_ && !result_.recorded)
      say_beside_job(fmt::format("the recording {} was moved or removed while the job ran", options_.folder.string()));
    return result_;
  }

 private:
  void take_turn() {
    const bool idle = inside_launcher_ && !leads_ && !options_.hang_timeout;
    if (const auto signal = signals_.next(idle ? std::chrono::hours(1) : look_interval)) forward(*signal);
    const auto now = SteadyClock::now();
    if (child_.status()) return;
    if (end_of_grace_ && now >= *end_of_grace_) return end_job();
    if (!recorded_ || end_of_grace_ || idle || now - last_look_ < look_interval / 2) return;
    // Time for which we were suspended together with the job does not count.
    const Duration passed = std::min<Duration>(now - std::exchange(last_look_, now), 5 * look_interval);
    ran_for_ += passed;
    if (const std::optional<JobEnd> end = look_without_harm(passed)) give_up(*end);
  }

  // No trouble of ours, such as a trace that is too large for the memory, may cost the user the job.
  std::optional<JobEnd> look_without_harm(Duration passed) {
    if (options_.time_limit && ran_for_ >= *options_.time_limit) return JobEnd::cut_off;
    try {
      return look(passed);
    } catch (const std::exception& error) {
      if (std::exchange(inspects_, false))
        say_beside_job(fmt::format("the job runs on, but its trace is no longer examined: {}", error.what()));
      return std::nullopt;
    }
  }

  std::optional<JobEnd> look(Duration passed) {
    watch_.deaths();
    if (leads_ && options_.stores_lines && last_look_ >= next_lookup_ && has_folder()) look_up_lines();
    if (held_ || (!options_.hang_timeout && !inspects_)) return std::nullopt;
    quiet_ = sees_silence() ? quiet_ + passed : Duration{};
    if (inspects_ && options_.attend && options_.attend(quiet_)) return JobEnd::on_request;
    if (quiet_ == Duration{}) return std::nullopt;
    if (options_.hang_timeout && quiet_ >= *options_.hang_timeout) {
      quiet_ = std::min(quiet_, time_since_counted_read());
      return quiet_ >= *options_.hang_timeout ? std::optional(JobEnd::timed_out) : std::nullopt;
    }
    if (!inspects_ || !options_.inspect || !watch_.sees_processes() || !options_.inspect(quiet_)) return std::nullopt;
    // Logs that changed while they were read show no state that the job was ever in.
    if (sees_silence()) return JobEnd::on_request;
    quiet_ = {};
    return std::nullopt;
  }

  // The recorder takes any loop that rereads a window for a poll. The source shows which of them are progress.
  // One of which it does not tell is left to finish.
  Duration time_since_counted_read() {
    Duration least = Duration::max();
    try {
      if (!watch_.sees_polls()) return least;
      const RecentCalls recent = read_recent_calls(folder_);
      for (const Process& process : recent.trace.processes) {
        if (process.ending.window_loop == LoopExit::fixed && !recent.suspended)
          least = std::min(least, process.ending.quiet);
        if (process.ending.window_loop != LoopExit::unknown || recent.suspended) continue;
        if (leads_ && !std::exchange(told_of_count_, true)) {
          say_beside_job(
              fmt::format("rank {} only rereads a window, but no source at hand shows that it waits, so the job is not "
                          "ended as hung; `mpirewind status` shows where",
                          raw(process.rank)));
        }
        return {};
      }
    } catch (const InputError&) {
      return least;
    }
    return least;
  }

  // Not to see a process is no evidence that it stands still.
  bool sees_silence() {
    const bool progress = watch_.sees_progress();
    const bool lost = watch_.has_lost_a_log() || !has_folder();
    if (lost && leads_ && !std::exchange(told_of_loss_, true)) {
      say_beside_job(fmt::format("a log in {} has been moved, removed or emptied, so the job will not be ended as hung",
                                 options_.folder.string()));
    }
    return !progress && !lost && !watch_.blind();
  }

  // Another folder may have taken its name, and is not ours to write in.
  bool has_folder() const { return recorded_ && claim_.stands(); }

  // A terminal or a launcher signals our whole process group, and to mpirun a second Ctrl-C means "do not clean up".
  void forward(const siginfo_t& signal) {
    const bool from_terminal = signal.si_code == SI_KERNEL && (signal.si_signo == SIGINT || signal.si_signo == SIGQUIT);
    const bool from_launcher = inside_launcher_ && signal.si_pid == getppid() && getpgrp() == getpid();
    const bool reached = (from_terminal || from_launcher) && getpgid(child_.pid()) == getpgrp();
    if (!reached) kill(child_.pid(), signal.si_signo);
    if (!ends_job(signal.si_signo)) return;
    if (held_) return end_job();
    result_.end = JobEnd::interrupted;
    if (options_.ends_when_interrupted && !end_of_grace_) end_of_grace_ = SteadyClock::now() + cleanup_time;
    if (!inside_launcher_) note_end(watch_.living());
  }

  void give_up(JobEnd end) {
    result_.end = end;
    held_ = end != JobEnd::cut_off && options_.hold;
    if (!held_) return end_job();
    try {
      options_.hold();
    } catch (const std::exception& error) {
      say_beside_job(
          fmt::format("the job is held until you press Ctrl-C, but its trace cannot be read: {}", error.what()));
    }
  }

  void note_end(const LogWatch::Living& living) {
    if (notes_.ended_wall_ns != 0 || !has_folder()) return;
    notes_.ended_wall_ns = time_of_day_in(folder_).count();
    notes_.living = living.logs;
    write_notes(folder_, notes_);
  }

  void end_job() {
    if (inside_launcher_) {
      if (result_.end != JobEnd::interrupted) note_end({});
      return child_.end_all({child_.pid()});
    }
    const LogWatch::Living living = watch_.living();
    note_end(living);
    child_.end_all(living.pids);
  }

  // Now and then, since we may be killed with the job, and its binaries may be rebuilt before it ends. Large binaries
  // take seconds, for which no signal should wait.
  void look_up_lines() {
    next_lookup_ = last_look_ + 3 * (last_look_ - started_);
    if (lookup_ > 0 && waitpid(lookup_, nullptr, WNOHANG) == 0) return;
    if ((lookup_ = fork()) != 0) return;
    close_range(0, ~0U, 0);
    [[maybe_unused]] const int niceness = nice(19);
    try {
      SourceLines::store(folder_);
    } catch (const std::exception&) {
      _exit(1);  // the lookup after the run reports it
    }
    _exit(0);
  }

  void stop_lookup() const {
    if (lookup_ > 0 && waitpid(lookup_, nullptr, WNOHANG) == 0 && kill(lookup_, SIGKILL) == 0)
      waitpid(lookup_, nullptr, 0);
  }

  void finish_recording() {
    if (!leads_) return;
    const std::vector<std::filesystem::path> logs = list_logs(folder_);
    result_.processes = logs.size();
    if (!inside_launcher_) {
      if (notes_.ended_wall_ns == 0) notes_.status = result_.status;
      notes_.deaths = watch_.deaths();
      for (const std::string& name : notes_.deaths) close_log(folder_ / name);
      write_notes(folder_, notes_);
    }
    const bool stored = !options_.stores_lines || SourceLines::store(folder_);
    const std::string cause = std::strerror(errno);
    if (!report_losses(logs) && !stored)
      say_beside_job("the source lines could not be stored, so keep the binaries: " + cause);
  }

  static bool report_losses(const std::vector<std::filesystem::path>& logs) {
    std::size_t lacking = 0;
    std::string cause;
    for (const std::filesystem::path& log : logs) {
      const std::optional<LogHeader> header = read_log_header(log);
      if (header && header->loss == Loss::none) continue;
      if (lacking++ == 0) cause = header ? describe_loss(*header) : "there was no room for the log, or it was emptied";
    }
    if (lacking > 0)
      say_beside_job(
          fmt::format("the recording lacks calls of {}: {}", format_count(lacking, "process", "processes"), cause));
    return lacking > 0;
  }

  const JobOptions& options_;
  const bool inside_launcher_;
  const bool leads_;  // of all that share the job, this one does what needs doing once
  const bool recorded_;
  const Claim& claim_;
  const std::filesystem::path folder_;
  LogWatch watch_;
  SignalQueue signals_;
  Child child_;

  const SteadyClock::time_point started_ = SteadyClock::now();
  SteadyClock::time_point last_look_ = started_;
  SteadyClock::time_point next_lookup_ = started_ + std::chrono::seconds(3);
  pid_t lookup_ = 0;
  std::optional<SteadyClock::time_point> end_of_grace_;
  Duration ran_for_{};
  Duration quiet_{};
  bool inspects_ = options_.inspect || options_.attend;
  bool told_of_loss_ = false;
  bool told_of_count_ = false;
  bool held_ = false;
  JobNotes notes_;
  JobResult result_;
};

}  // namespace

JobResult run_recorded(const JobOptions& options) {
  if (options.command.empty()) throw InputError("there is no command to run");
  const Launch launch = options.may_be_rank ? launch_of_command() : Launch();
  const Claim claim = claim_folder(options.folder, launch, options.join);
  std::optional<Supervisor> supervisor;
  try {
    if (!claim.failure.empty()) {
      const std::string cause =
          fmt::format("cannot write to {}: {}", printable(options.folder.string()), claim.failure);
      if (options.must_record) throw InputError(cause);
      if (launch.rank <= 0) say_beside_job("the job runs unrecorded: " + cause);
    }
    supervisor.emplace(options, launch, claim);
  } catch (...) {
    claim.withdraw();
    throw;
  }
  return supervisor->run();
}

bool tell_of_idle_faults(const std::filesystem::path& folder) {
  std::vector<Injection> injections;
  try {
    injections = read_recent_calls(folder).trace.injections;
  } catch (const InputError&) {
    injections.clear();  // which is said below
  }
  if (injections.empty()) say_beside_job("no fault is known to have struck");
  for (const auto& [fault, struck] : injections) {
    if (struck.empty()) say_beside_job(fmt::format("the fault {} never struck", fault));
  }
  return !injections.empty() &&
         std::ranges::none_of(injections, [](const Injection& one) { return one.struck.empty(); });
}

void say_beside_job(const std::string& message) {
  std::fputs(("mpirewind: " + printable(message) + "\n").c_str(), stderr);
}

}  // namespace mpirewind
