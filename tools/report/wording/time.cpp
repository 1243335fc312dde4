#include "tools/report/wording/time.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

std::string name_of_row(const std::string& call, const std::string& place) {
  return place.empty() ? call : call + " at " + place;
}

std::string percent_of(Duration part, Duration whole) {
  return fmt::format("{:.0f}%", 100 * std::chrono::duration<double>(part) / whole);
}

std::string whose(const TimeShare& share) {
  if (share.most == share.all) return "rank " + share.most_by;
  return fmt::format("rank {} ({}) and others", share.most_by, percent_of(share.most, share.all));
}

std::string with_sign(Duration change) {
  return (change < Duration() ? "-" : "+") + format_duration(std::chrono::abs(change));
}

WordedTable cut_to(std::size_t rows_max, WordedTable table) {
  const std::size_t rows = table.rows.size() - (table.has_headings ? 1 : 0);
  table.left_out = rows - std::min(rows, rows_max);
  table.rows.resize(table.rows.size() - table.left_out);
  return table;
}

WordedTable word_path(std::string_view run, const TimeTable& times) {
  std::vector<std::pair<Duration, std::string>> parts;
  Duration length{};
  const auto add = [&](const TimeShare& share, std::string_view where, const TimeRow& row) {
    length += share.all;
    if (share.all > Duration())
      parts.emplace_back(share.all, fmt::format("{} {}, on {}", where, name_of_row(row.call, row.place), whose(share)));
  };
  for (const TimeRow& row : times) {
    add(row.path_before, "computing up to", row);
    add(row.path_inside, "in", row);
  }
  std::ranges::stable_sort(parts, std::greater(), [](const auto& part) { return part.first; });
  WordedTable table{fmt::format("{} critical path: {}", run, format_duration(length)), 2};
  for (const auto& [time, what] : parts) table.rows.push_back({format_duration(time), percent_of(time, length), what});
  return table;
}

WordedTable word_sites(std::string_view run, const TimeTable& times) {
  WordedTable table{fmt::format("{} time in calls, summed over the ranks:", run),
                    4,
                    {{"time", "waiting", "calls", "bytes", "call", "waited for"}},
                    true};
  for (const TimeRow& row : times) {
    if (row.inside == Duration()) continue;
    const bool waited = row.waited_for.all > Duration();
    table.rows.push_back({format_duration(row.inside), waited ? format_duration(row.waited_for.all) : "-",
                          format_count(row.calls), row.bytes == Bytes() ? "-" : format_bytes_rounded(row.bytes),
                          name_of_row(row.call, row.place), waited ? whose(row.waited_for) : ""});
  }
  return table;
}

}  // namespace

WordedTable word_changes(const std::string& between, const std::vector<TimeChange>& changes, std::size_t rows_max) {
  WordedTable table{.figures = 3, .rows = {{"change", "from", "to", "in and before"}}, .has_headings = true};
  Duration all{};
  for (const TimeChange& one : changes) {
    all += one.to - one.from;
    table.rows.push_back({with_sign(one.to - one.from), format_duration(one.from), format_duration(one.to),
                          name_of_row(one.call, one.place)});
  }
  table.title =
      fmt::format("{} the critical path {}", between, changes.empty() ? "is the same" : "changes by " + with_sign(all));
  if (changes.empty()) return {table.title};
  return cut_to(rows_max, std::move(table));
}

std::vector<WordedTable> word_times(const Report& report, std::size_t rows_max) {
  std::vector<WordedTable> tables;
  for (const auto& [run, times] :
       {std::pair("simulated", &report.simulated_time), std::pair("recorded", &report.recorded_time)}) {
    for (const WordedTable& table : {word_path(run, *times), word_sites(run, *times)}) {
      if (table.rows.size() > (table.has_headings ? 1 : 0)) tables.push_back(cut_to(rows_max, table));
    }
  }
  if (report.baseline)
    tables.push_back(word_changes("from " + report.baseline->file, report.baseline->changes, rows_max));
  return tables;
}

std::string to_text(const WordedTable& table) {
  std::vector<std::size_t> widths(table.rows.empty() ? 0 : table.rows.front().size());
  for (const auto& row : table.rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], printable(row[column]).size());
  }
  std::string text = printable(table.title) + '\n';
  for (const auto& row : table.rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      text += column < table.figures ? fmt::format("  {:>{}}", cell, widths[column])
                                     : fmt::format("  {:<{}}", cell, widths[column]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return table.left_out == 0 ? text : text + fmt::format("  and {} more\n", format_count(table.left_out));
}

}  // namespace mpirewind
