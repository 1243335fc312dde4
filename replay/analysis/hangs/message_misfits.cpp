#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "replay/analysis/hangs/misfits.hpp"
#include "replay/analysis/hangs/near_miss.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

void word_truncation(Finding& finding, const Trace& trace, const Violation& violation) {
  finding.kind = Kind::truncation;
  finding.summary =
      fmt::format("{} sends {} to a receive of {} that has room for {}", who(trace, violation.send),
                  format_bytes(violation.sent), who(trace, violation.receive), format_bytes(violation.room));
  finding.basis = "a message must fit its receive buffer";
  finding.advice.emplace_back(
      trace[violation.receive].call.receive.peer == Rank::any
          ? "receive from the one sender that the size belongs to, as MPI_SOURCE of the earlier status names it"
          : "make the buffer large enough, or ask for the size first with MPI_Probe");
}

void word_type_mismatch(Finding& finding, const Trace& trace, const Violation& violation) {
  const SignatureComparison found =
      compare_signatures(trace.types[violation.sent_type], trace.types[violation.expected_type], Bytes::unlimited());
  finding.kind = Kind::type_mismatch;
  finding.summary = fmt::format("{} passes {} where {} passes {}", who(trace, violation.send), found.sent,
                                who(trace, violation.receive), found.expected);
  finding.basis = "MPI does not convert between types, so the data is misread";
  if (found.offset > Bytes{})
    finding.notes.push_back("the signatures agree for the first " + format_bytes(found.offset));
  finding.advice.emplace_back("use the same basic types on both sides");
  if (violation.kind == Violation::Kind::wrong_type) return;
  finding.severity = Severity::warning;
  finding.basis =
      "the standard wants the same type on both sides, though the bytes mean the same on one kind of machine";
}

// Whether another thread of its process makes a call that could match in this one's place.
bool has_rival_thread(const Trace& trace, EventRef event, bool any_tag) {
  const Call own = trace[event].call;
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
// the library found no fault, we have paired them wrongly.
bool may_be_misordered(const Trace& trace, const Violation& violation) {
  const bool any_tag = trace[violation.receive].call.receive.tag == Tag::any;
  return violation.sent != violation.room && !(violation.as_recorded && trace.census.unusual_outcomes) &&
         (has_rival_thread(trace, violation.send, any_tag) || has_rival_thread(trace, violation.receive, any_tag));
}

struct Leftovers {
  std::vector<OperationId> firsts;  // one for each pair of sender and receiver
  std::uint64_t count = 0;
};

Finding describe_leftovers(const Machine& machine, const Leftovers& leftovers) {
  const Trace& trace = machine.program().trace();
  std::vector<ThreadId> senders;
  std::vector<ThreadId> receivers;
  Finding finding{.kind = Kind::unreceived_message,
                  .basis = "a program must receive every message before MPI_Finalize"};
  for (const OperationId id : leftovers.firsts) {
    senders.push_back(machine[id].origin.thread);
    receivers.push_back(trace[machine[id].peer].threads.front());
    finding.sites.push_back(site_at(trace, machine[id].origin));
  }
  for (const ProcessId receiver : processes_of(trace, receivers)) {
    finding.sites.push_back(site_at(trace, *finalize_of(trace, receiver)));
    finding.sites.back().victim = true;
  }
  finding.culprits = names_of(trace, processes_of(trace, senders));
  finding.summary = fmt::format("{} from {} to {} {} never received", format_count(leftovers.count, "message"),
                                who(trace, senders), who(trace, receivers), leftovers.count == 1 ? "is" : "are");
  finding.notes.emplace_back("a send that is too large to be buffered would hang here");
  finding.advice.emplace_back("make the numbers of sends and receives agree, with their tags and communicators");
  note_cancel(finding, machine, machine[leftovers.firsts.front()]);
  return finding;
}

}  // namespace

std::optional<Finding> describe_violation(const Machine& machine, const Violation& violation) {
  const Trace& trace = machine.program().trace();
  if (violation.fidelity == Fidelity::guessed || may_be_misordered(trace, violation)) return std::nullopt;
  Finding finding{.sites = {site_at(trace, violation.send)}};
  if (violation.receive != violation.send) finding.sites.push_back(site_at(trace, violation.receive));
  (violation.kind == Violation::Kind::truncation ? word_truncation : word_type_mismatch)(finding, trace, violation);
  note_failed_cancel(finding, machine.program(), violation.send, 0);
  finding.culprits = names_of(trace, processes_of(trace, {violation.send.thread, violation.receive.thread}));
  show_scaled_sizes(machine.program(), finding);
  if (violation.as_recorded && violation.fidelity == Fidelity::exact) return finding;
  // A loose fit in an order that may never occur is not worth an inconclusive verdict.
  if (finding.severity == Severity::warning) return std::nullopt;
  finding.basis = unseen_change_basis;
  grade(finding, evidence_for(violation.fidelity));
  return finding;
}

std::vector<Finding> describe_unreceived(const Machine& machine) {
  const Trace& trace = machine.program().trace();
  std::map<std::uint64_t, Leftovers> by_site;
  for (std::size_t number = 0; number < trace.processes.size(); ++number) {
    const std::vector<MatchQueue::Entry> waiting = machine.unexpected_at(as<ProcessId>(number));
    const auto finalize = waiting.empty() ? std::nullopt : finalize_of(trace, as<ProcessId>(number));
    if (!finalize || !has_entered(machine, *finalize) || machine.has_unsure_cancel(as<ProcessId>(number))) continue;
    std::set<std::pair<std::uint64_t, ProcessId>> listed;
    for (const MatchQueue::Entry& entry : waiting) {
      const Operation& message = machine[entry.operation];
      if (message.internal || (!message.complete && message.waiter != ThreadId::none)) continue;
      const std::uint64_t site = site_key(machine.program().call(message.origin));
      ++by_site[site].count;
      if (listed.emplace(site, message.owner).second) by_site[site].firsts.push_back(entry.operation);
    }
  }
  std::vector<Finding> findings;
  findings.reserve(by_site.size());
  for (const auto& [site, leftovers] : by_site) findings.push_back(describe_leftovers(machine, leftovers));
  return findings;
}

}  // namespace mpirewind
