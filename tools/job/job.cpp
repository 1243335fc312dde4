#include "tools/job/job.hpp"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "tools/job/child.hpp"
#include "tools/job/log_watch.hpp"
#include "traces/error.hpp"
#include "traces/log/log.hpp"
#include "traces/log/notes.hpp"
#include "traces/log/source_lines.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using SteadyClock = std::chrono::steady_clock;

constexpr Duration look_interval = std::chrono::milliseconds(200);
constexpr int timed_out_status = 124;  // as timeout(1) has it

void warn(const std::string& message) { std::fputs(("mpirewind: " + printable(message) + "\n").c_str(), stderr); }

bool ends_job(int signal) { return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT; }

class Supervisor {
 public:
  Supervisor(const JobOptions& options, const Launch& launch, const Claim& claim)
      : options_(options),
        inside_launcher_(launch.rank >= 0),
        leads_(launch.rank <= 0 && claim.failure.empty()),
        recorded_(claim.failure.empty()),
        folder_(claim.folder),
        watch_(folder_, recorded_ && !inside_launcher_),
        child_(options, recorded_ ? recorder_variables(options, claim) : JobVariables(), signals_) {}

  JobResult run() {
    try {
      while (!child_.status()) take_turn();
    } catch (...) {
      end_job();
      throw;
    }
    if (result_.end == JobEnd::interrupted) end_job();
    const int status = child_.status().value_or(0);
    const bool ours = result_.end == JobEnd::timed_out || result_.end == JobEnd::on_request;
    result_.signal = !ours && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    result_.status = ours ? timed_out_status : result_.signal != 0 ? 128 + result_.signal : WEXITSTATUS(status);
    if (recorded_) finish_recording();
    return result_;
  }

 private:
  void take_turn() {
    const bool idle = inside_launcher_ && !leads_ && !options_.hang_timeout;
    if (const auto signal = signals_.next(idle ? std::chrono::hours(1) : look_interval)) forward(*signal);
    const auto now = SteadyClock::now();
    if (!recorded_ || idle || now - last_look_ < look_interval / 2 || child_.status()) return;
    // Time for which we were suspended together with the job does not count.
    const Duration passed = std::min<Duration>(now - std::exchange(last_look_, now), 5 * look_interval);
    watch_.deaths();
    if (leads_ && now >= next_lookup_) look_up_lines();
    if (held_ || (!options_.hang_timeout && !options_.inspect)) return;
    quiet_ = watch_.sees_progress() ? Duration{} : quiet_ + passed;
    if (watch_.blind()) return;
    if (options_.hang_timeout && quiet_ >= *options_.hang_timeout) {
      give_up(JobEnd::timed_out);
    } else if (options_.inspect && watch_.sees_processes() && options_.inspect(quiet_)) {
      give_up(JobEnd::on_request);
    }
  }

  // A terminal or a launcher signals our whole process group, and to mpirun a second Ctrl-C means "do not clean up".
  void forward(const siginfo_t& signal) {
    const bool from_terminal = signal.si_code == SI_KERNEL && (signal.si_signo == SIGINT || signal.si_signo == SIGQUIT);
    const bool from_launcher = inside_launcher_ && signal.si_pid == getppid() && getpgrp() == getpid();
    const bool reached = (from_terminal || from_launcher) && getpgid(child_.pid()) == getpgrp();
    if (!reached) kill(child_.pid(), signal.si_signo);
    if (!ends_job(signal.si_signo)) return;
    if (held_) return end_job();
    result_.end = JobEnd::interrupted;
    if (!inside_launcher_) note_end(watch_.living());
  }

  void give_up(JobEnd end) {
    result_.end = end;
    held_ = options_.hold && options_.hold();
    if (!held_) end_job();
  }

  void note_end(const LogWatch::Living& living) {
    if (notes_.ended_wall_ns != 0 || !recorded_) return;
    notes_.ended_wall_ns = Duration(std::chrono::system_clock::now().time_since_epoch()).count();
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

  void finish_recording() {
    if (lookup_ > 0 && waitpid(lookup_, nullptr, WNOHANG) == 0 && kill(lookup_, SIGKILL) == 0)
      waitpid(lookup_, nullptr, 0);
    if (!leads_) return;
    const std::vector<std::filesystem::path> logs = list_logs(folder_);
    result_.processes = logs.size();
    if (!inside_launcher_) {
      if (notes_.ended_wall_ns == 0) notes_.status = result_.status;
      notes_.deaths = watch_.deaths();
      for (const std::string& name : notes_.deaths) close_log(folder_ / name);
      write_notes(folder_, notes_);
    }
    const bool stored = SourceLines::store(folder_);
    const std::string cause = std::strerror(errno);
    if (!report_losses(logs) && !stored) warn("the source lines could not be stored, so keep the binaries: " + cause);
  }

  static bool report_losses(const std::vector<std::filesystem::path>& logs) {
    std::size_t lacking = 0;
    std::string cause;
    for (const std::filesystem::path& log : logs) {
      const std::optional<LogHeader> header = read_log_header(log);
      if (header && header->loss == Loss::none) continue;
      if (lacking++ == 0) cause = header ? describe_loss(*header) : "there was no room for the log";
    }
    if (lacking > 0)
      warn(fmt::format("the recording lacks calls of {}: {}", format_count(lacking, "process", "processes"), cause));
    return lacking > 0;
  }

  const JobOptions& options_;
  const bool inside_launcher_;
  const bool leads_;  // of all that share the job, this one does what needs doing once
  const bool recorded_;
  const std::filesystem::path folder_;
  LogWatch watch_;
  SignalQueue signals_;
  Child child_;

  const SteadyClock::time_point started_ = SteadyClock::now();
  SteadyClock::time_point last_look_ = started_;
  SteadyClock::time_point next_lookup_ = started_ + std::chrono::seconds(3);
  pid_t lookup_ = 0;
  Duration quiet_{};
  bool held_ = false;
  JobNotes notes_;
  JobResult result_;
};

}  // namespace

JobResult run_recorded(const JobOptions& options) {
  if (options.command.empty()) throw InputError("there is no command to run");
  const Launch launch = options.may_be_rank ? current_launch() : Launch();
  const Claim claim = claim_folder(options.folder, launch, options.join);
  std::optional<Supervisor> supervisor;
  try {
    if (!claim.failure.empty()) {
      const std::string cause =
          fmt::format("cannot write to {}: {}", printable(options.folder.string()), claim.failure);
      if (options.must_record) throw InputError(cause);
      if (launch.rank <= 0) warn("the job runs unrecorded: " + cause);
    }
    supervisor.emplace(options, launch, claim);
  } catch (...) {
    claim.withdraw();
    throw;
  }
  JobResult result = supervisor->run();
  result.writable = claim.failure.empty();
  return result;
}

}  // namespace mpirewind
