#include "tools/report/time_table.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "traces/describe.hpp"
#include "traces/frames.hpp"
#include "traces/library_objects.hpp"

namespace mpirewind {
namespace {

using RowName = std::pair<std::string, std::string>;  // the call and the place

RowName row_name_of(const Trace& trace, const SiteTime& site) {
  const Stack& stack = trace.sites[site.site];
  const Frame* const entry = library_entry(stack);
  const Frame* const frame = shown_frame(stack);
  return {entry != nullptr ? name_of_entry(*entry) : std::string(name_of(site.function)),
          frame != nullptr ? place_of(*frame) : ""};
}

void add_times(TimeByProcess& sums, const TimeByProcess& more) {
  for (const auto& [process, time] : more) sums[process] += time;
}

TimeShare time_share_of(const Trace& trace, const TimeByProcess& times) {
  TimeShare share;
  for (const auto& [process, time] : times) {
    share.all += time;
    if (time > share.most) share = {share.all, trace.name_of(process), time};
  }
  return share;
}

}  // namespace

TimeTable time_table_of(const Trace& trace, const TimeProfile& profile) {
  std::map<RowName, SiteTime> sums;
  for (const SiteTime& site : profile.sites) {
    SiteTime& sum = sums[row_name_of(trace, site)];
    sum.calls += site.calls;
    sum.bytes.count += site.bytes.count;
    sum.inside += site.inside;
    add_times(sum.waited_for, site.waited_for);
    add_times(sum.path_before, site.path_before);
    add_times(sum.path_inside, site.path_inside);
  }
  TimeTable table;
  for (const auto& [name, sum] : sums) {
    table.push_back({name.first, name.second, sum.calls, sum.bytes, sum.inside, time_share_of(trace, sum.waited_for),
                     time_share_of(trace, sum.path_before), time_share_of(trace, sum.path_inside)});
  }
  std::ranges::stable_sort(table, std::greater(), &TimeRow::inside);
  return table;
}

std::vector<TimeChange> changes_between(const TimeTable& from, const TimeTable& to) {
  std::map<RowName, std::pair<Duration, Duration>> times;
  for (const TimeRow& row : from) times[{row.call, row.place}].first = row.path_before.all + row.path_inside.all;
  for (const TimeRow& row : to) times[{row.call, row.place}].second = row.path_before.all + row.path_inside.all;
  std::vector<TimeChange> changes;
  for (const auto& [name, time] : times) {
    if (time.first != time.second) changes.push_back({name.first, name.second, time.first, time.second});
  }
  std::ranges::stable_sort(changes, std::greater(),
                           [](const TimeChange& one) { return std::chrono::abs(one.to - one.from); });
  return changes;
}

}  // namespace mpirewind
