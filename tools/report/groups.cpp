#include "tools/report/groups.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <string_view>

#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t folded_length_max = 36;
constexpr std::size_t strided_run_min = 5;  // a shorter one is no shorter as "a, b, ..., z"

struct ProcessName {
  std::int64_t job = 0;
  std::int64_t rank = 0;

  friend auto operator<=>(const ProcessName&, const ProcessName&) = default;
  ProcessName minus(const ProcessName& other) const { return {job - other.job, rank - other.rank}; }
  std::string text() const { return job == 0 ? std::to_string(rank) : fmt::format("{}:{}", job, rank); }
};

ProcessName read_process_name(const std::string& name) {
  const std::size_t colon = name.find(':');
  const auto number_at = [&](std::size_t at) { return std::strtoll(name.c_str() + at, nullptr, 10); };
  return colon == std::string::npos ? ProcessName{0, number_at(0)} : ProcessName{number_at(0), number_at(colon + 1)};
}

// Folds the evenly spaced run at the front of `names`, and removes it.
std::string take_folded_run(std::span<const ProcessName>& names) {
  std::size_t length = 1;
  const ProcessName step = names.size() > 1 ? names[1].minus(names[0]) : ProcessName{};
  while (length < names.size() && names[length].minus(names[length - 1]) == step) ++length;
  std::string text = names[0].text();
  if (step == ProcessName{0, 1}) {
    text += fmt::format("-{}", names[length - 1].rank);
  } else if (length >= strided_run_min) {
    text += fmt::format(", {}, ..., {}", names[1].text(), names[length - 1].text());
  } else {
    length = 1;
  }
  names = names.subspan(length);
  return text;
}

template <typename KeyOf>
std::vector<SiteGroup> group_by_key(std::span<const Site* const> sites, KeyOf key_of) {
  std::vector<SiteGroup> groups;
  std::map<decltype(key_of(*sites.front())), std::size_t> numbers;
  for (const Site* site : sites) {
    const auto [entry, is_new] = numbers.try_emplace(key_of(*site), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].sites.push_back(site);
  }
  return groups;
}

// A group is a detail if it names no new thread, and is then told with the group that first named its thread.
std::vector<SiteGroup> in_telling_order(std::vector<SiteGroup> groups) {
  std::map<std::pair<std::string_view, ThreadId>, std::size_t> named_by;
  std::vector<std::tuple<bool, bool, std::size_t, std::size_t, std::size_t>> order;
  for (std::size_t number = 0; number < groups.size(); ++number) {
    SiteGroup& group = groups[number];
    const std::size_t known = named_by.size();
    for (const Site* site : group.sites) named_by.try_emplace({site->process, site->event.thread}, number);
    const std::size_t earlier = named_by.at({group.first().process, group.first().event.thread});
    group.detail = named_by.size() == known && groups[earlier].victim() == group.victim();
    const std::size_t main = group.detail ? earlier : number;
    order.emplace_back(group.victim(), !groups[main].culprit, group.victim() ? 0 : groups[main].sites.size(), main,
                       number);
  }
  std::sort(order.begin(), order.end());
  std::vector<SiteGroup> ordered;
  ordered.reserve(groups.size());
  for (const auto& key : order) ordered.push_back(std::move(groups[std::get<4>(key)]));
  return ordered;
}

}  // namespace

std::vector<SiteGroup> group_sites(const Finding& finding) {
  const std::set<std::string_view> culprits(finding.culprits.begin(), finding.culprits.end());
  const auto is_culprit = [&](const Site& site) { return !site.victim && culprits.contains(site.process); };
  std::vector<const Site*> sites;
  for (const Site& site : finding.sites) sites.push_back(&site);
  std::vector<SiteGroup> groups = group_by_key(sites, [&](const Site& site) {
    return std::tuple<bool, bool, const std::string&, const Stack&>(is_culprit(site), site.victim, site.call,
                                                                    site.stack);
  });
  for (SiteGroup& group : groups) group.culprit = is_culprit(group.first());
  return in_telling_order(std::move(groups));
}

std::vector<SiteGroup> group_threads(const Finding& finding) {
  std::vector<SiteGroup> groups = group_sites(finding);
  std::erase_if(groups, [](const SiteGroup& group) { return group.detail; });
  return groups;
}

std::vector<SiteGroup> split_by_arguments(const SiteGroup& group) {
  std::vector<SiteGroup> parts =
      group_by_key(group.sites, [](const Site& site) { return std::string_view(site.text); });
  for (SiteGroup& part : parts) part.culprit = group.culprit;
  return parts;
}

std::string fold_processes(std::span<const std::string> names) {
  std::vector<ProcessName> sorted;
  for (const std::string& name : names) sorted.push_back(read_process_name(name));
  std::sort(sorted.begin(), sorted.end());
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  if (sorted.empty()) return "no rank";

  std::span<const ProcessName> rest = sorted;
  std::string text = (sorted.size() == 1 ? "rank " : "ranks ") + take_folded_run(rest);
  while (!rest.empty()) {
    const std::size_t left = rest.size();
    const std::string run = take_folded_run(rest);
    if (left > 2 && text.size() + run.size() > folded_length_max) return text + " and " + format_count(left) + " more";
    text += ", " + run;
  }
  return text;
}

std::string fold_processes(std::span<const Site* const> sites) {
  std::vector<std::string> names;
  for (const Site* site : sites) names.push_back(site->process);
  return fold_processes(names);
}

}  // namespace mpirewind
