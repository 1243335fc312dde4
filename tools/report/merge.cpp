#include "tools/report/merge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "tools/report/coverage.hpp"
#include "traces/error.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t missing_shards_named_max = 8;

void require_one_search(const std::vector<ShardReport>& shards) {
  for (const auto& [origin, report] : shards) {
    if (!report.search) throw InputError(fmt::format("{}: not a report of check, since it holds no search", origin));
    const SearchSummary& search = *report.search;
    const ShardReport& first = shards.front();
    if (search.shard >= search.shards) {
      throw InputError(fmt::format("{}: there is no shard {} of {}", origin, search.shard, search.shards));
    }
    if (search.shards != first.report.search->shards) {
      throw InputError(fmt::format("{}: one of {}, but {} is one of {}", origin, format_count(search.shards, "shard"),
                                   first.origin, first.report.search->shards));
    }
    if (search.task != first.report.search->task) {
      throw InputError(fmt::format("{}: searched another trace, or with other options, than {}", origin, first.origin));
    }
  }
}

// The shards are sorted.
void require_each_once(const std::vector<ShardReport>& shards) {
  const auto twice = std::adjacent_find(shards.begin(), shards.end(), [](const auto& left, const auto& right) {
    return left.report.search->shard == right.report.search->shard;
  });
  if (twice == shards.end()) return;
  throw InputError(fmt::format("{} and {} are both shard {}/{}", twice->origin, (twice + 1)->origin,
                               twice->report.search->shard, twice->report.search->shards));
}

std::string describe_missing_shards(const std::vector<ShardReport>& shards) {
  const std::uint32_t count = shards.front().report.search->shards;
  const std::size_t missing = count - shards.size();
  std::vector<std::string> named;
  auto present = shards.begin();
  for (std::uint32_t shard = 0; named.size() < std::min(missing, missing_shards_named_max); ++shard) {
    if (present != shards.end() && present->report.search->shard == shard) {
      ++present;
    } else {
      named.push_back(fmt::format("{}/{}", shard, count));
    }
  }
  return fmt::format("part of the search is missing: no report of shard {}{}", fmt::join(named, ", "),
                     missing > named.size() ? fmt::format(" and {} more", missing - named.size()) : "");
}

// Whether one search that had met both would have told the first alone.
bool stands_for(const Finding& one, const Finding& other) {
  const std::set<std::string> ours = places_at_fault(one);
  const std::set<std::string> theirs = places_at_fault(other);
  const bool overlap =
      !other.route_rank.empty() && (std::ranges::includes(ours, theirs) || std::ranges::includes(theirs, ours));
  return one.kind == other.kind && (overlap || ours == theirs) &&
         std::pair(strength_of(one.evidence), one.severity) >= std::pair(strength_of(other.evidence), other.severity);
}

// In the order of one search: what every shard finds by itself, and then what lies on the best route.
std::vector<Finding> merge_findings(std::vector<ShardReport>& shards) {
  std::vector<std::pair<std::size_t, Finding>> all;
  for (std::size_t shard = 0; shard < shards.size(); ++shard) {
    for (Finding& finding : shards[shard].report.findings) all.emplace_back(shard, std::move(finding));
  }
  std::ranges::stable_sort(
      all, {}, [](const auto& one) -> const auto& { return one.second.route_rank; });
  std::vector<std::pair<std::size_t, Finding>> kept;
  for (auto& candidate : all) {
    const auto is_from_other = [&](const auto& one) { return one.first != candidate.first; };
    if (std::ranges::any_of(
            kept, [&](const auto& one) { return is_from_other(one) && stands_for(one.second, candidate.second); }))
      continue;
    std::erase_if(kept,
                  [&](const auto& one) { return is_from_other(one) && stands_for(candidate.second, one.second); });
    kept.push_back(std::move(candidate));
  }
  std::vector<Finding> findings;
  findings.reserve(kept.size());
  for (auto& [shard, finding] : kept) findings.push_back(std::move(finding));
  std::ranges::stable_sort(findings, std::greater(), &Finding::severity);
  return findings;
}

