#include "replay/explain/hangs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "replay/explain/hang_causes.hpp"
#include "replay/explain/phrases.hpp"
#include "replay/explain/stalls.hpp"
#include "replay/explain/standings.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t awaited_names_max = 8;
constexpr std::size_t notes_max = 4;

class SiteMaker {
 public:
  SiteMaker(const Machine& machine, const std::vector<Standing>& standings)
      : machine_(machine), trace_(machine.program().trace()), standings_(standings) {}

  void add(Finding& finding, ThreadId thread, bool victim) {
    const Standing& standing = standings_[index(thread)];
    const ProcessId process = trace_[thread].process;
    const auto event = standing.plight == Plight::gone ? finalize_of(trace_, process) : latest_call(machine_, thread);
    Site site =
        event ? site_at(trace_, *event) : Site{.process = trace_.name_of(process), .text = "before its first call"};
    site.victim = victim;
    if (standing.plight == Plight::idle && event) site.text = "outside MPI, after " + site.text;
    site.waits_for_any = standing.wait.alternatives.size() > 1;
    for (const std::vector<Operation>& missing : standing.wait.alternatives) {
      for (const Operation& operation : missing) note_awaited(site, operation);
    }
    finding.sites.push_back(std::move(site));
    if (!victim && event) add_requests(finding, standing.wait, *event);
  }

 private:
  void note_awaited(Site& site, const Operation& operation) {
    site.waits_for_any |= operation.source == Rank::any;
    if (operation.meeting != MeetingId::none && !meetings_.contains(operation.meeting)) {
      meetings_[operation.meeting] = awaited_processes(machine_, operation, awaited_names_max);
    }
    for (const ProcessId process : operation.meeting != MeetingId::none
                                       ? meetings_[operation.meeting]
                                       : awaited_processes(machine_, operation, awaited_names_max)) {
      std::string name = trace_.name_of(process);
      const bool known = std::find(site.waits_for.begin(), site.waits_for.end(), name) != site.waits_for.end();
      if (!known && site.waits_for.size() < awaited_names_max) site.waits_for.push_back(std::move(name));
    }
  }

  // A Wait says little by itself, so the calls that started its requests are shown too: one for each call site.
  void add_requests(Finding& finding, const Wait& wait, EventRef waiting) const {
    std::set<std::uint64_t> shown{site_key(machine_.program().call(waiting))};
    for (const std::vector<Operation>& missing : wait.alternatives) {
      for (const Operation& operation : missing) {
        if (operation.role == Role::lock || operation.origin.thread == ThreadId::none || shown.size() > notes_max)
          continue;
        if (!shown.insert(site_key(machine_.program().call(operation.origin))).second) continue;
        finding.sites.push_back(site_at(trace_, operation.origin));
        const bool is_poll = semantics(machine_.program().call(operation.origin).function).form == Form::poll;
        finding.sites.back().text.insert(0, is_poll ? "and " : "for ");
        if (semantics(machine_.program().call(operation.origin).function).action != Action::start) continue;
        finding.sites.back().text += fmt::format(
            ", a {} {}, tag={}", operation.role == Role::send ? "send to" : "receive from",
            operation.peer == ProcessId::none ? "any rank" : who(trace_, operation.peer), describe(operation.tag));
      }
    }
  }

  const Machine& machine_;
  const Trace& trace_;
  const std::vector<Standing>& standings_;
  std::map<MeetingId, std::vector<ProcessId>> meetings_;
};

std::vector<const Operation*> missing_operations(const std::vector<Standing>& standings,
                                                 const std::vector<ThreadId>& threads) {
  std::vector<const Operation*> all;
  for (const ThreadId thread : threads) {
    for (const std::vector<Operation>& missing : standings[index(thread)].wait.alternatives) {
      for (const Operation& operation : missing) all.push_back(&operation);
    }
  }
  return all;
}

void word_cycle(Finding& finding, const Machine& machine, const std::vector<Standing>& standings, const Knot& knot) {
  const Trace& trace = machine.program().trace();
  std::set<Role> roles;
  for (const Operation* missing : missing_operations(standings, knot.culprits))
    roles.insert(missing->internal ? Role::lock : missing->role);
  const std::vector<CallGroup> groups = group_by_function(machine, knot.culprits);
  const bool all_send = roles == std::set{Role::send};
  const char* aim = all_send ? " to receive" : roles == std::set{Role::receive} ? " to send" : "";
  if (finding.culprits.size() == 2 && groups.size() == 1) {
    finding.summary =
        fmt::format("{} each wait in {} for the other{}", who(trace, knot.culprits), name_of(groups[0].function), aim);
  } else {
    const char* whom = finding.culprits.size() == 1 ? " for itself"
                       : groups.size() == 1         ? " for one another"
                                                    : ", each for another of them";
    finding.summary =
        waiting_phrase(machine, knot.culprits) + (finding.culprits.size() == 2 ? ", each for the other" : whom) + aim;
  }
}

