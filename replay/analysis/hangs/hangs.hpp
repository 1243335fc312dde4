// From groups in the wait-for graph to findings.
#pragma once

#include <vector>

#include "replay/analysis/hangs/wait_graph.hpp"
#include "replay/finding.hpp"

namespace mpirewind {

// Joins the groups whose culprits are at the same call sites, since those are one cause.
std::vector<BlockedGroup> join_alike(const Machine& machine, const std::vector<BlockedGroup>& groups);

// Those in which threads wait for each other, or for a process that has finished, joined in that way.
std::vector<BlockedGroup> deadlocked_groups(const Machine& machine, const std::vector<ThreadStatus>& statuses);

// A finding with the group's culprits and sites, and nothing else. Whoever knows the cause adds the words.
Finding outline_group(const Machine& machine, const std::vector<ThreadStatus>& statuses, const BlockedGroup& group);

// A deadlock or a stall, with the words for an observed one. The group's culprits have not crashed.
Finding describe_hang(const Machine& machine, const std::vector<ThreadStatus>& statuses, const BlockedGroup& group);

}  // namespace mpirewind
