#include "replay/tasks/check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "models/faults/real_faults.hpp"
#include "replay/faults/injections.hpp"
#include "replay/tasks/simulation.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/outputs.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/request_options.hpp"
#include "tools/cli/sharding.hpp"
#include "tools/job/fault_trials.hpp"
#include "tools/job/live.hpp"
#include "tools/report/perfetto.hpp"
#include "tools/report/wording/extrapolated.hpp"
#include "tools/report/wording/wording.hpp"
#include "traces/error.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

// Shows how far the search is, and lets Ctrl-C end it with its result so far, as long as an Interruption lives.
Report attended(Request request, const std::function<Report(const Request&)>& work) {
  Progress progress("checking; Ctrl-C gives the result so far");
  std::atomic<bool> cut_short = false;
  // A signal that has ended the job asks for its whole report.
  if (!Interruption::asked())
    request.search.is_abandoned = [&] { return cut_short = cut_short || Interruption::asked(); };
  request.search.progress = [&](double share) {
    progress.show("searching orderings; Ctrl-C gives the result so far", share);
    if (Interruption::asked()) cut_short = true;
    return !cut_short;
  };
  Report report = work(request);
  if (cut_short) report.doubts.emplace_back("the check was interrupted");
  return report;
}

class CheckCommand : public Command {
 public:
  About about() const override {
    return {
        .name = "check",
        .summary = "Explain a run, and find the hangs that other sizes, libraries and orderings would bring",
        .usage = {"TRACE [OPTIONS]", "[-o TRACE] [OPTIONS] -- LAUNCHER ARGS..."},
        .description =
            "Says why a recorded run hung or crashed. Of a run that finished, it searches every ordering and "
            "buffering that MPI allows, or with --library those of one library. Under mpirun or srun each process "
            "searches one shard, and merge joins their reports. Given a launcher, it records the program, and then "
            "runs it again, forced into each hang that it foresees and into branches that the first run did not take. "
            "Faults then strike the real program, which passes if it recovers or aborts cleanly.",
        .examples = {{"Explain a recording, with pictures", "mpirewind check run --html report.html"},
                     {"Would it hang on MPICH with messages 100 times as large",
                      "mpirewind check run --library mpich-4.0 --scale-messages 100"},
                     {"Gate a change in CI", "mpirewind check --junit mpi.xml -- mpirun -n 4 ./app"},
                     {"Make each call site fail once", "mpirewind check --fault error:rank=any -- mpirun -n 4 ./app"},
                     {"Spread a long search", "srun -n 64 mpirewind check run --json shard-%s.json"}}};
  }

  void declare(Options& options) override {
    declare_trace(options, trace_path_).required = false;
    options.optional_launcher(job_.command);
    options.heading("With a launcher");
    options.option("-o,--output", "TRACE", "Keep the recording in this folder", folder_);
    options.option("--hang-timeout", "S",
                   "End a run after S seconds in which no process finished a call, and not only on proof of a hang",
                   job_.hang_timeout);
    options.option("--reruns", "N",
                   fmt::format("Run the program again at most N times, however long that takes (default: {}, within 20 "
                               "times the first run's time)",
                               default_reruns),
                   reruns_);
    options.flag("--check-buffers", "Check buffers in the first run, and not in a rerun", job_.checks_buffers);
    declare_what_if(options, request_.what_if);
    declare_search(options, request_.search);
    options.option("--shard", "I/N", "Search only the I-th of N shares; %s in a report's name stands for I", shard_);
    declare_outputs(options, outputs_);
    options.option("--perfetto", "FILE", "Write the recorded timeline for the Perfetto viewer", outputs_.perfetto);
  }

  int run() override {
    if (job_.command.empty() == trace_path_.empty())
      throw InputError(
          "check takes either a TRACE or a launcher after --, as in: mpirewind check -- mpirun -n 4 ./app");
    require_readable(request_.what_if);
    return job_.command.empty() ? check_trace() : check_program();
  }

 private:
  int check_trace() {
    if (folder_ || job_.hang_timeout || reruns_ || job_.checks_buffers)
      throw InputError(
          "-o, --hang-timeout, --reruns and --check-buffers need a launcher after --, in place of the TRACE");
    take_shard(shard_ ? *shard_ : shard_from_launcher(std::getenv), request_, outputs_);
    prepare_outputs(outputs_);
    const Trace trace = load_attended(trace_path_);
    Report report = search(trace);
    mark_as_shard(report, trace, request_);
    return conclude(std::move(report), trace);
  }

