#include "replay/faults/injections.hpp"

#include <algorithm>
#include <csignal>
#include <vector>

#include "models/faults/spec.hpp"
#include "replay/analysis/analyses.hpp"
#include "traces/first_calls.hpp"
#include "traces/last_calls.hpp"
#include "traces/log/records.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t strikes_named_max = 4;

FaultSpec spec_of(const Injection& injection) { return parse_fault(injection.fault, "the trace's injected fault"); }

bool lasts_for_good(const FaultSpec& spec) { return spec.kind == FaultKind::pause && !spec.get("for"); }

// A program, an assertion or a language's runtime calls abort() to give up. libc itself does so over a damaged heap.
bool gave_up_by_signal(const Trace& trace, const Ending& ending) {
  const Stack& stack = trace.sites[ending.fault];
  const auto abort = std::ranges::find_if(stack, [](const Frame& frame) { return frame.function.ends_with("abort"); });
  if (ending.code != SIGABRT || abort == stack.end() || abort + 1 == stack.end()) return false;
  return !is_libc(abort[1].module) ||
         std::ranges::any_of(stack, [](const Frame& frame) { return frame.function.ends_with("assert_fail"); });
}

class InjectionJudge {
 public:
  explicit InjectionJudge(Assessment& assessment) : assessment_(assessment), trace_(assessment.program.trace()) {
    for (const Injection& injection : trace_.injections) {
      const FaultSpec spec = spec_of(injection);
      for (const ProcessId process : injection.struck)
        hits_.push_back({&injection, spec.kind, process, lasts_for_good(spec), failed_call(spec, process)});
    }
  }

  void judge() {
    std::erase_if(assessment_.diagnoses, [this](const Diagnosis& one) { return is_side_effect(one); });
    for (Diagnosis& one : assessment_.diagnoses) {
      if (one.blame != Blame::fault && !excuse_abort(one) && !blame_pause(one) && !excuse_leak(one)) name_strikes(one);
    }
    excuse_statuses();
  }

 private:
  struct Hit {
    const Injection* injection = nullptr;
    FaultKind kind{};
    ProcessId process = ProcessId::none;
    bool lasts = false;
    EventRef failed;

    // The others change only the timing, which MPI leaves open anyway.
    bool breaks() const { return lasts || kind == FaultKind::crash || fails_call(kind); }
  };

  // The calls that were made to fail go to the faults in turn.
  EventRef failed_call(const FaultSpec& spec, ProcessId process) const {
    if (!fails_call(spec.kind)) return {};
    const std::optional<Function> named = find_function(spec.get("in").value_or(""));
    const std::vector<EventRef> calls = calls_where(trace_, process, [&](const Call& call) {
      return was_made_to_fail(call) && is_set_off_by(spec.kind, named, call.function);
    });
    const auto is_free = [this](EventRef call) { return std::ranges::count(hits_, call, &Hit::failed) == 0; };
    const auto found = std::ranges::find_if(calls, is_free);
    return found != calls.end() ? *found : calls.empty() ? EventRef() : calls.front();
  }

  const Hit* find_hit(const auto& fits) const {
    const auto found = std::ranges::find_if(hits_, fits);
    return found == hits_.end() ? nullptr : &*found;
  }
  static bool is_culprit(const Diagnosis& one, const Hit& hit) {
    return std::ranges::count(one.culprits, hit.process) > 0;
  }
  const Hit* killer_of(const Diagnosis& one) const {
    return find_hit([&](const Hit& hit) { return hit.kind == FaultKind::crash && is_culprit(one, hit); });
  }
  const Hit* pause_of(const Diagnosis& one) const {
    return find_hit([&](const Hit& hit) { return hit.lasts && is_culprit(one, hit); });
  }

  // A library may die over a peer that is gone, and any call may wait for one that stands still.
  bool is_side_effect(const Diagnosis& one) const {
    if (cause_as<StuckCalls>(one) != nullptr) return find_hit([](const Hit& hit) { return hit.lasts; }) != nullptr;
    const Crash* crash = cause_as<Crash>(one);
    if (crash == nullptr || crash->death == Death::abort_call || killer_of(one) != nullptr) return false;
    return one.calls.front().relation == InvolvedCall::Relation::at && exists(one.calls.front().event) &&
           find_hit([](const Hit& hit) { return hit.kind == FaultKind::crash; }) != nullptr;
  }

  bool is_on_purpose(const Diagnosis& one, Death death) const {
    const InvolvedCall& last = one.calls.front();
    const Ending& ending = trace_[last.process].ending;
    switch (death) {
      case Death::abort_call: return true;
      case Death::rejection: return was_made_to_fail(trace_.call(last.event));
      case Death::exit_outside: return ending.code != 0;
      case Death::signal:
        return (!exists(last.event) || trace_.call(last.event).outcome != Outcome::unfinished) &&
               gave_up_by_signal(trace_, ending);
      default: return false;
    }
  }

