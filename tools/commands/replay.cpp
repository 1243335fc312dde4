#include "replay/tasks/replay.hpp"

#include "replay/timing/profiler.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/outputs.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/request_options.hpp"
#include "tools/report/perfetto.hpp"
#include "tools/report/report_json.hpp"
#include "tools/report/wording/extrapolated.hpp"
#include "traces/error.hpp"
#include "traces/files.hpp"
#include "traces/provenance.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

Report replay_attended(const Trace& trace, Request request) {
  Progress progress("replaying");
  const Interruption interruption;
  request.search.progress = [&](double share) {
    progress.show("replaying; Ctrl-C gives the result so far", share);
    return !Interruption::asked();
  };
  Report report = word_with_onsets(replay, trace, request);
  if (Interruption::asked()) return report;
  if (const auto profile = is_extrapolated(trace) ? std::nullopt : recorded_profile(Program(trace)))
    report.recorded_time = time_table_of(trace, *profile);
  return report;
}

TimeTable load_baseline(const std::filesystem::path& file) {
  TimeTable times = report_from_json(read_text_file(file), file.string()).simulated_time;
  if (times.empty()) throw InputError(printable(file.string()) + ": this is not the report of a replay that finished");
  return times;
}

class ReplayCommand : public Command {
 public:
  About about() const override {
    return {.name = "replay",
            .summary = "Run a trace once inside SMPI: as recorded, as a what-if, or along a witness",
            .usage = {"TRACE [OPTIONS]"},
            .description =
                "Sends every message of the trace through SimGrid's SMPI, and prints the simulated time, with where it "
                "goes, and a digest "
                "that is the same on every run. Without options it follows the recording. With any what-if option, "
                "the model and the simulated order of arrival decide.",
            .examples = {{"Try messages 1,000 times as large", "mpirewind replay run --scale-messages 1000"},
                         {"Try a cluster", "mpirewind replay run --fabric infiniband --ranks-per-node 2"},
                         {"See what a dying rank does to the others",
                          "mpirewind replay run --fault crash:rank=1,in=MPI_Recv,nth=3"},
                         {"Repeat a finding of check", "mpirewind replay run --witness deadlock-5c1e07aa.witness"}}};
  }

  void declare(Options& options) override {
    declare_trace(options, trace_path_);
    declare_what_if(options, request_.what_if);
    options.option("--witness", "FILE", "Repeat the run that a finding's witness describes", request_.witness);
    options.option("--baseline", "FILE", "Compare the time, site by site, with the JSON report of another replay",
                   baseline_);
    declare_outputs(options, outputs_);
    options.option("--perfetto", "FILE", "Write the simulated timeline for the Perfetto viewer", outputs_.perfetto);
  }

  int run() override {
    const TimeTable earlier = baseline_ ? load_baseline(*baseline_) : TimeTable();
    prepare_outputs(outputs_);
    const Trace trace = load_attended(trace_path_);
    const std::unique_ptr<Watcher> watcher = outputs_.perfetto ? make_perfetto_watcher(*outputs_.perfetto) : nullptr;
    request_.watcher = watcher.get();
    Report report = replay_attended(trace, request_);
    if (baseline_ && report.simulated_time.empty()) {
      report.notes.emplace_back("this run does not finish, so its time is not compared with the baseline's");
    } else if (baseline_) {
      report.baseline = {baseline_->string(), changes_between(earlier, report.simulated_time)};
    }
    return publish(std::move(report), outputs_, {.trace_path = trace_path_, .trace = &trace});
  }

 private:
  std::filesystem::path trace_path_;
  std::optional<std::filesystem::path> baseline_;
  Request request_;
  Outputs outputs_;
};

const Registration<ReplayCommand> replay_registration;

}  // namespace
}  // namespace mpirewind
