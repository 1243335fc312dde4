// From blocked groups in the wait-for graph to diagnoses.
#pragma once

#include <optional>
#include <vector>

#include "replay/analysis/hangs/wait_graph.hpp"
#include "replay/diagnosis/diagnosis.hpp"

namespace mpirewind {

// Joins the groups whose culprits are at the same call sites, since those are one cause.
std::vector<BlockedGroup> join_alike(const Machine& machine, const std::vector<BlockedGroup>& groups);
// Those in which threads wait for each other, or for a process that has finished, joined in that way.
std::vector<BlockedGroup> deadlocked_groups(const Machine& machine, const std::vector<ThreadStatus>& statuses);

// A diagnosis with the group's culprits and calls, and nothing else. Whoever knows the cause adds it.
Diagnosis outline_group(const Machine& machine, const std::vector<ThreadStatus>& statuses, const BlockedGroup& group);
// A deadlock or a stall, as observed. The group's culprits have not crashed.
Diagnosis diagnose_hang(const Machine& machine, const std::vector<ThreadStatus>& statuses, const BlockedGroup& group);
// The deadlocks of a machine in which nothing is forced, graded by its fidelity. None that follows a guess.
std::vector<Diagnosis> predicted_deadlocks(const Machine& machine);

// In crashes.cpp: one diagnosis for each way of dying.
std::vector<Diagnosis> crashes(const Machine& machine, const std::vector<ThreadStatus>& statuses,
                               const std::vector<BlockedGroup>& groups, bool calls_in_order);
// In stalls.cpp. The library is blamed only if the model has all the rules of these calls, and saw all that they need.
void explain_stuck_calls(Diagnosis& stall, StuckCalls cause, const Machine& machine,
                         const std::vector<ThreadId>& stuck);
// In deadlock_causes.cpp: why these missing operations do not meet, and what to do about that.
void explain_deadlock(Diagnosis& deadlock, Deadlock cause, const Machine& machine,
                      const std::vector<const Operation*>& missing);
// Likewise: the cancel that failed to take back this message, or that took back the receive which fits it.
std::optional<CancelInTheWay> cancel_in_the_way(const Machine& machine, const Operation& message);

}  // namespace mpirewind
