#include "replay/check.hpp"

#include <cstdlib>

#include "tools/cli/command.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/request_options.hpp"
#include "tools/cli/sharding.hpp"
#include "tools/report/outputs.hpp"
#include "tools/report/perfetto.hpp"

namespace mpirewind {
namespace {

// Shows how far the search is, and lets Ctrl-C end it with its result so far.
Report check_attended(const Trace& trace, Request request) {
  const Interruption interruption;
  Progress progress("checking");
  std::atomic<bool> cut_short = false;
  request.search.progress = [&](double share) {
    progress.show("searching orderings; Ctrl-C gives the result so far", share);
    if (Interruption::asked()) cut_short = true;
    return !cut_short;
  };
  Report report = check(trace, request);
  if (cut_short) report.doubts.emplace_back("the search was interrupted");
  return report;
}

class CheckCommand : public Command {
 public:
  About about() const override {
    return {.name = "check",
            .summary = "Explain a run, and find the hangs that other sizes, libraries and orderings would bring",
            .usage = {"TRACE [OPTIONS]"},
            .description =
                "Says why a recorded run hung or crashed. Of a run that finished, it searches every ordering and "
                "buffering that MPI allows, or with --library those of one library. Under mpirun or srun each process "
                "searches one shard, and merge joins their reports.",
            .examples = {{"Explain a recording, with pictures", "mpirewind check run --html report.html"},
                         {"Would it hang on MPICH with messages 100 times as large",
                          "mpirewind check run --library mpich-4.0 --scale-messages 100"},
                         {"Spread a long search", "srun -n 64 mpirewind check run --json shard-%s.json"}}};
  }

  void declare(Options& options) override {
    declare_trace(options, trace_path_);
    declare_what_if(options, request_.what_if);
    declare_search(options, request_.search);
    options.option("--shard", "I/N", "Search only the I-th of N shares; %s in a report's name stands for I", shard_);
    declare_outputs(options, outputs_);
    options.option("--perfetto", "FILE", "Write the recorded timeline for the Perfetto viewer", outputs_.perfetto);
  }

  int run() override {
    take_shard(shard_ ? *shard_ : shard_from_launcher(std::getenv), request_, outputs_);
    prepare_outputs(outputs_, inputs_of(trace_path_, request_));
    const Trace trace = load_attended(trace_path_);
    Report report = check_attended(trace, request_);
    mark_as_shard(report, trace, request_);
    if (outputs_.perfetto) write_recorded_perfetto(*outputs_.perfetto, trace);
    return publish(std::move(report), outputs_, {.trace_path = trace_path_, .trace = &trace});
  }

 private:
  std::filesystem::path trace_path_;
  Request request_;
  std::optional<Shard> shard_;
  Outputs outputs_;
};

const Registration<CheckCommand> check_registration;

}  // namespace
}  // namespace mpirewind
