// A report stays short at any size by folding the processes that do the same thing at the same place into one group.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/report/finding.hpp"

namespace mpirewind {

struct SiteGroup {
  std::vector<const Site*> sites;  // at least one; all have the same call and stack, though maybe other arguments
  bool culprit = false;
  bool detail = false;  // says more about threads of an earlier group, such as which request their Wait lacks

  const Site& first() const { return *sites.front(); }
  bool victim() const { return first().victim; }
};

// Culprits first, the odd ones out before the many, and victims last. The finding must outlive the groups.
std::vector<SiteGroup> group_sites(const Finding& finding);

// Without the details: one site for each thread.
std::vector<SiteGroup> group_threads(const Finding& finding);

// The sites of a group, split further by their arguments.
std::vector<SiteGroup> split_by_arguments(const SiteGroup& group);

// "rank 3", "ranks 0-3, 8, 1:0", "ranks 0, 2, ..., 4094". A long and ragged list is cut short and counted.
std::string fold_processes(std::span<const std::string> names);
std::string fold_processes(std::span<const Site* const> sites);

}  // namespace mpirewind
