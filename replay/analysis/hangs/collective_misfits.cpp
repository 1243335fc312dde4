#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "replay/analysis/hangs/misfits.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/analysis/rules/consequences.hpp"
#include "traces/describe.hpp"
#include "traces/merged_events.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

// Members that agree with each other.
struct Camp {
  std::string claim;  // such as "root 2"
  std::vector<ThreadId> threads;
  std::vector<EventRef> events;
};

constexpr std::size_t numbers_shown_max = 12;

std::string describe_numbers(const List& numbers) {
  const std::span shown(numbers.data(), std::min(numbers.size(), numbers_shown_max));
  return fmt::format("{}{}", fmt::join(shown, ", "), shown.size() < numbers.size() ? ", ..." : "");
}

std::string describe_group(const Trace& trace, const Call& call) {
  return call.empty_group ? "an empty group" : "the group {" + describe_numbers(trace.lists[call.send.peers]) + "}";
}

// The parameters that a call's `agreed` lists.
std::string_view agreed_parameters(Function function) {
  switch (function) {
    case Function::Comm_split_type: return "split_type";
    case Function::Intercomm_merge: return "high";
    case Function::Cart_create: return "ndims, dims and periods";
    case Function::Cart_sub: return "remain_dims";
    case Function::Graph_create: return "nnodes, index and edges";
    case Function::File_open: return "amode";
    case Function::File_set_size:
    case Function::File_preallocate: return "size";
    case Function::File_set_atomicity: return "flag";
    case Function::File_seek_shared: return "offset and whence";
    default: return "arguments";
  }
}

std::string describe_fence_assertions(Assertions assertions) {
  if (!assertions.has(Assertion::noprecede))
    return assertions.has(Assertion::nosucceed) ? "MPI_MODE_NOSUCCEED" : "neither NOPRECEDE nor NOSUCCEED";
  return assertions.has(Assertion::nosucceed) ? "MPI_MODE_NOPRECEDE and MPI_MODE_NOSUCCEED" : "MPI_MODE_NOPRECEDE";
}

std::string claim_of(const Machine& machine, const Communicator& comm, Disagreement about, const Contribution& one) {
  const Trace& trace = machine.program().trace();
  const Call& call = one.call;
  switch (about) {
    case Disagreement::operation: return std::string(name_of(call.function));
    case Disagreement::reduction: return describe(call.reduction);
    case Disagreement::size: return format_bytes(machine.program().size(block_of(call)));
    case Disagreement::in_place: return call.in_place ? "MPI_IN_PLACE" : "a send buffer";
    case Disagreement::assertions: return describe_fence_assertions(call.assertions);
    case Disagreement::group: return describe_group(trace, call);
    case Disagreement::agreed:
      return fmt::format("{} as {}", describe_numbers(trace.lists[call.agreed]), agreed_parameters(call.function));
    default: break;
  }
  const auto root = root_of(comm, one);
  return root ? "root " + describe(comm.rank_of(*root)) : "no root";
}