void word_departure(Finding& finding, const Machine& machine, const Knot& knot) {
  const Trace& trace = machine.program().trace();
  finding.summary =
      fmt::format("{} for {}, which {} already reached MPI_Finalize", waiting_phrase(machine, knot.waiters),
                  who(trace, knot.culprits), by_number(trace, knot.culprits, "has", "have"));
  finding.advice.push_back(fmt::format("compare what {} did on the way to MPI_Finalize with what is expected of {}",
                                       who(trace, knot.culprits), by_number(trace, knot.culprits, "it", "them")));
}

std::vector<Knot> find_deadlocks(const Machine& machine, const std::vector<Standing>& standings) {
  std::vector<Knot> knots = find_knots(machine, standings);
  std::erase_if(knots, [](const Knot& knot) { return !knot.is_deadlock(); });
  return knots;
}

void append(std::vector<ThreadId>& to, const std::vector<ThreadId>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace

std::vector<Knot> join_alike(const Machine& machine, const std::vector<Knot>& knots) {
  std::map<std::tuple<Plight, Caveat, std::set<std::uint64_t>>, std::size_t> places;
  std::vector<Knot> joined;
  for (const Knot& knot : knots) {
    std::set<std::uint64_t> sites;
    // The two ends of a stuck transfer are one trouble, and so are all the ranks that left a waiter behind.
    for (const ThreadId thread : knot.culprits) {
      const auto event = latest_call(machine, thread);
      if (event && knot.plight != Plight::stalled && knot.plight != Plight::gone)
        sites.insert(site_key(machine.program().call(*event)));
    }
    const auto [entry, added] = places.try_emplace({knot.plight, knot.caveat, std::move(sites)}, joined.size());
    if (added) joined.push_back({.plight = knot.plight, .caveat = knot.caveat});
    append(joined[entry->second].culprits, knot.culprits);
    append(joined[entry->second].waiters, knot.waiters);
    append(joined[entry->second].victims, knot.victims);
  }
  for (Knot& knot : joined) {
    for (std::vector<ThreadId>* threads : {&knot.culprits, &knot.waiters, &knot.victims})
      std::sort(threads->begin(), threads->end());
  }
  return joined;
}

// Those that hold whatever the threads with a caveat do come first. The others are only looked for apart from them.
std::vector<Knot> deadlocked_knots(const Machine& machine, const std::vector<Standing>& standings) {
  const auto has_caveat = [](const Standing& standing) { return standing.wait.caveat != Caveat::none; };
  if (std::ranges::none_of(standings, has_caveat)) return join_alike(machine, find_deadlocks(machine, standings));
  std::vector<Standing> sure = standings;
  std::ranges::replace_if(sure, has_caveat, Standing{Plight::free});
  std::vector<Knot> knots = find_deadlocks(machine, sure);
  std::set<ThreadId> explained;
  for (const Knot& knot : knots) explained.insert(knot.culprits.begin(), knot.culprits.end());
  for (Knot& knot : find_deadlocks(machine, standings)) {
    if (std::ranges::any_of(knot.culprits, [&](ThreadId thread) { return explained.contains(thread); })) continue;
    for (const auto* threads : {&knot.culprits, &knot.waiters}) {
      for (const ThreadId thread : *threads) knot.caveat = std::max(knot.caveat, standings[index(thread)].wait.caveat);
    }
    // One with no caveat of its own is waited for only by a wildcard that such a thread could serve instead.
    if (knot.caveat != Caveat::none) knots.push_back(std::move(knot));
  }
  return join_alike(machine, knots);
}

Finding outline_knot(const Machine& machine, const std::vector<Standing>& standings, const Knot& knot) {
  const Trace& trace = machine.program().trace();
  Finding finding{.culprits = names_of(trace, processes_of(trace, knot.culprits))};
  SiteMaker sites(machine, standings);
  for (const ThreadId thread : knot.culprits) sites.add(finding, thread, false);
  // A rank that has finished is at fault only together with the call that still needs it.
  for (const ThreadId thread : knot.waiters) sites.add(finding, thread, knot.plight != Plight::gone);
  for (const ThreadId thread : knot.victims) sites.add(finding, thread, true);
  show_scaled_sizes(machine.program(), finding);
  return finding;
}

Finding describe_hang(const Machine& machine, const std::vector<Standing>& standings, const Knot& knot) {
  Finding finding = outline_knot(machine, standings, knot);
  if (knot.plight == Plight::idle) {
    word_idleness(finding, machine, knot);
  } else if (knot.plight == Plight::stalled) {
    word_stuck_calls(finding, machine, knot);
  } else {
    const std::vector<ThreadId>& blocked = knot.plight == Plight::gone ? knot.waiters : knot.culprits;
    finding.basis = fmt::format("none of these calls can ever complete, and none had for {}",
                                format_duration(quiet_time(machine.program().trace(), blocked)));
    if (knot.plight == Plight::gone) {
      word_departure(finding, machine, knot);
    } else {
      word_cycle(finding, machine, standings, knot);
    }
    add_cause(finding, machine, missing_operations(standings, blocked));
  }
  return finding;
}

}  // namespace mpirewind
