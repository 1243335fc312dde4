#include "sim/mpi/anomalies.hpp"

namespace mpirewind::mpi {

void Anomalies::note(Violation violation) {
  const auto is_same = [&](const Violation& known) {
    return known.kind == violation.kind && known.sites == violation.sites;
  };
  if (std::ranges::any_of(violations_, is_same)) return;
  violation.fidelity = fidelity_;
  violation.as_recorded = matches_as_recorded_;
  violations_.push_back(violation);
}

void Anomalies::note(const DifferingArgument& argument, const Program& program) {
  const auto is_same = [&](const DifferingArgument& known) {
    return std::ranges::any_of(known.collective.participants, [&](const Participant& participant) {
      return site_key(program.call(participant.event)) == site_key(argument.collective.first);
    });
  };
  if (fidelity_ == Fidelity::exact && std::ranges::none_of(differing_arguments_, is_same))
    differing_arguments_.push_back(argument);
}

TypeFit Anomalies::check_types(Violation candidate, Bytes length, const Trace& trace) {
  if (candidate.sent_type == candidate.expected_type || length == Bytes{}) return TypeFit::exact;
  const auto compare = [&](Bytes prefix) {
    return compare_signatures(trace.types[candidate.sent_type], trace.types[candidate.expected_type], prefix);
  };
  const auto [entry, added] = comparisons_->try_emplace({candidate.sent_type, candidate.expected_type});
  if (added) entry->second = compare(Bytes::unlimited());
  const SignatureComparison& whole = entry->second;
  const TypeFit fit = whole.fit == TypeFit::exact || whole.offset < length ? whole.fit : compare(length).fit;
  candidate.kind = fit == TypeFit::wrong ? Violation::Kind::wrong_type : Violation::Kind::loose_type;
  if (fit != TypeFit::exact) note(candidate);
  return fit;
}

}  // namespace mpirewind::mpi