// Largest first. Of the arguments that only a group must pass alike, those of this member's group.
std::vector<Camp> camps_of(const Machine& machine, const CollectiveInstance& collective, Disagreement about,
                           std::uint32_t of = 0) {
  const Communicator& comm = machine[collective.comm];
  std::vector<Camp> camps;
  std::map<std::pair<std::string, std::optional<std::int64_t>>, std::size_t> places;
  for (std::uint32_t member = 0; member < collective.participants.size(); ++member) {
    const EventRef event = collective.participants[member].event;
    if (!collective.participants[member].entered()) continue;
    const Call call = machine.program().call(event);
    const std::optional<std::int64_t> argument = common_argument(call, about);
    if (about > Disagreement::size && (!argument || comm.group_of(member).first != comm.group_of(of).first)) continue;
    const std::string claim = claim_of(machine, comm, about, {member, call});
    const auto [entry, added] = places.try_emplace({claim, argument}, camps.size());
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

std::string place_in_order(const Machine& machine, const CollectiveInstance& collective) {
  return fmt::format("this is collective call {} on {}", format_count(collective.ordinal + 1),
                     describe_comm(machine, collective.comm));
}

// The minority is at fault, and with no majority all are.
void word_camps(Finding& finding, const Trace& trace, const std::vector<Camp>& camps, Disagreement about,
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
    const char* verb = about == Disagreement::operation ? (one ? "calls" : "call") : (one ? "passes" : "pass");
    return fmt::format("{} {} {}", who(trace, camp.threads), verb, camp.claim);
  };
  finding.summary = act(odd) + " where " + act(usual);
  if (about != Disagreement::operation) finding.summary.insert(0, fmt::format("in {}, ", function));
}

void word_block(Finding& finding, const Machine& machine, const CollectiveInstance& collective,
                const Mismatch& mismatch) {
  const Trace& trace = machine.program().trace();
  const EventRef sender = collective.participants[mismatch.member].event;
  EventRef receiver = collective.participants[mismatch.other].event;
  Bytes expected = mismatch.expected;
  if (expected == mismatch.sent) {
    // The blocks that they send agree, so one of the two expects something else than it sends.
    if (machine.program().size(trace[sender].call.receive) != mismatch.sent &&
        trace[sender].call.receive.type != TypeId::none)
      receiver = sender;
    expected = machine.program().size(trace[receiver].call.receive);
  }
  add_sites(finding, trace, sender == receiver ? std::vector{sender} : std::vector{sender, receiver}, false);
  finding.culprits = names_of(trace, processes_of(trace, {sender.thread, receiver.thread}));
  finding.summary =
      fmt::format("in {}, {} sends {} where {} expects {}", name_of(collective.first.function), who(trace, sender),
                  format_bytes(mismatch.sent), who(trace, receiver), format_bytes(expected));
}

void word_pair(Finding& finding, const Trace& trace, EventRef one, EventRef other, const std::string& difference) {
  add_sites(finding, trace, one == other ? std::vector{one} : std::vector{one, other}, false);
  finding.culprits = names_of(trace, processes_of(trace, {one.thread, other.thread}));
  finding.summary = fmt::format("in {}, {}", finding.sites.front().call, difference);
}

void word_groups(Finding& finding, const Trace& trace, EventRef one, EventRef other) {
  word_pair(
      finding, trace, one, other,
      fmt::format("{} passes {}, and its member {} passes {}", who(trace, one), describe_group(trace, trace[one].call),
                  who(trace, other), describe_group(trace, trace[other].call)));
}

void word_edge(Finding& finding, const Trace& trace, const CollectiveInstance& collective, const Mismatch& mismatch) {
  const EventRef source = collective.participants[mismatch.member].event;
  const EventRef destination = collective.participants[mismatch.other].event;
  const auto lists = [&](ListId ranks, std::uint32_t member, std::string_view role) {
    const auto times = std::ranges::count(trace.lists[ranks], member);
    return fmt::format("{} {} as a {}{}", times == 0 ? "does not list" : "lists",
                       who(trace, collective.participants[member].event), role,
                       times > 1 ? fmt::format(" {} times", times) : "");
  };
  word_pair(finding, trace, source, destination,
            fmt::format("{} {}, but {} {}", who(trace, source),
                        lists(trace[source].call.send.peers, mismatch.other, "destination"), who(trace, destination),
                        lists(trace[destination].call.receive.peers, mismatch.member, "source")));
}

// The root is the one that the calls speak for: by passing MPI_ROOT, or by naming it. Those who contradict it are at
// fault, and all are if no one member has the most behind it.
void word_intercommunicator_root(Finding& finding, const Machine& machine, const CollectiveInstance& collective) {
  const Trace& trace = machine.program().trace();
  const Communicator& comm = machine[collective.comm];
  std::vector<ThreadId> roots;
  std::map<std::uint32_t, std::size_t> votes;
  for (std::uint32_t member = 0; member < collective.participants.size(); ++member) {
    if (!collective.participants[member].entered()) continue;
    const Call call = machine.program().call(collective.participants[member].event);
    if (call.root == Rank::root) roots.push_back(collective.participants[member].event.thread);
    if (const auto root = root_of(comm, {member, call})) ++votes[*root];
  }
  const auto best = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
  const bool is_clear =
      !votes.empty() && std::ranges::count(votes, best->second, [](const auto& vote) { return vote.second; }) == 1;
  const auto fits = [&](std::uint32_t member, Rank passed) {
    const bool beside_root = comm.group_of(member).first == comm.group_of(best->first).first;
    return passed == (member == best->first ? Rank::root : beside_root ? Rank::null : comm.rank_of(best->first));
  };
  Camp wrong;
  Camp right;
  for (std::uint32_t member = 0; member < collective.participants.size(); ++member) {
    const EventRef event = collective.participants[member].event;
    if (!collective.participants[member].entered()) continue;
    Camp& camp = is_clear && fits(member, machine.program().call(event).root) ? right : wrong;
    camp.threads.push_back(event.thread);
    camp.events.push_back(event);
  }
  add_sites(finding, trace, wrong.events, false);
  add_sites(finding, trace, right.events, true);
  finding.culprits = names_of(trace, processes_of(trace, wrong.threads));
  finding.summary = fmt::format("in {} on an intercommunicator, {}", name_of(collective.first.function),
                                roots.empty() && collective.full() ? "no rank passes MPI_ROOT"
                                : roots.size() > 1                 ? who(trace, roots) + " each pass MPI_ROOT"
                                                                   : "the ranks disagree about the root");
}

std::string advice_on(const Trace& trace, const Finding& finding, const Communicator& comm, Disagreement about) {
  const auto sets_hints = [&](const Site& site) {
    return semantics(trace[site.event].call.function).variant == Variant::hints;
  };
  switch (about) {
    case Disagreement::operation: {
      const auto hint = std::ranges::find_if(finding.sites, sets_hints);
      return hint == finding.sites.end() ? "look for a branch or an early return that only some ranks take"
                                         : hint->call + " is collective, so call it on every rank";
    }
    case Disagreement::in_place: return "in this collective, pass MPI_IN_PLACE on all ranks or on none";
    case Disagreement::assertions: return "give MPI_MODE_NOPRECEDE and MPI_MODE_NOSUCCEED on all ranks or on none";
    case Disagreement::group: return "let all members of a group pass that group, with its ranks in the same order";
    case Disagreement::edges: return "list each edge at both ends, or use MPI_Dist_graph_create, which needs only one";
    default: break;
  }
  if (about == Disagreement::root && comm.is_inter())
    return "pass MPI_ROOT at the root, MPI_PROC_NULL in the rest of its group, and the root's rank in the other group";
  return "give this argument a value on which all members agree";
}

Finding describe_mismatch(const Machine& machine, const Mismatch& mismatch) {
  const CollectiveInstance& collective = machine[mismatch.collective];
  const Communicator& comm = machine[collective.comm];
  const Trace& trace = machine.program().trace();
  Finding finding{.kind = Kind::collective_mismatch,
                  .basis =
                      "all members must make the same collective calls in the same order; a run may finish all the "
                      "same, with wrong data",
                  .notes = {place_in_order(machine, collective)}};
  // Members that came after the first two may differ in something more basic.
  const Disagreement about =
      camps_of(machine, collective, Disagreement::operation).size() > 1 ? Disagreement::operation : mismatch.about;
  if (about == Disagreement::root && comm.is_inter()) {
    word_intercommunicator_root(finding, machine, collective);
  } else if (about == Disagreement::group && !comm.is_inter()) {
    word_groups(finding, trace, collective.participants[mismatch.member].event,
                collective.participants[mismatch.other].event);
  } else if (about == Disagreement::edges) {
    word_edge(finding, trace, collective, mismatch);
  } else if (const std::vector<Camp> camps = camps_of(machine, collective, about, mismatch.member);
             camps.size() > 1 && (about != Disagreement::size || is_uniform(comm, collective.first))) {
    word_camps(finding, trace, camps, about, name_of(collective.first.function));
  } else {
    word_block(finding, machine, collective, mismatch);
  }
  finding.advice.push_back(advice_on(trace, finding, comm, about));
  return finding;
}

Finding describe_differing_argument(const Machine& machine, const CollectiveInstance& collective, Disagreement about) {
  const Trace& trace = machine.program().trace();
  Finding finding{.kind = Kind::collective_mismatch,
                  .basis = "all members must pass this alike, whether or not a library notices",
                  .notes = {place_in_order(machine, collective)}};
  const MemberDisagreement dissent = find_dissent(machine.program(), machine[collective.comm], collective).value();
  word_camps(finding, trace, camps_of(machine, collective, about, dissent.member), about,
             name_of(collective.first.function));
  bool survived = true;
  for (Site& site : finding.sites) {
    site.victim = false;  // nobody was left waiting
    survived &= survived_refusal(trace, site.event);
  }
  if (survived) finding.severity = Severity::warning;
  finding.advice.push_back(advice_on(trace, finding, machine[collective.comm], about));
  return finding;
}

bool was_refused(const Trace& trace, ProcessId process, Function function) {
  bool refused = false;
  if (!trace.census.unusual_outcomes) return false;
  for_each_call_of(trace, process, [&](EventRef /*event*/, const Call& call) {
    refused |= call.function == function && call.outcome == Outcome::rejected;
  });
  return refused;
}

// Some members went through a collective that the others finished without.
std::optional<Finding> describe_absence(const Machine& machine, const CollectiveInstance& collective) {
  const Trace& trace = machine.program().trace();
  if (collective.full() || collective.broken || semantics(collective.first.function).action == Action::finalize)
    return std::nullopt;
  Camp present;
  Camp absent;
  for (std::size_t member = 0; member < collective.participants.size(); ++member) {
    const Participant& participant = collective.participants[member];
    if (participant.entered()) {
      const bool waits = participant.operation != OperationId::none && !machine[participant.operation].complete &&
                         machine[participant.operation].waiter != ThreadId::none;
      if (waits) return std::nullopt;  // then it is a deadlock
      present.threads.push_back(participant.event.thread);
      present.events.push_back(participant.event);
    } else if (const auto end = finalize_of(trace, machine[collective.comm].members[member]);
               end && latest_call(machine, end->thread) == end) {
      if (was_refused(trace, machine[collective.comm].members[member], collective.first.function)) return std::nullopt;
      absent.threads.push_back(end->thread);
      absent.events.push_back(*end);
    }
  }
  if (absent.events.empty()) return std::nullopt;
  Finding finding{
      .kind = Kind::collective_mismatch,
      .summary = fmt::format("{} called {}, and {} reached MPI_Finalize without it", who(trace, present.threads),
                             name_of(collective.first.function), who(trace, absent.threads)),
      .basis = "every member must make each collective call; this one returned only because it did not wait",
      .notes = {place_in_order(machine, collective)}};
  std::vector<ThreadId> minority =
      present.threads.size() <= absent.threads.size() ? present.threads : std::vector<ThreadId>();
  if (absent.threads.size() <= present.threads.size())
    minority.insert(minority.end(), absent.threads.begin(), absent.threads.end());
  finding.culprits = names_of(trace, processes_of(trace, minority));
  add_sites(finding, trace, present.events, false);
  add_sites(finding, trace, absent.events, false);
  finding.advice.push_back(advice_on(trace, finding, machine[collective.comm], Disagreement::operation));
  return finding;
}

}  // namespace

