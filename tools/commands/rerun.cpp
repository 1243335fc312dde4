#include <fmt/core.h>

#include "models/what_if.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/request_options.hpp"
#include "tools/job/live.hpp"
#include "tools/job/rewind.hpp"
#include "traces/call_number.hpp"
#include "traces/error.hpp"
#include "traces/rerun_plan.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

class RerunCommand : public Command {
 public:
  About about() const override {
    return {.name = "rerun",
            .summary = "Run the real program again with a recording's answers, and stop it for a debugger",
            .usage = {"TRACE [OPTIONS] -- LAUNCHER ARGS..."},
            .description =
                "Gives the program every recorded match, poll result, index, batch, cancel and order of locks again, "
                "so a race goes as it went. The program may have been rebuilt. Its streams and its status pass "
                "through. If it leaves the recording, standard error says where, it runs free, and the status is 3.",
            .examples = {{"Repeat a race", "mpirewind rerun run -- mpirun -n 4 ./app"},
                         {"Hold rank 2 before its call 41, and attach yourself",
                          "mpirewind rerun run --stop-at 2:41 -- mpirun -n 4 ./app"},
                         {"Go to a finding in gdb",
                          "mpirewind rerun run --witness deadlock-5c1e.witness --stop-at 0:3 --debugger 'gdb -p' -- "
                          "mpirun -n 4 ./app"}}};
  }

  void declare(Options& options) override {
    options.argument("TRACE", "A recording's folder, or a file that convert made of one", trace_path_);
    options.option("--witness", "FILE", "Give the answers of a finding's witness in place of the recorded ones",
                   rewind_.witness);
    options.option("--stop-at", "PROCESS:N",
                   "Hold this process before the call that show numbers N; PROCESS.T for its thread T", stop_at_);
    options.option("--debugger", "COMMAND",
                   "Run this with the stopped process's pid as its last argument, and end the job when it ends",
                   rewind_.debugger);
    options.option("-o,--output", "TRACE", "Keep the recording of the rerun in this folder", folder_);
    options.option("--hang-timeout", "S",
                   "End the job, with status 124, after S seconds in which no process finished a call",
                   job_.hang_timeout);
    declare_real_faults(options, what_if_);
    options.launcher(job_.command);
  }

  int run() override {
    if (rewind_.debugger && !stop_at_) throw InputError("--debugger needs --stop-at, to know which process and where");
    if (rewind_.debugger && trim(*rewind_.debugger).empty())
      throw InputError("--debugger needs a command, such as 'gdb -p'");
    rewind_.faults = real_faults_of(what_if_);
    const Trace trace = load_attended(trace_path_);
    if (const std::optional<std::string> cause = why_not_rerunnable(trace))
      throw InputError(fmt::format("{} cannot be rerun: {}", printable(trace_path_.string()), printable(*cause)));
    if (stop_at_) rewind_.stop = find_stop(trace, *stop_at_);
    const RecordingFolder folder(folder_);
    job_.folder = folder.path();
    job_.stores_lines = folder_.has_value();
    const RewindResult result = rewind_job(trace, rewind_, job_);
    return result.has_left ? exit_status::inconclusive : result.status;
  }

 private:
  static EventRef find_stop(const Trace& trace, const std::string& text) {
    try {
      return parse_call_number(trace, text);
    } catch (const InputError& error) {
      throw InputError(fmt::format("--stop-at {}: {}", in_quotes(text), error.what()));
    }
  }

  std::filesystem::path trace_path_;
  std::optional<std::string> stop_at_;
  std::optional<std::filesystem::path> folder_;
  WhatIf what_if_;
  Rewind rewind_;
  JobOptions job_;
};

const Registration<RerunCommand> rerun_registration;

}  // namespace
}  // namespace mpirewind
