#include "replay/analysis/hangs/hangs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "replay/analysis/hangs/hang_causes.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "replay/analysis/hangs/stalls.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t awaited_names_max = 8;
constexpr std::size_t notes_max = 4;

class SiteMaker {
 public:
  SiteMaker(const Machine& machine, const std::vector<ThreadStatus>& statuses)
      : machine_(machine), trace_(machine.program().trace()), statuses_(statuses) {}

  void add(Finding& finding, ThreadId thread, bool victim) {
    const ThreadStatus& status = statuses_[index(thread)];
    const ProcessId process = trace_[thread].process;
    const auto event = status.activity == Activity::gone ? finalize_of(trace_, process) : latest_call(machine_, thread);
    Site site =
        event ? site_at(trace_, *event) : Site{.process = trace_.name_of(process), .text = "before its first call"};
    site.victim = victim;
    if (status.activity == Activity::idle && event) site.text = "outside MPI, after " + site.text;
    site.waits_for_any = status.wait.alternatives.size() > 1;
    for (const std::vector<Operation>& missing : status.wait.alternatives) {
      for (const Operation& operation : missing) note_awaited(site, operation);
    }
    finding.sites.push_back(std::move(site));
    if (!victim && event) add_requests(finding, status.wait, *event);
  }

 private:
  void note_awaited(Site& site, const Operation& operation) {
    site.waits_for_any |= operation.source == Rank::any;
    if (operation.collective != CollectiveId::none && !collectives_.contains(operation.collective)) {
      collectives_[operation.collective] = awaited_processes(machine_, operation, awaited_names_max);
    }
    for (const ProcessId process : operation.collective != CollectiveId::none
                                       ? collectives_[operation.collective]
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
  const std::vector<ThreadStatus>& statuses_;
  std::map<CollectiveId, std::vector<ProcessId>> collectives_;
};

std::vector<const Operation*> missing_operations(const std::vector<ThreadStatus>& statuses,
                                                 const std::vector<ThreadId>& threads) {
  std::vector<const Operation*> all;
  for (const ThreadId thread : threads) {
    for (const std::vector<Operation>& missing : statuses[index(thread)].wait.alternatives) {
      for (const Operation& operation : missing) all.push_back(&operation);
    }
  }
  return all;
}

void word_cycle(Finding& finding, const Machine& machine, const std::vector<ThreadStatus>& statuses,
                const BlockedGroup& group) {
  const Trace& trace = machine.program().trace();
  std::set<Role> roles;
  for (const Operation* missing : missing_operations(statuses, group.culprits))
    roles.insert(missing->internal ? Role::lock : missing->role);
  const std::vector<CallGroup> groups = group_by_function(machine, group.culprits);
  const bool all_send = roles == std::set{Role::send};
  const char* aim = all_send ? " to receive" : roles == std::set{Role::receive} ? " to send" : "";
  if (finding.culprits.size() == 2 && groups.size() == 1) {
    finding.summary =
        fmt::format("{} each wait in {} for the other{}", who(trace, group.culprits), name_of(groups[0].function), aim);
  } else {
    const char* whom = finding.culprits.size() == 1 ? " for itself"
                       : groups.size() == 1         ? " for one another"
                                                    : ", each for another of them";
    finding.summary =
        waiting_phrase(machine, group.culprits) + (finding.culprits.size() == 2 ? ", each for the other" : whom) + aim;
  }
}

void word_departure(Finding& finding, const Machine& machine, const BlockedGroup& group) {
  const Trace& trace = machine.program().trace();
  finding.summary =
      fmt::format("{} for {}, which {} already reached MPI_Finalize", waiting_phrase(machine, group.waiters),
                  who(trace, group.culprits), by_number(trace, group.culprits, "has", "have"));
  finding.advice.push_back(fmt::format("compare what {} did on the way to MPI_Finalize with what is expected of {}",
                                       who(trace, group.culprits), by_number(trace, group.culprits, "it", "them")));
}

std::vector<BlockedGroup> find_deadlocks(const Machine& machine, const std::vector<ThreadStatus>& statuses) {
  std::vector<BlockedGroup> groups = find_blocked_groups(machine, statuses);
  std::erase_if(groups, [](const BlockedGroup& group) { return !group.is_deadlock(); });
  return groups;
}

void append(std::vector<ThreadId>& to, const std::vector<ThreadId>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace

std::vector<BlockedGroup> join_alike(const Machine& machine, const std::vector<BlockedGroup>& groups) {
  std::map<std::tuple<Activity, Caveat, std::set<std::uint64_t>>, std::size_t> places;
  std::vector<BlockedGroup> joined;
  for (const BlockedGroup& group : groups) {
    std::set<std::uint64_t> sites;
    // The two ends of a stuck transfer are one trouble, and so are all the ranks that left a waiter behind.
    for (const ThreadId thread : group.culprits) {
      const auto event = latest_call(machine, thread);
      if (event && group.activity != Activity::stalled && group.activity != Activity::gone)
        sites.insert(site_key(machine.program().call(*event)));
    }
    const auto [entry, added] = places.try_emplace({group.activity, group.caveat, std::move(sites)}, joined.size());
    if (added) joined.push_back({.activity = group.activity, .caveat = group.caveat});
    append(joined[entry->second].culprits, group.culprits);
    append(joined[entry->second].waiters, group.waiters);
    append(joined[entry->second].victims, group.victims);
  }
  for (BlockedGroup& group : joined) {
    for (std::vector<ThreadId>* threads : {&group.culprits, &group.waiters, &group.victims})
      std::sort(threads->begin(), threads->end());
  }
  return joined;
}

// Those that hold whatever the threads with a caveat do come first. The others are only looked for apart from them.
std::vector<BlockedGroup> deadlocked_groups(const Machine& machine, const std::vector<ThreadStatus>& statuses) {
  const auto has_caveat = [](const ThreadStatus& status) { return status.wait.caveat != Caveat::none; };
  if (std::ranges::none_of(statuses, has_caveat)) return join_alike(machine, find_deadlocks(machine, statuses));
  std::vector<ThreadStatus> sure = statuses;
  std::ranges::replace_if(sure, has_caveat, ThreadStatus{Activity::free});
  std::vector<BlockedGroup> groups = find_deadlocks(machine, sure);
  std::set<ThreadId> explained;
  for (const BlockedGroup& group : groups) explained.insert(group.culprits.begin(), group.culprits.end());
  for (BlockedGroup& group : find_deadlocks(machine, statuses)) {
    if (std::ranges::any_of(group.culprits, [&](ThreadId thread) { return explained.contains(thread); })) continue;
    for (const auto* threads : {&group.culprits, &group.waiters}) {
      for (const ThreadId thread : *threads) group.caveat = std::max(group.caveat, statuses[index(thread)].wait.caveat);
    }
    // One with no caveat of its own is waited for only by a wildcard that such a thread could serve instead.
    if (group.caveat != Caveat::none) groups.push_back(std::move(group));
  }
  return join_alike(machine, groups);
}

Finding outline_group(const Machine& machine, const std::vector<ThreadStatus>& statuses, const BlockedGroup& group) {
  const Trace& trace = machine.program().trace();
  Finding finding{.culprits = names_of(trace, processes_of(trace, group.culprits))};
  SiteMaker sites(machine, statuses);
  for (const ThreadId thread : group.culprits) sites.add(finding, thread, false);
  // A rank that has finished is at fault only together with the call that still needs it.
  for (const ThreadId thread : group.waiters) sites.add(finding, thread, group.activity != Activity::gone);
  for (const ThreadId thread : group.victims) sites.add(finding, thread, true);
  show_scaled_sizes(machine.program(), finding);
  return finding;
}

Finding describe_hang(const Machine& machine, const std::vector<ThreadStatus>& statuses, const BlockedGroup& group) {
  Finding finding = outline_group(machine, statuses, group);
  if (group.activity == Activity::idle) {
    word_idleness(finding, machine, group);
  } else if (group.activity == Activity::stalled) {
    word_stuck_calls(finding, machine, group);
  } else {
    const std::vector<ThreadId>& blocked = group.activity == Activity::gone ? group.waiters : group.culprits;
    finding.basis = fmt::format("none of these calls can ever complete, and none had for {}",
                                format_duration(quiet_time(machine.program().trace(), blocked)));
    if (group.activity == Activity::gone) {
      word_departure(finding, machine, group);
    } else {
      word_cycle(finding, machine, statuses, group);
    }
    add_cause(finding, machine, missing_operations(statuses, blocked));
  }
  return finding;
}

}  // namespace mpirewind
