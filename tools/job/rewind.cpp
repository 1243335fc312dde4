#include "tools/job/rewind.hpp"

#include <algorithm>
#include <bitset>

#include "models/faults/real_faults.hpp"
#include "replay/confirm/forcing.hpp"
#include "replay/confirm/recorded_answers.hpp"
#include "replay/witnesses/witness.hpp"
#include "tools/job/debugger.hpp"
#include "tools/report/wording/rewinding.hpp"
#include "traces/error.hpp"
#include "traces/last_calls.hpp"
#include "traces/log/notes.hpp"
#include "traces/log/recording.hpp"
#include "traces/rerun_plan.hpp"

namespace mpirewind {
namespace {

// For the other processes to get as far as they can, before a debugger that may soon end the job.
constexpr Duration settling_time_max = std::chrono::seconds(2);

// Whether only another process could make it go on. One that works between polls is on its way to a recorded count.
bool waits_in_mpi(const Trace& live, const Process& process, bool counts_polls) {
  if (process.ending.window_loop == LoopExit::fixed && process.ending.quiet < std::chrono::seconds(1)) return false;
  return process.ending.fate != Fate::stopped || std::ranges::any_of(process.threads, [&](ThreadId thread) {
           const std::optional<EventRef> last = last_event(live, thread);
           if (!last) return false;
           const Event event = live[*last];
           return event.call.outcome == Outcome::unfinished ||
                  (event.call.outcome == Outcome::empty && !(counts_polls && event.timing.worked));
         });
}

class Rewinder {
 public:
  Rewinder(const Trace& trace, const Rewind& rewind, JobOptions job)
      : trace_(trace), rewind_(rewind), job_(std::move(job)), words_(trace, rewind.witness.has_value()) {
    std::optional<ForceStep> stop;
    if (rewind.stop) stop = stop_before(trace, *rewind.stop);
    rewind.witness ? plan_along_witness(*rewind.witness, stop) : plan_as_recorded(stop);
  }

  RewindResult run() {
    job_.attend = [this](Duration quiet) { return attend(quiet); };
    job_.leaves_terminal = rewind_.debugger.has_value();
    job_.ends_when_interrupted = rewind_.stop.has_value();
    const JobResult result = run_recorded(job_);
    pass_on_notices();
    if (result.end == JobEnd::timed_out) say_beside_job(RewindWords::timed_out(job_.hang_timeout.value_or(Duration{})));
    if (result.end == JobEnd::by_itself && !has_left_ && !runs_free()) judge_ending(result);
    if (has_faults_ && result.end != JobEnd::on_request && !tell_of_idle_faults(job_.folder)) has_left_ = true;
    if (rewind_.stop && !stopped_) say_beside_job(words_.never_stopped(*rewind_.stop));
    const bool ended_with_debugger = result.end == JobEnd::on_request;
    return {ended_with_debugger ? debugger_status_.value_or(result.status) : result.status, has_left_};
  }

 private:
  // Those of the plan are part of what is repeated.
  std::vector<PlannedFault> faults_with(const std::string& plan_text) {
    std::vector<FaultSpec> specs = faults_in_plan(plan_text);
    const std::vector<PlannedFault> repeated = plan_faults(specs);
    for (const PlannedFault& fault : repeated) say_beside_job(words_.repeats(fault.spec));
    specs.insert(specs.end(), rewind_.faults.begin(), rewind_.faults.end());
    std::vector<PlannedFault> faults = plan_faults(specs);
    for (std::size_t number = repeated.size(); number < faults.size(); ++number) faults[number].is_new = 1;
    has_faults_ = !faults.empty();
    return faults;
  }

  void plan_as_recorded(const std::optional<ForceStep>& stop) {
    const ForcePlan plan = plan_recorded_answers(Program(trace_));
    patience_ = plan.patience;
    job_.rerun_plan = compile_rerun_as_recorded(trace_, plan, stop, faults_with(force_plan_text({}, trace_)));
  }

  void plan_along_witness(const std::filesystem::path& file, std::optional<ForceStep> stop) {
    witness_plan_ = read_plan(file).plan;
    const Witness witness = read_witness(trace_, file);
    if (stop) {
      const Program program(trace_, witness.what_if.scale_messages.value_or(1));
      const Setup setup = load_setup(trace_, witness.what_if, DefaultLibrary::portable);
      stop->before = calls_before(WitnessRun(program, setup, witness.choices), stop->event);
    }
    patience_ = patience_for_rerun(trace_);
    job_.rerun_plan = compile_rerun_along(trace_, witness_plan_.text, stop, faults_with(witness_plan_.text));
  }