std::vector<Finding> describe_collective_mismatches(const Machine& machine) {
  // After one mismatch on a communicator, its later calls are out of step for that reason.
  std::map<CommId, std::pair<std::uint64_t, Finding>> earliest;
  const auto is_earliest = [&](const CollectiveInstance& collective) {
    return !earliest.contains(collective.comm) || collective.ordinal < earliest[collective.comm].first;
  };
  for (const Mismatch& mismatch : machine.mismatches()) {
    const CollectiveInstance& collective = machine[mismatch.collective];
    if (is_earliest(collective)) earliest[collective.comm] = {collective.ordinal, describe_mismatch(machine, mismatch)};
  }
  for (const CollectiveId id : machine.open_collectives()) {
    auto finding = is_earliest(machine[id]) ? describe_absence(machine, machine[id]) : std::nullopt;
    if (finding) earliest[machine[id].comm] = {machine[id].ordinal, std::move(*finding)};
  }
  std::vector<Finding> findings;
  findings.reserve(earliest.size());
  for (auto& [comm, first] : earliest) findings.push_back(std::move(first.second));
  return findings;
}

std::vector<Finding> describe_differing_arguments(const Machine& machine) {
  // Where calls are out of step, those that were paired before it showed were not meant for each other either.
  std::set<CommId> out_of_step;
  for (const Mismatch& mismatch : machine.mismatches()) out_of_step.insert(machine[mismatch.collective].comm);
  std::vector<Finding> findings;
  for (const auto& [about, collective] : machine.differing_arguments()) {
    if (!out_of_step.contains(collective.comm))
      findings.push_back(describe_differing_argument(machine, collective, about));
  }
  return findings;
}

}  // namespace mpirewind
