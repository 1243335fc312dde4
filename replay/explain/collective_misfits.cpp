#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "replay/explain/misfits.hpp"
#include "replay/explain/phrases.hpp"
#include "replay/explain/standings.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

// Members that agree with each other.
struct Camp {
  std::string claim;  // such as "root 2"
  std::vector<ThreadId> threads;
  std::vector<EventRef> events;
};

std::string claim_of(const Machine& machine, const Communicator& comm, Disagreement about, const Contribution& one) {
  if (about == Disagreement::operation) return std::string(name_of(one.call.function));
  if (about == Disagreement::reduction) return describe(one.call.reduction);
  if (about == Disagreement::size) return format_bytes(machine.program().size(block_of(one.call)));
  const auto root = root_of(comm, one);
  return root ? "root " + describe(comm.rank_of(*root)) : "no root";
}

// Largest first.
std::vector<Camp> camps_of(const Machine& machine, const Meeting& meeting, Disagreement about) {
  std::vector<Camp> camps;
  std::map<std::string, std::size_t> places;
  for (std::uint32_t member = 0; member < meeting.seats.size(); ++member) {
    const EventRef event = meeting.seats[member].event;
    if (!meeting.seats[member].entered()) continue;
    const std::string claim = claim_of(machine, machine[meeting.comm], about, {member, machine.program().call(event)});
    const auto [entry, added] = places.try_emplace(claim, camps.size());
    if (added) camps.push_back({claim});
    camps[entry->second].threads.push_back(event.thread);
    camps[entry->second].events.push_back(event);
  }
  std::stable_sort(camps.begin(), camps.end(),
                   [](const Camp& left, const Camp& right) { return left.events.size() > right.events.size(); });
  return camps;
}

void add_sites(Finding& finding, const Trace& trace, const std::vector<EventRef>& events, bool victims) {
  for (const EventRef event : events) {
    finding.sites.push_back(site_at(trace, event));
    finding.sites.back().victim = victims;
  }
}

std::string place_in_order(const Machine& machine, const Meeting& meeting) {
  return fmt::format("this is collective call {} on {}", format_count(meeting.ordinal + 1),
                     describe_comm(machine, meeting.comm));
}

// The minority is at fault, and with no majority all are.
void word_camps(Finding& finding, const Trace& trace, const std::vector<Camp>& camps, const Quarrel& quarrel,
                std::string_view function) {
  const bool has_majority = camps[0].events.size() > camps[1].events.size();
  std::vector<ThreadId> culprits;
  for (std::size_t camp = has_majority ? 1 : 0; camp < camps.size(); ++camp) {
    culprits.insert(culprits.end(), camps[camp].threads.begin(), camps[camp].threads.end());
    add_sites(finding, trace, camps[camp].events, false);
  }
  if (has_majority) add_sites(finding, trace, camps[0].events, true);
  finding.culprits = names_of(trace, processes_of(trace, culprits));
  const Camp& odd = camps[has_majority ? 1 : 0];
  const Camp& usual = camps[has_majority ? 0 : 1];
  const auto act = [&](const Camp& camp) {
    const bool one = camp.threads.size() == 1;
    const char* verb = quarrel.about == Disagreement::operation ? (one ? "calls" : "call") : (one ? "passes" : "pass");
    return fmt::format("{} {} {}", who(trace, camp.threads), verb, camp.claim);
  };
  finding.summary = act(odd) + " where " + act(usual);
  if (quarrel.about != Disagreement::operation) finding.summary.insert(0, fmt::format("in {}, ", function));
}

void word_block(Finding& finding, const Machine& machine, const Meeting& meeting, const Quarrel& quarrel) {
  const Trace& trace = machine.program().trace();
  const EventRef sender = meeting.seats[quarrel.member].event;
  EventRef receiver = meeting.seats[quarrel.other].event;
  Bytes expected = quarrel.expected;
  if (expected == quarrel.sent) {
    // The blocks that they send agree, so one of the two expects something else than it sends.
    if (machine.program().size(trace[sender].call.receive) != quarrel.sent &&
        trace[sender].call.receive.type != TypeId::none)
      receiver = sender;
    expected = machine.program().size(trace[receiver].call.receive);
  }
  add_sites(finding, trace, sender == receiver ? std::vector{sender} : std::vector{sender, receiver}, false);
  finding.culprits = names_of(trace, processes_of(trace, {sender.thread, receiver.thread}));
  finding.summary =
      fmt::format("in {}, {} sends {} where {} expects {}", name_of(meeting.first.function), who(trace, sender),
                  format_bytes(quarrel.sent), who(trace, receiver), format_bytes(expected));
}

