#include "tools/report/coverage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t sites_named_max = 4;

}  // namespace

std::string phrase_place_key(const std::string& key) {
  const std::size_t at = key.find('@');
  return key.substr(0, at) + (at + 1 < key.size() ? " at " + key.substr(at + 1) : "");
}

std::string phrase_sites(const SearchSummary& search) {
  if (search.sites == 0) return "no call site has a freedom beyond buffering";
  std::string tried =
      fmt::format("every answer tried at {} of {} with a freedom",
                  format_count(search.sites - std::min<std::uint64_t>(search.sites, search.untried.size())),
                  format_count(search.sites, "call site"));
  if (search.untried.empty()) return tried;
  const std::span named = std::span(search.untried).first(std::min(search.untried.size(), sites_named_max));
  const std::size_t more = search.untried.size() - named.size();
  return fmt::format("{}, not at {}{}", tried, fmt::join(named, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

std::vector<std::string> phrase_fault_runs(const FaultRuns& runs) {
  std::vector<std::string> tally;
  std::uint64_t total = 0;
  for (const auto& [course, count] : runs.courses) {
    tally.push_back(
        fmt::format("{} in {}", course == Course::unknown ? "leaves the trace" : name_of(course), format_count(count)));
    total += count;
  }
  std::vector lines{fmt::format("of {} with faults under {}, the job {}", format_count(total, "run"), runs.library,
                                fmt::join(tally, ", "))};
  if (runs.late_by) {
    lines.push_back(fmt::format("where it finishes, it is late by at most {}: it takes {} without faults",
                                format_duration(*runs.late_by), format_duration(runs.without_faults)));
  }
  for (const std::string& fault : runs.never_fired) lines.push_back(fmt::format("the fault {} never fired", fault));
  return lines;
}

}  // namespace mpirewind
