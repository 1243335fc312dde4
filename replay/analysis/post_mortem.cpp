#include "replay/analysis/post_mortem.hpp"

#include "replay/analysis/explain.hpp"
#include "replay/analysis/hangs/misfits.hpp"
#include "replay/analysis/unseen_matches.hpp"
#include "replay/witnesses/thresholds.hpp"
#include "traces/census.hpp"

namespace mpirewind {

PostMortem::PostMortem(const Program& program, const Setup& setup, Observer* observer)
    : setup_(setup),
      strategy_(unseen_matches(program, setup)),
      outcome_(run({program, strategy_, {}, observer != nullptr ? std::vector{observer} : std::vector<Observer*>()})) {}

void PostMortem::explain(Report& report) const {
  explain_recorded(machine_, report);
  for (Finding& finding : report.findings) {
    if (finding.kind == Kind::deadlock) add_thresholds(machine_, setup_, finding);
  }
}

bool PostMortem::has_blind_calls() const {
  return machine_.first_blind_call() || calls_any(machine_.program().trace(), [](const Semantics& meaning) {
           return meaning.action == Action::unmodelled;
         });
}

bool PostMortem::is_understood() const {
  const bool has_gaps = !machine_.program().trace().gaps.empty();
  return machine_.first_unmatched_call() ? has_blind_calls() && !has_gaps : !has_holes(machine_);
}

bool PostMortem::has_unseen_traffic() const {
  if (!has_blind_calls()) return false;
  bool unexplained = machine_.first_unmatched_call().has_value();
  for (std::size_t process = 0; !unexplained && process < machine_.program().trace().processes.size(); ++process)
    unexplained = !machine_.unexpected_at(as<ProcessId>(process)).empty();
  for (const CollectiveId collective : machine_.open_collectives()) unexplained |= !machine_[collective].full();
  return unexplained;
}

}  // namespace mpirewind
