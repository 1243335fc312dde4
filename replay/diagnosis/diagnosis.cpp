#include "replay/diagnosis/diagnosis.hpp"

#include <algorithm>

#include "traces/place.hpp"

namespace mpirewind {

InvolvedCall& Diagnosis::add_call(EventRef event, bool victim) {
  return calls.emplace_back(InvolvedCall{program.process_of(event.thread), event, victim});
}

void Diagnosis::add_culprit(EventRef event) {
  const ProcessId process = add_call(event).process;
  if (culprits.empty() || culprits.back() != process) culprits.push_back(process);
}

void Diagnosis::grade(Fidelity fidelity) {
  evidence = Evidence::predicted;
  if (fidelity != Fidelity::exact) make_possible(Grounds::same_calls);
}

void Diagnosis::make_possible(Basis why) {
  evidence = Evidence::possible;
  severity = Severity::warning;
  basis = std::move(why);
}

std::vector<ProcessId> processes_of(const Trace& trace, const std::vector<ThreadId>& threads) {
  std::set<ProcessId> processes;
  for (const ThreadId thread : threads) processes.insert(processes.end(), trace[thread].process);
  return {processes.begin(), processes.end()};
}

std::vector<ProcessId> processes_of(const Trace& trace, const std::vector<EventRef>& events) {
  std::vector<ThreadId> threads(events.size());
  std::ranges::transform(events, threads.begin(), &EventRef::thread);
  return processes_of(trace, threads);
}

CommunicatorName name_in(const Machine& machine, ProcessId process, CommId comm) {
  return {machine.state().comms.maker_for(process, comm),
          machine.comm_of(machine[comm].members.front(), Handle::self) == comm};
}

std::set<std::string> places_at_fault(const Diagnosis& diagnosis) {
  std::set<std::string> places;
  std::set<std::uint64_t> sites;
  for (const InvolvedCall& call : diagnosis.calls) {
    if (call.victim) continue;
    if (!exists(call.event)) {
      places.insert(place_key("", {}));
    } else if (sites.insert(site_key(diagnosis.program.call(call.event))).second) {
      places.insert(place_key(diagnosis.trace(), call.event));
    }
  }
  return places;
}

std::string cause_key(const Diagnosis& diagnosis) { return cause_key(diagnosis.kind, places_at_fault(diagnosis)); }

bool share_cause(const Diagnosis& one, const Diagnosis& other) {
  if (one.kind != other.kind) return false;
  const std::set<std::string> ours = places_at_fault(one);
  const std::set<std::string> theirs = places_at_fault(other);
  return std::ranges::includes(ours, theirs) || std::ranges::includes(theirs, ours);
}

bool is_stronger(const Diagnosis& one, const Diagnosis& other) {
  return std::pair(strength_of(one.evidence), one.severity) > std::pair(strength_of(other.evidence), other.severity);
}

}  // namespace mpirewind
