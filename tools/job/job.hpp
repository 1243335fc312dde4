// Runs a command under the recorder, as if it had been typed: it gets our standard streams and the signals sent to us,
// and its status is handed back. The job is ended only when that was asked for, and then no process of it is left.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "models/faults/spec.hpp"
#include "traces/units.hpp"

namespace mpirewind {

struct JobOptions {
  std::vector<std::string> command;
  std::filesystem::path folder;  // made if it is missing; one that holds anything is refused
  bool join = false;             // add this job to the recording in `folder`, as a client to its server's
  bool may_be_rank = false;      // we may have been started by a launcher, once for each rank of the job
  bool must_record = true;       // if false, a folder that cannot be written costs a warning, and the job runs anyway
  std::optional<Duration> hang_timeout;
  std::optional<Duration> time_limit;  // for a run that is ours, and not the user's
  bool ends_when_interrupted = false;  // a job that outlives the signal by a few seconds is ended
  std::optional<Bytes> log_size_max;   // of each process
  std::string force_plan;              // from force_plan_text(), or empty
  std::string rerun_plan;              // in place of that, the recorder's file for a rerun
  std::vector<FaultSpec> faults;       // beside those of the force plan; they need no trace
  bool checks_buffers = false;
  bool stores_lines = true;          // false for a recording that will not be kept
  bool leaves_terminal = false;      // the job's input is /dev/null in place of a terminal, which is a debugger's
  bool silent = false;               // the job's standard streams are /dev/null
  std::filesystem::path transcript;  // takes the job's output; it then reads our input anew if that is a file, or none
  bool output_to_stderr = false;     // keeps standard output free for a report

  // Called about five times a second once a process is being recorded, with the time for which none has finished a
  // call. It may call read_recording() on the folder, and returns true to have the job ended. If it throws, the job
  // runs on unwatched.
  std::function<bool(Duration quiet)> inspect;
  // The same, but also while calls are finishing.
  std::function<bool(Duration quiet)> attend;

  // If set, a job that the timeout or `inspect` would end is held for a debugger instead, until it ends or we are
  // interrupted, and this is called to say so.
  std::function<void()> hold;
};

enum class JobEnd : std::uint8_t {
  by_itself,
  timed_out,    // by `hang_timeout`
  on_request,   // by `inspect` or `attend`
  cut_off,      // by `time_limit`
  interrupted,  // after we were sent SIGINT, SIGTERM, SIGHUP or SIGQUIT, which it was given too
};

struct JobResult {
  JobEnd end = JobEnd::by_itself;
  int status = 0;             // as a shell shows it: 128 + N after signal N, and 124 if we ended the job
  int signal = 0;             // that killed the command, unless we ended it
  std::size_t processes = 0;  // how many were recorded
  bool recorded = true;       // false if the job ran unrecorded or its folder was taken away, which has been said
};

// Throws InputError, with nothing started and nothing left behind, if the folder is taken or the command cannot run.
JobResult run_recorded(const JobOptions& options);

// Says which faults of the recording never struck. True if all did.
bool tell_of_idle_faults(const std::filesystem::path& folder);

// One line on standard error, among the job's own.
void say_beside_job(const std::string& message);

}  // namespace mpirewind
