#include "tools/report/merge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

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

// Of two findings with one cause, the better proven one stands, and then the one that is simpler to tell.
auto rank_in_merge(const Finding& finding) {
  return std::tuple(finding.severity, strength_of(finding.evidence), -std::ssize(finding.story));
}

std::vector<Finding> merge_findings(std::vector<ShardReport>& shards) {
  std::vector<Finding> findings;
  std::map<std::string, std::size_t> from_earlier_shards;
  for (ShardReport& shard : shards) {
    const std::size_t known = findings.size();
    for (Finding& finding : shard.report.findings) {
      const auto same = from_earlier_shards.find(cause_of(finding));
      if (same == from_earlier_shards.end()) {
        findings.push_back(std::move(finding));
      } else if (rank_in_merge(finding) > rank_in_merge(findings[same->second])) {
        findings[same->second] = std::move(finding);
      }
    }
    for (std::size_t at = known; at < findings.size(); ++at) from_earlier_shards.emplace(cause_of(findings[at]), at);
  }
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

SearchSummary merge_searches(const std::vector<ShardReport>& shards) {
  SearchSummary sum;
  std::uint32_t finished = 0;
  for (const ShardReport& shard : shards) {
    const SearchSummary& search = *shard.report.search;
    sum.schedules += search.schedules;
    sum.steps += search.steps;
    sum.leads += search.leads;
    sum.reruns += search.reruns;
    sum.refuted += search.refuted;
    if (search.complete) ++finished;
  }
  const std::uint32_t count = shards.front().report.search->shards;
  sum.complete = finished == count;
  sum.coverage = fmt::format("{} of {} searched their share completely", finished, format_count(count, "shard"));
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
    add_new_lines(merged.notes, shard.report.notes);
    add_suppression_uses(merged.suppressions, shard.report.suppressions);
  }
  return merged;
}

}  // namespace mpirewind
