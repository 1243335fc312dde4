#include "replay/post_mortem.hpp"

#include "replay/explain.hpp"
#include "replay/explain/misfits.hpp"
#include "replay/failures/thresholds.hpp"
#include "replay/unseen_matches.hpp"
#include "traces/census.hpp"

namespace mpirewind {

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

}  // namespace mpirewind