void add_new_lines(std::vector<std::string>& lines, const std::vector<std::string>& more) {
  for (const std::string& line : more) {
    if (std::ranges::find(lines, line) == lines.end()) lines.push_back(line);
  }
}

// Shards may each meet the same finding, so hits are not added up.
void add_suppression_uses(std::vector<SuppressionUse>& uses, const std::vector<SuppressionUse>& more) {
  for (const SuppressionUse& use : more) {
    const auto known = std::ranges::find(uses, use.place, &SuppressionUse::place);
    if (known == uses.end()) {
      uses.push_back(use);
    } else {
      known->hits = std::max(known->hits, use.hits);
    }
  }
}

void add_fault_runs(std::optional<FaultRuns>& sum, const FaultRuns& more) {
  if (!sum) sum = {.library = more.library, .never_fired = more.never_fired};
  for (const FaultRuns::Count& count : more.courses) {
    auto place = std::ranges::lower_bound(sum->courses, count.course, {}, &FaultRuns::Count::course);
    if (place == sum->courses.end() || place->course != count.course)
      place = sum->courses.insert(place, {count.course});
    place->runs += count.runs;
  }
  if (more.late_by > sum->late_by)
    std::tie(sum->late_by, sum->without_faults) = std::tie(more.late_by, more.without_faults);
  std::erase_if(sum->never_fired,
                [&](const std::string& fault) { return std::ranges::count(more.never_fired, fault) == 0; });
}

SearchSummary merge_searches(const std::vector<ShardReport>& shards) {
  SearchSummary sum;
  std::uint32_t finished = 0;
  for (const ShardReport& shard : shards) {
    const SearchSummary& search = *shard.report.search;
    sum.schedules += search.schedules;
    sum.steps += search.steps;
    sum.leads = std::max(sum.leads, search.leads);
    sum.sites = std::max(sum.sites, search.sites);
    add_new_lines(sum.untried, search.untried);
    if (search.fault_runs) add_fault_runs(sum.fault_runs, *search.fault_runs);
    sum.reruns += search.reruns;
    sum.refuted += search.refuted;
    if (search.complete) ++finished;
  }
  const std::uint32_t count = shards.front().report.search->shards;
  sum.complete = finished == count;
  std::ranges::sort(sum.untried);
  sum.coverage = fmt::format("{} of {} searched their share completely", finished, format_count(count, "shard"));
  if (shards.size() == count) sum.coverage = phrase_sites(sum) + "; " + sum.coverage;
  return sum;
}

}  // namespace

Report merge(std::vector<ShardReport> shards) {
  ensure(!shards.empty(), "there is a report to merge");
  if (shards.size() == 1 && !shards.front().report.search) return shards.front().report;
  require_one_search(shards);
  std::ranges::stable_sort(shards, {}, [](const ShardReport& shard) { return shard.report.search.value().shard; });
  require_each_once(shards);

  const Report& first = shards.front().report;
  if (first.search->shards == 1) return first;
  Report merged{.trace = first.trace, .search = merge_searches(shards), .findings = merge_findings(shards)};
  if (shards.size() < first.search->shards) merged.doubts.push_back(describe_missing_shards(shards));
  for (const ShardReport& shard : shards) {
    add_new_lines(merged.doubts, shard.report.doubts);
    std::vector<std::string> notes = shard.report.notes;
    const std::optional<FaultRuns>& runs = shard.report.search->fault_runs;
    for (const std::string& line : runs ? phrase_fault_runs(*runs) : std::vector<std::string>())
      std::erase(notes, line);
    add_new_lines(merged.notes, notes);
    add_suppression_uses(merged.suppressions, shard.report.suppressions);
  }
  if (merged.search->fault_runs) add_new_lines(merged.notes, phrase_fault_runs(*merged.search->fault_runs));
  return merged;
}

}  // namespace mpirewind