  Report search(const Trace& trace) const {
    const Interruption interruption;
    const Assessor task = [](const Program& program, const Request& request) { return check(program, request); };
    return attended(request_, [&](const Request& request) { return word_with_onsets(task, trace, request); });
  }

  // If any of them needs a trace, the first run is to give that, and is left alone.
  void give_faults_to_first_run() {
    if (!std::ranges::all_of(fault_specs_of(request_.what_if), needs_no_trace)) return;
    job_.faults = real_faults_of(request_.what_if);
    request_.what_if.faults.clear();
    request_.what_if.fault_file.reset();
  }

  int check_program() {
    if (shard_) throw InputError("--shard splits the search of one TRACE, so record the program first");
    give_faults_to_first_run();
    note_inputs_of_launcher(job_.command);
    prepare_outputs(outputs_, folder_.value_or(""));
    const std::vector<std::filesystem::path*> files = outputs_.files();
    job_.output_to_stderr = std::any_of(files.begin(), files.end(), [](const auto* file) { return *file == "-"; });
    RecordingFolder folder(folder_);
    trace_path_ = job_.folder = folder.path();
    // From here on, a signal at any moment still gives the report.
    const Interruption interruption;
    const auto started = std::chrono::steady_clock::now();
    const JobResult first = run_watched(job_);
    if (first.end == JobEnd::interrupted) Interruption::ask();
    if (first.processes == 0) {
      folder.keep(!first.recorded);
      const std::string doubt = fmt::format(
          "{}, and the command exited with status {}",
          first.recorded ? "no MPI process was recorded" : "the recording was moved or removed", first.status);
      return publish({.doubts = {doubt}}, outputs_, {.launched = true});
    }
    folder.keep(true);
    RerunLimits limits{first.end == JobEnd::by_itself ? reruns_ : 0, std::chrono::steady_clock::now() - started,
                       job_.hang_timeout.value_or(Duration{})};
    limits.checks_buffers = job_.faults.empty() && request_.what_if.faults.empty() && !request_.what_if.fault_file;
    RecordedReruns reruns(job_);
    const Trace trace = load_attended(trace_path_);
    Report report = attended(request_, [&](const Request& request) {
      const Assessment assessment = check_with_faults(Program(trace), request, reruns, limits);
      reruns.tidy_up(assessment);
      return word(assessment);
    });
    if (!job_.faults.empty() && trace.injections.empty())
      report.doubts.emplace_back("no fault is known to have struck");
    if (first.status != 0 && !was_struck(trace) && verdict_of(report) == Verdict::pass)
      report.doubts.push_back(fmt::format("the command ended with status {}", first.status));
    if (first.end != JobEnd::by_itself) report.notes.push_back(why_ended(first.end));
    const int status = conclude(std::move(report), trace);
    folder.keep(status != exit_status::pass);
    return status;
  }

  std::string why_ended(JobEnd end) const {
    if (end == JobEnd::on_request) return "mpirewind ended the job, as none of its calls could ever complete";
    if (end == JobEnd::interrupted) return "the job was interrupted by a signal, and did not end by itself";
    return fmt::format("mpirewind ended the job, as no call had finished for the {} that --hang-timeout allows",
                       format_duration(job_.hang_timeout.value_or(Duration{})));
  }

  int conclude(Report report, const Trace& trace) {
    if (outputs_.perfetto) {
      const Progress progress("writing the timeline");
      write_recorded_perfetto(*outputs_.perfetto, trace);
    }
    return publish(std::move(report), outputs_,
                   {.trace_path = trace_path_,
                    .trace = &trace,
                    .launched = !job_.command.empty(),
                    .goes_on_pass = !job_.command.empty() && !folder_});
  }

  std::filesystem::path trace_path_;
  std::optional<std::filesystem::path> folder_;
  std::optional<std::uint32_t> reruns_;
  JobOptions job_;
  Request request_;
  std::optional<Shard> shard_;
  Outputs outputs_;
};

const Registration<CheckCommand> check_registration;

}  // namespace
}  // namespace mpirewind
