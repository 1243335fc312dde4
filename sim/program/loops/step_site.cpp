#include "sim/program/loops/step_site.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <vector>

namespace mpirewind {
namespace {

// The sites of one loop take turns, so their times overlap. Those of an earlier loop were over when it began.
std::vector<SitePasses> sites_of_last_loop(std::span<const SitePasses> passes) {
  std::vector<SitePasses> sites;
  std::ranges::copy_if(passes, std::back_inserter(sites), [](const SitePasses& site) { return site.count > 1; });
  std::ranges::stable_sort(sites, std::greater(), &SitePasses::last);
  std::size_t members = 0;
  for (Duration start = Duration::max(); members < sites.size() && (members == 0 || sites[members].last > start);)
    start = std::min(start, sites[members++].first);
  sites.resize(members);
  return sites;
}

// How many outer frames all of them share. The next one is the statement of the loop's body that leads to each.
std::size_t shared_frames(const Trace& trace, const std::vector<SitePasses>& sites) {
  const Stack& first = trace.sites[sites.front().site];
  std::size_t shared = first.size();
  for (const SitePasses& site : sites) {
    const Stack& stack = trace.sites[site.site];
    const auto parted = std::mismatch(first.rbegin(), first.rend(), stack.rbegin(), stack.rend()).first;
    shared = std::min<std::size_t>(shared, parted - first.rbegin());
  }
  return shared;
}

// As far as the source was at hand.
std::ptrdiff_t loops_around(const Trace& trace, const Stack& stack) {
  std::ptrdiff_t count = 0;
  for (const Frame& frame : stack) {
    if (const SourceFile* file = trace.source_of(frame))
      count += std::ranges::count_if(file->loops, [&](const SourceLoop& loop) { return loop.holds(frame.line); });
  }
  return count;
}

}  // namespace

// Inner loops pass their sites more often than once a step, and branches less often, each with a count of its own. So
// the count of steps is the one that most statements share, give or take the step that is under way.
std::optional<SitePasses> step_site(const Trace& trace, std::span<const SitePasses> passes) {
  const std::vector<SitePasses> sites = sites_of_last_loop(passes);
  if (sites.empty()) return std::nullopt;
  const std::size_t shared = shared_frames(trace, sites);
  struct Support {
    std::set<Frame> statements;
    std::size_t sites = 0;
  };
  std::map<std::uint64_t, Support> supports;  // by count
  for (const SitePasses& site : sites) {
    const Stack& stack = trace.sites[site.site];
    for (const std::uint64_t count : {site.count, site.count + 1}) {
      supports[count].statements.insert(shared < stack.size() ? stack.rbegin()[shared] : Frame());
      ++supports[count].sites;
    }
  }
  const auto merit = [&](const SitePasses& site) {
    const Support& support = supports[site.count];
    return std::tuple(support.statements.size(), -loops_around(trace, trace.sites[site.site]), support.sites,
                      site.count, -site.first);
  };
  return std::ranges::max(sites, {}, merit);
}

}  // namespace mpirewind
