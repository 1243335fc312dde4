#include "replay/post_mortem.hpp"

#include <algorithm>

#include "replay/explain.hpp"
#include "replay/explain/misfits.hpp"
#include "replay/explain/standings.hpp"
#include "replay/failures/thresholds.hpp"
#include "replay/unseen_matches.hpp"
#include "traces/census.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;

// A loop of polls may have a timeout of its own, and after a mismatch the machine cannot say what the library does.
constexpr Duration doubtful_quiet_min = 10s;
// A thread that sleeps, and has yet to send, is not in the trace.
constexpr Duration threaded_quiet_min = 60s;
constexpr std::int64_t thread_multiple = 3;

bool allows_threads(const Trace& trace, ProcessId process) {
  const Sequence& events = trace[trace[process].threads.front()].events;
  return !events.empty() && semantics(events.call(0).function).action == Action::init &&
         events.call(0).value == thread_multiple;
}

}  // namespace

PostMortem::PostMortem(const Program& program, const Setup& setup)
    : setup_(setup),
      driver_(portable_, setup.placement, Steering(Steering::Mode::recorded, unseen_matches(program, setup))),
      machine_(program, driver_) {
  driver_.run(machine_);
}

void PostMortem::explain(Report& report) const {
  explain_recorded(machine_, report);
  for (Finding& finding : report.findings) {
    if (finding.kind == Kind::deadlock) add_thresholds(machine_, setup_, finding);
  }
}

bool PostMortem::is_understood() const {
  const Trace& trace = machine_.program().trace();
  return !has_holes(machine_) && describe_collective_mismatches(machine_).empty() && !machine_.first_unmatched_call() &&
         !machine_.first_blind_call() &&
         !calls_any(trace, [](const Semantics& meaning) { return meaning.action == Action::unmodelled; });
}

bool PostMortem::is_hopeless(std::optional<Duration> patience) const {
  const Trace& trace = machine_.program().trace();
  if (!trace.gaps.empty()) return false;
  const std::vector<Standing> standings = recorded_standings(machine_);
  const bool mismatched = !machine_.quarrels().empty();
  bool somebody_waits = false;
  for (std::size_t thread = 0; thread < standings.size(); ++thread) {
    const Plight plight = standings[thread].plight;
    if (plight == Plight::gone || plight == Plight::spent || plight == Plight::crashed) continue;
    const Sequence& events = trace.threads[thread].events;
    const Ending& ending = trace[trace.threads[thread].process].ending;
    if (events.empty() || ending.working) return false;
    const Call last = events.call(events.size() - 1);
    const bool stuck = plight == Plight::waiting || (mismatched && last.outcome == Outcome::unfinished);
    const bool threaded = allows_threads(trace, trace.threads[thread].process);
    const bool doubtful = threaded || mismatched || semantics(last.function).form == Form::poll;
    if (!stuck || (doubtful && ending.quiet < patience.value_or(threaded ? threaded_quiet_min : doubtful_quiet_min)))
      return false;
    somebody_waits = true;
  }
  return somebody_waits && (mismatched || !find_knots(machine_, standings).empty());
}

}  // namespace mpirewind
