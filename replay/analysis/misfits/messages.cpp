#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "replay/analysis/hangs/hangs.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/analysis/misfits/misfits.hpp"
#include "traces/census.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

// Whether another thread of its process makes a call that could match in this one's place.
bool has_rival_thread(const Trace& trace, EventRef event, bool any_tag) {
  const Call own = trace.call(event);
  const auto overlap = [any_tag](const Side& one, const Side& other) {
    return one.peer != Rank::none && other.peer != Rank::none &&
           (one.peer == other.peer || one.peer == Rank::any || other.peer == Rank::any) &&
           (one.tag == other.tag || any_tag || other.tag == Tag::any);
  };
  const bool is_collective = semantics(own.function).pattern != Pattern::none;
  const bool shows_envelope = is_collective || own.send.peer != Rank::none || own.receive.peer != Rank::none;
  for (const ThreadId thread : trace[trace[event.thread].process].threads) {
    const Sequence& events = trace[thread].events;
    for (Position position = 0; thread != event.thread && position < events.size(); ++position) {
      const Call& call = events.call(position);
      const Semantics& meaning = semantics(call.function);
      const bool competes = is_collective ? meaning.pattern != Pattern::none
                                          : overlap(own.send, call.send) || overlap(own.receive, call.receive);
      if (!shows_envelope || meaning.action == Action::start || (call.comm == own.comm && competes)) return true;
    }
  }
  return false;
}

// Calls that overlap on two threads reach the library in an order that the trace does not show. If the sizes differ and
// the library found no fault, we have paired them wrongly. Partitioned requests are paired when they are made.
bool may_be_misordered(const Trace& trace, const Violation& violation) {
  if (violation.partitioned) return false;
  const bool any_tag = trace.call(violation.receive).receive.tag == Tag::any;
  return violation.sent != violation.room && !(violation.as_recorded && trace.census.unusual_outcomes) &&
         (has_rival_thread(trace, violation.send, any_tag) || has_rival_thread(trace, violation.receive, any_tag));
}

struct Leftovers {
  std::vector<OperationId> firsts;  // one for each pair of sender and receiver
  std::uint64_t count = 0;
};

Diagnosis diagnose_leftovers(const Machine& machine, const Leftovers& leftovers) {
  const Trace& trace = machine.program().trace();
  Diagnosis diagnosis{machine.program(), Kind::unreceived_message};
  std::vector<EventRef> sends;
  std::set<ProcessId> receivers;
  for (const OperationId id : leftovers.firsts) {
    diagnosis.add_call(sends.emplace_back(machine[id].origin));
    receivers.insert(machine[id].peer);
  }
  for (const ProcessId receiver : receivers) diagnosis.add_call(finalize_of(trace, receiver).value(), true);
  diagnosis.culprits = processes_of(trace, sends);
  diagnosis.cause = Unreceived{leftovers.count, {receivers.begin(), receivers.end()}};
  if (const auto cancel = cancel_in_the_way(machine, machine[leftovers.firsts.front()]))
    diagnosis.remarks.emplace_back(*cancel);
  return diagnosis;
}

}  // namespace

std::optional<Diagnosis> message_misfit(const Machine& machine, const Violation& violation) {
  const Trace& trace = machine.program().trace();
  const bool was_met = violation.as_recorded && violation.fidelity == Fidelity::exact;
  const bool is_loose = violation.kind == Violation::Kind::loose_type;
  // A loose fit in an order that may never occur is not worth an inconclusive verdict.
  if (violation.fidelity == Fidelity::guessed || (is_loose && !was_met)) return std::nullopt;
  const bool is_unsure = may_be_misordered(trace, violation);
  if (is_unsure && violation.as_recorded) return std::nullopt;
  Diagnosis misfit{machine.program(), Kind::type_mismatch, is_loose ? Severity::warning : Severity::error};
  misfit.cause = TypeMismatch{violation.sent_type, violation.expected_type, is_loose};
  if (violation.kind == Violation::Kind::truncation) {
    misfit.kind = Kind::truncation;
    misfit.cause = Truncation{violation.sent, violation.room};
  }
  misfit.add_call(violation.send);
  if (violation.receive != violation.send) misfit.add_call(violation.receive);
  misfit.culprits = processes_of(trace, std::vector{violation.send, violation.receive});
  if (const EventRef cancel = machine.program().outcome(violation.send, 0).cancel; exists(cancel))
    misfit.remarks.emplace_back(CancelInTheWay{cancel, violation.send});
  if (was_met) return misfit;
  misfit.basis = Grounds::allowed_match;
  misfit.grade(is_unsure ? Fidelity::changed : violation.fidelity);
  return misfit;
}

std::optional<Diagnosis> crossed_message(const Machine& machine) {
  const std::optional<Crossing>& crossing = machine.anomalies().crossing();
  if (!crossing || machine.fidelity() == Fidelity::guessed) return std::nullopt;
  Diagnosis crossed{
      .program = machine.program(), .kind = Kind::crossed_message, .cause = CrossedMessage{crossing->is_early}};
  for (const EventRef event : {crossing->send, crossing->probe}) crossed.add_call(event);
  crossed.add_call(crossing->exit).relation = InvolvedCall::Relation::also_polled;
  crossed.culprits = processes_of(crossed.trace(), std::vector{crossing->send, crossing->probe});
  crossed.make_possible(Grounds::same_calls);
  return crossed;
}

std::vector<Diagnosis> unreceived_messages(const Machine& machine) {
  const Trace& trace = machine.program().trace();
  if (!machine.anomalies().mismatches().empty() || has_unmodelled_calls(trace) ||
      machine.anomalies().first_blind_call() || machine.fidelity() == Fidelity::guessed)
    return {};
  std::map<std::uint64_t, Leftovers> by_site;
  for (std::size_t number = 0; number < trace.processes.size(); ++number) {
    const std::vector<MatchQueue::Entry> waiting = machine.matching().unexpected_at(as<ProcessId>(number)).entries();
    const auto finalize = waiting.empty() ? std::nullopt : finalize_of(trace, as<ProcessId>(number));
    if (!finalize || !has_entered(machine, *finalize) || machine.matching().has_unsure_cancel(as<ProcessId>(number)))
      continue;
    std::set<std::pair<std::uint64_t, ProcessId>> listed;
    for (const MatchQueue::Entry& entry : waiting) {
      const Operation& message = machine[entry.operation];
      if (message.internal || (!message.complete && message.waiter != ThreadId::none)) continue;
      const std::uint64_t site = site_key(machine.program().call(message.origin));
      ++by_site[site].count;
      if (listed.emplace(site, message.owner).second) by_site[site].firsts.push_back(entry.operation);
    }
  }
  std::vector<Diagnosis> diagnoses;
  diagnoses.reserve(by_site.size());
  for (const auto& [site, leftovers] : by_site) diagnoses.push_back(diagnose_leftovers(machine, leftovers));
  return diagnoses;
}

}  // namespace mpirewind