  bool excuse_abort(Diagnosis& one) {
    const Crash* crash = cause_as<Crash>(one);
    if (crash == nullptr) return false;
    const Hit* cause = killer_of(one);
    if (cause == nullptr && is_on_purpose(one, crash->death)) {
      cause = find_hit([&](const Hit& hit) { return hit.breaks() && is_culprit(one, hit); });
      if (cause == nullptr) cause = find_hit([](const Hit& hit) { return hit.breaks(); });
    }
    // Only the launcher ends the others after a plain exit, and it need not.
    if (cause == nullptr || (crash->death == Death::exit_outside && !trace_.launcher_status)) return false;
    // MPICH 5 returns from MPI_Abort, and until its launcher acts the process makes calls that are not recorded.
    if (crash->death == Death::abort_call)
      std::erase_if(assessment_.doubts, [](const Doubt& doubt) { return doubt.why == Doubt::Why::unmatched_call; });
    one.cause = CleanAbort{cause->kind, crash->death};
    hand_to(one, *cause, Severity::warning);
    if (!trace_.launcher_status && std::ranges::count(assessment_.doubts, Doubt::Why::abort_not_seen, &Doubt::why) == 0)
      assessment_.doubt(Doubt::Why::abort_not_seen);
    return true;
  }

  bool blame_pause(Diagnosis& one) const {
    const Hit* pause = cause_as<IdleOutsideMpi>(one) != nullptr ? pause_of(one) : nullptr;
    const std::optional<EventRef> call = pause != nullptr ? fatal_call(trace_, pause->process) : std::nullopt;
    if (!call) return false;
    for (InvolvedCall& involved : one.calls) {
      if (involved.victim || !is_paused_for_good(trace_, involved.process)) continue;
      involved.event = fatal_call(trace_, involved.process).value_or(involved.event);
      involved.relation = InvolvedCall::Relation::at;
    }
    one.cause = ProcessStruck{FaultKind::pause, *call, true, trace_[*call].timing.start};
    one.remarks.clear();
    hand_to(one, *pause, one.severity);
    return true;
  }

  // The program did ask for the release.
  bool excuse_leak(Diagnosis& one) const {
    const LeakedObjects* leak = cause_as<LeakedObjects>(one);
    if (leak == nullptr || leak->growth) return false;
    const Object made = semantics(trace_.call(one.calls.front().event).function).makes;
    const auto refused_release = [&](const Hit& hit) {
      if (!exists(hit.failed)) return false;
      const Semantics& failed = semantics(trace_.call(hit.failed).function);
      return leak->holding == Holding::request ? failed.action == Action::complete || failed.frees == Object::request
                                               : failed.frees == made && made != Object::none;
    };
    const auto was_refused = [&](ProcessId process) {
      return find_hit([&](const Hit& hit) { return hit.process == process && refused_release(hit); }) != nullptr;
    };
    if (one.culprits.empty() || !std::ranges::all_of(one.culprits, was_refused)) return false;
    const Hit& hit = *find_hit(refused_release);
    hand_to(one, hit, Severity::warning);
    one.remarks.emplace_back(remark_on(hit));
    return true;
  }

  static void hand_to(Diagnosis& one, const Hit& hit, Severity severity) {
    one.blame = Blame::fault;
    one.fault = hit.injection->fault;
    one.severity = severity;
  }

  AfterFault remark_on(const Hit& hit) const {
    return {hit.injection->fault, trace_.name_of(hit.process), exists(hit.failed) ? place_key(trace_, hit.failed) : ""};
  }

  void name_strikes(Diagnosis& one) const {
    const Injection* named = nullptr;
    std::size_t count = 0;
    for (const Hit& hit : hits_) {
      if (std::exchange(named, hit.injection) != hit.injection && count++ < strikes_named_max)
        one.remarks.emplace_back(remark_on(hit));
    }
  }

  // A program may also report the error by its status, upon which a launcher ends the ranks that are still leaving.
  void excuse_statuses() {
    using enum Doubt::Why;
    bool reports = false;
    for (std::size_t number = 0; number < trace_.processes.size(); ++number) {
      const Ending& ending = trace_.processes[number].ending;
      if (!finalize_of(trace_, as<ProcessId>(number))) return;
      reports |= ending.fate == Fate::exited && ending.code != 0;
    }
    if (!reports || !trace_.launcher_status || find_hit([](const Hit& hit) { return hit.breaks(); }) == nullptr) return;
    std::erase_if(assessment_.doubts,
                  [](const Doubt& doubt) { return doubt.why >= still_progressing && doubt.why <= launcher_status; });
    std::erase_if(assessment_.notes, [](const Note& note) { return is_one_of<LastSeen>(note); });
  }

  Assessment& assessment_;
  const Trace& trace_;
  std::vector<Hit> hits_;
};

}  // namespace

bool was_struck(const Trace& trace) {
  return std::ranges::any_of(trace.injections, [](const Injection& one) { return !one.struck.empty(); });
}

bool is_paused_for_good(const Trace& trace, ProcessId process) {
  return std::ranges::any_of(trace.injections, [&](const Injection& one) {
    return std::ranges::binary_search(one.struck, process) && lasts_for_good(spec_of(one));
  });
}

void account_for_injections(Assessment& assessment) {
  if (was_struck(assessment.program.trace())) InjectionJudge(assessment).judge();
}

void blame_injections(AnalysisInput& /*input*/, Assessment& assessment) { account_for_injections(assessment); }

}  // namespace mpirewind
