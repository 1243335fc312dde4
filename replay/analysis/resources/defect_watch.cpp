#include "replay/analysis/resources/defect_watch.hpp"

#include <algorithm>

namespace mpirewind {

DefectWatch::DefectWatch(const Trace& trace, std::span<const Library> libraries, const Placement& placement) {
  const auto is_called = [&](Function function) { return trace.census.functions[index(function)]; };
  for (const Library& library : libraries) {
    for (const KnownDefect& defect : library.defects) {
      const Trigger& trigger = defect.trigger;
      if (!trigger.exhausts && placement.node_count() >= trigger.nodes_from && trigger.allowed_by(trace) &&
          std::ranges::any_of(trigger.calls, is_called))
        defects_.push_back({&library, &defect});
    }
  }
}

std::vector<Encounter> DefectWatch::encounters_of(const KnownDefect* defect) const {
  std::vector<Encounter> met = encounters_;
  std::erase_if(met, [&](const Encounter& one) { return one.defect != defect; });
  return met;
}

void DefectWatch::entered(const Machine& machine, EventRef event, const Call& call) {
  for (std::size_t number = 0; number < defects_.size(); ++number) {
    const Trigger& trigger = defects_[number].defect->trigger;
    if (call.outcome == Outcome::empty || !trigger.names(call.function)) continue;
    const ProcessId process = machine.program().process_of(event.thread);
    const CommId comm = machine.comm_of(process, call.comm);
    const auto ranks = static_cast<std::uint32_t>(comm == CommId::none ? 0 : machine[comm].members.size());
    const Encounter met{defects_[number].library, defects_[number].defect, event, ranks};
    if (meets_trigger(machine.program(), met, call) && calls_[{number, process}]++ == trigger.after)
      encounters_.push_back(met);
  }
}

bool meets_trigger(const Program& program, const Encounter& suspected, const Call& call) {
  const Trigger& trigger = suspected.defect->trigger;
  if (!trigger.names(call.function) || (trigger.shifted_type && shift_of_type(program.trace(), call) == 0))
    return false;
  if (!trigger.algorithm) return true;
  if (suspected.ranks < 2 || semantics(call.function).pattern == Pattern::none) return false;
  return suspected.library->collectives.choose(shape_of(program.trace(), call, suspected.ranks, program.scale())) ==
         *trigger.algorithm;
}

std::int64_t shift_of_type(const Trace& trace, const Call& call) {
  const Datatype& type = trace.types[call.receive.type];
  return type.true_lower_bound - type.lower_bound;
}

}  // namespace mpirewind
