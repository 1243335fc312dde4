#include <fmt/core.h>

#include <set>

#include "replay/tasks/check.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/outputs.hpp"
#include "tools/job/live.hpp"
#include "tools/report/wording/real_runs.hpp"
#include "tools/report/wording/wording.hpp"
#include "traces/log/recording.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t held_ranks_listed_max = 16;

// Says where to attach a debugger, those at fault first.
void announce_hang(const std::filesystem::path& folder) {
  const Trace trace = read_recording(folder);
  std::set<ProcessId> listed;
  fmt::print(stderr, "mpirewind: the job hangs, and is held until you press Ctrl-C\n");
  for (const Finding& finding : word(check_recorded_run(Program(trace))).findings) {
    for (const Site& site : finding.sites) {
      if (site.event.thread == ThreadId::none || listed.size() == held_ranks_listed_max) continue;
      const ProcessId id = trace[site.event.thread].process;
      if (!listed.insert(id).second) continue;
      fmt::print(stderr, "  rank {} in {}: host {}, pid {}\n", site.process, printable(site.call),
                 printable(trace.texts[trace[id].host]), trace[id].pid);
    }
  }
}

class ConfirmCommand : public Command {
 public:
  About about() const override {
    return {.name = "confirm",
            .summary = "Force the real program along a witness, and say whether it fails there",
            .usage = {"WITNESS [OPTIONS] -- LAUNCHER ARGS..."},
            .description =
                "Runs the program once, and steers its matches, sends and collectives as the witness says, only in "
                "ways that MPI allows, and injects the witness's faults. The job is ended once its live trace proves a "
                "hang. The status is 1 if "
                "the program failed, 0 if it refuted the witness, and 3 if it left the witness too early.",
            .examples = {{"See whether a possible deadlock is real",
                          "mpirewind confirm deadlock-5c1e.witness -- mpirun -n 3 ./app"},
                         {"Keep the hung job for a debugger",
                          "mpirewind confirm deadlock-5c1e.witness --hold -- mpirun -n 3 ./app"}}};
  }

  void declare(Options& options) override {
    options.argument("WITNESS", "A witness file that check wrote", witness_);
    options.option("-o,--output", "TRACE", "Keep the recording of the forced run in this folder", folder_);
    options.option("--hang-timeout", "S", "Also end the job after S seconds in which no process finished a call",
                   job_.hang_timeout);
    options.flag("--hold", "Leave a hung job running for a debugger, and print its hosts and pids", hold_);
    options.launcher(job_.command);
    declare_outputs(options, outputs_);
  }

  int run() override {
    const StoredPlan stored = read_plan(witness_);
    note_inputs_of_launcher(job_.command);
    prepare_outputs(outputs_, folder_.value_or(""));
    const RecordingFolder folder(folder_);
    job_.folder = folder.path();
    job_.output_to_stderr = true;
    if (hold_) job_.hold = [&] { announce_hang(folder.path()); };
    const std::optional<ForcedRun> forced = run_forced(job_, stored.plan);
    if (!forced) return publish({.doubts = {"the run was interrupted"}}, outputs_, {});
    Report report = word(judge_forced_run(stored.plan, *forced), stored, *forced);
    for (Finding& finding : report.findings) {
      if (finding.stop && folder_) finding.stop->trace = folder_->string();
    }
    return publish(std::move(report), outputs_, {.trace = &forced->program.trace(), .launched = true});
  }

 private:
  std::filesystem::path witness_;
  std::optional<std::filesystem::path> folder_;
  bool hold_ = false;
  JobOptions job_;
  Outputs outputs_;
};

const Registration<ConfirmCommand> confirm_registration;

}  // namespace
}  // namespace mpirewind