  // True if the job is to be ended.
  bool attend(Duration quiet) {
    pass_on_notices();
    if (!stopped_ && !has_left_ && waits_in_vain(quiet)) {
      abandon_plan(job_.folder);
      has_left_ = true;
      say_beside_job(words_.gave_up(quiet));
    }
    if (!stopped_ || !starts_debugger()) return false;
    if (quiet == Duration{} && std::chrono::steady_clock::now() - stopped_at_ < settling_time_max) return false;
    debugger_status_ = run_debugger(rewind_.debugger.value_or(""), static_cast<pid_t>(stopped_->pid));
    return true;
  }

  // On another host, that pid would be some other process's here.
  bool starts_debugger() const { return rewind_.debugger && stopped_ && stopped_->host == host_name(); }

  bool runs_free() const { return heard_[index(Topic::fault)]; }

  std::optional<Notice> news_of(Topic topic) {
    std::optional<Notice> notice = heard_[index(topic)] ? std::nullopt : read_notice(job_.folder, topic);
    if (notice) heard_.set(index(topic));
    return notice;
  }

  void pass_on_notices() {
    if (const auto notice = news_of(Topic::other_polls)) say_beside_job(words_.other_polls(*notice));
    if (const auto notice = news_of(Topic::end_of_record)) say_beside_job(words_.end_of_record(*notice));
    // Some process may depart before it learns of the fault, which is told first.
    const std::optional<Notice> departure = news_of(Topic::departure);
    if (const auto notice = news_of(Topic::fault)) say_beside_job(words_.struck(*notice));
    if (departure && !runs_free()) {
      has_left_ = true;
      say_beside_job(words_.departure(*departure));
    }
    if (const auto notice = news_of(Topic::stop)) {
      stopped_ = notice;
      stopped_at_ = std::chrono::steady_clock::now();
      say_beside_job(words_.stopped(rewind_.stop.value_or(EventRef()), *notice));
      if (notice->thread_id != notice->pid) say_beside_job(RewindWords::which_thread(*notice));
      if (!starts_debugger()) say_beside_job(RewindWords::how_to_attach(*notice, notice->host == host_name()));
    }
  }

  // The plan holds some process up, and all have long been waiting for each other.
  bool waits_in_vain(Duration quiet) {
    if (quiet < patience_) next_look_ = patience_;
    const auto steered = time_of_last_steering(job_.folder);
    if (std::exchange(steered_, steered) == steered || quiet < next_look_) return false;
    next_look_ = quiet + quiet / 2;
    try {
      const Trace live = read_recording(job_.folder);
      return std::ranges::all_of(live.processes,
                                 [&](const Process& process) { return waits_in_mpi(live, process, !rewind_.witness); });
    } catch (const InputError&) {
      return false;
    }
  }

  // A process that ends too early makes no call in which it could say so.
  void judge_ending(const JobResult& result) {
    const bool passed_end = heard_[index(Topic::end_of_record)] && result.status == 0;
    const bool ends_early = result.processes == 0 || (rewind_.witness ? misses_witness() : misses_recorded_end());
    has_left_ = passed_end || ends_early;
    if (!ends_early) return;
    say_beside_job(words_.ended_early(result.processes > 0 ? read_recording(job_.folder) : Trace()));
  }

  bool misses_witness() const {
    const std::vector<StepResult> results = read_step_results(job_.folder, witness_plan_.steps);
    return std::ranges::any_of(witness_plan_.decisive_steps,
                               [&](std::size_t step) { return results[step] == StepResult::unreached; });
  }

  // A crash takes the other processes with it, wherever they are.
  bool misses_recorded_end() const {
    const std::vector<StepResult> results = read_step_results(job_.folder, trace_.threads.size());
    std::optional<bool> misses_crash;
    bool misses_any = false;
    for (std::size_t thread = 0; thread < results.size(); ++thread) {
      const bool misses = results[thread] == StepResult::unreached && !trace_.threads[thread].events.empty();
      if (has_crashed(trace_, trace_.threads[thread].process)) misses_crash = misses_crash.value_or(true) && misses;
      misses_any |= misses;
    }
    return misses_crash.value_or(misses_any);
  }

  const Trace& trace_;
  const Rewind& rewind_;
  JobOptions job_;
  RewindWords words_;
  ForcedRunPlan witness_plan_;
  Duration patience_{};

  std::bitset<topic_files.size()> heard_;
  std::optional<Notice> stopped_;
  std::chrono::steady_clock::time_point stopped_at_;
  std::optional<std::filesystem::file_time_type> steered_;
  Duration next_look_{};
  std::optional<int> debugger_status_;
  bool has_left_ = false;
  bool has_faults_ = false;
};

}  // namespace

RewindResult rewind_job(const Trace& trace, const Rewind& rewind, JobOptions job) {
  return Rewinder(trace, rewind, std::move(job)).run();
}

}  // namespace mpirewind