Finding describe_quarrel(const Machine& machine, const Quarrel& quarrel) {
  const Meeting& meeting = machine[quarrel.meeting];
  Finding finding{.kind = Kind::collective_mismatch,
                  .basis =
                      "all members must make the same collective calls in the same order; a run may finish all the "
                      "same, with wrong data",
                  .notes = {place_in_order(machine, meeting)}};
  // Members that came after the first two may differ in something more basic.
  std::vector<Camp> camps = camps_of(machine, meeting, Disagreement::operation);
  Quarrel basic = quarrel;
  if (camps.size() > 1) basic.about = Disagreement::operation;
  if (basic.about != Disagreement::size || is_uniform(machine[meeting.comm], meeting.first))
    camps = camps_of(machine, meeting, basic.about);
  if (camps.size() > 1) {
    word_camps(finding, machine.program().trace(), camps, basic, name_of(meeting.first.function));
  } else {
    word_block(finding, machine, meeting, quarrel);
  }
  finding.advice.emplace_back(basic.about == Disagreement::operation
                                  ? "look for a branch or an early return that only some ranks take"
                                  : "give this argument a value on which all members agree");
  return finding;
}

// Some members went through a collective that the others finished without.
std::optional<Finding> describe_absence(const Machine& machine, const Meeting& meeting) {
  const Trace& trace = machine.program().trace();
  if (meeting.full() || meeting.broken || semantics(meeting.first.function).action == Action::finalize)
    return std::nullopt;
  Camp present;
  Camp absent;
  for (std::size_t member = 0; member < meeting.seats.size(); ++member) {
    const Seat& seat = meeting.seats[member];
    if (seat.entered()) {
      const bool waits = seat.operation != OperationId::none && !machine[seat.operation].complete &&
                         machine[seat.operation].waiter != ThreadId::none;
      if (waits) return std::nullopt;  // then it is a deadlock
      present.threads.push_back(seat.event.thread);
      present.events.push_back(seat.event);
    } else if (const auto end = finalize_of(trace, machine[meeting.comm].members[member]);
               end && latest_call(machine, end->thread) == end) {
      absent.threads.push_back(end->thread);
      absent.events.push_back(*end);
    }
  }
  if (absent.events.empty()) return std::nullopt;
  Finding finding{
      .kind = Kind::collective_mismatch,
      .summary = fmt::format("{} called {}, and {} reached MPI_Finalize without it", who(trace, present.threads),
                             name_of(meeting.first.function), who(trace, absent.threads)),
      .basis = "every member must make each collective call; this one returned only because it did not wait",
      .notes = {place_in_order(machine, meeting)},
      .advice = {"look for a branch or an early return that only some ranks take"}};
  std::vector<ThreadId> minority =
      present.threads.size() <= absent.threads.size() ? present.threads : std::vector<ThreadId>();
  if (absent.threads.size() <= present.threads.size())
    minority.insert(minority.end(), absent.threads.begin(), absent.threads.end());
  finding.culprits = names_of(trace, processes_of(trace, minority));
  add_sites(finding, trace, present.events, false);
  add_sites(finding, trace, absent.events, false);
  return finding;
}

}  // namespace

std::vector<Finding> describe_collective_mismatches(const Machine& machine) {
  // After one mismatch on a communicator, its later calls are out of step for that reason.
  std::map<CommId, std::pair<std::uint64_t, Finding>> earliest;
  const auto is_earliest = [&](const Meeting& meeting) {
    return !earliest.contains(meeting.comm) || meeting.ordinal < earliest[meeting.comm].first;
  };
  for (const Quarrel& quarrel : machine.quarrels()) {
    const Meeting& meeting = machine[quarrel.meeting];
    if (is_earliest(meeting)) earliest[meeting.comm] = {meeting.ordinal, describe_quarrel(machine, quarrel)};
  }
  for (const MeetingId id : machine.open_meetings()) {
    auto finding = is_earliest(machine[id]) ? describe_absence(machine, machine[id]) : std::nullopt;
    if (finding) earliest[machine[id].comm] = {machine[id].ordinal, std::move(*finding)};
  }
  std::vector<Finding> findings;
  findings.reserve(earliest.size());
  for (auto& [comm, first] : earliest) findings.push_back(std::move(first.second));
  return findings;
}

}  // namespace mpirewind
