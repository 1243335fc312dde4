// From knots in the wait-for graph to findings.
#pragma once

#include <vector>

#include "replay/explain/wait_graph.hpp"
#include "replay/finding.hpp"

namespace mpirewind {

// Joins the knots whose culprits are at the same call sites, since those are one cause.
std::vector<Knot> join_alike(const Machine& machine, const std::vector<Knot>& knots);

// Those in which threads wait for each other, or for a process that has finished, joined in that way.
std::vector<Knot> deadlocked_knots(const Machine& machine, const std::vector<Standing>& standings);

// A finding with the knot's culprits and sites, and nothing else. Whoever knows the cause adds the words.
Finding outline_knot(const Machine& machine, const std::vector<Standing>& standings, const Knot& knot);

// A deadlock or a stall, with the words for an observed one. The knot's culprits have not crashed.
Finding describe_hang(const Machine& machine, const std::vector<Standing>& standings, const Knot& knot);

}  // namespace mpirewind
