#include "tools/report/sweep_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "replay/diagnosis/kinds.hpp"
#include "tools/report/html/page.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr int sweep_schema = 1;
constexpr std::size_t changes_shown_max = 5;

std::vector<std::string> conclusions_of(const Sweep& sweep) {
  std::vector<std::string> lines;
  for (const Boundary& boundary : sweep.boundaries) lines.push_back(boundary.text);
  const Verdict first = sweep.points.front().verdict;
  if (std::ranges::count(sweep.points, first, &SweepPoint::verdict) == std::ssize(sweep.points))
    lines.push_back(fmt::format("the verdict is {} at every value tried", name_of(first)));
  return lines;
}

}  // namespace

std::string to_text(const Sweep& sweep) {
  std::size_t width = sweep.varied.size();
  for (const SweepPoint& point : sweep.points) width = std::max(width, printable(point.value).size());
  std::string text;
  const auto add_row = [&](std::string_view value, std::string_view verdict, std::string_view time,
                           std::string_view outcome) {
    std::string row =
        fmt::format("{:<{}}  {:<12}  {:>9}  {}", printable(value), width, verdict, time, printable(outcome));
    row.erase(row.find_last_not_of(' ') + 1);
    text += row + '\n';
  };
  add_row(sweep.varied, "verdict", "simulated", "");
  for (const SweepPoint& point : sweep.points)
    add_row(point.value, name_of(point.verdict), format_duration(point.simulated), point.outcome);
  const std::vector<std::string> conclusions = conclusions_of(sweep);
  if (!conclusions.empty()) text += '\n';
  for (const std::string& line : conclusions) text += printable(line) + '\n';
  for (const WordedTable& table : word_changes(sweep, changes_shown_max)) text += '\n' + to_text(table);
  return text;
}

std::string to_json(const Sweep& sweep) {
  using SweepJson = nlohmann::ordered_json;
  SweepJson document{{"schema", sweep_schema},
                     {"varied", sweep.varied},
                     {"points", SweepJson::array()},
                     {"boundaries", SweepJson::array()}};
  for (const SweepPoint& point : sweep.points) {
    document["points"].push_back({{"value", point.value},
                                  {"option", point.option},
                                  {"verdict", name_of(point.verdict)},
                                  {"simulated_seconds", std::chrono::duration<double>(point.simulated).count()},
                                  {"outcome", point.outcome}});
  }
  for (const Boundary& boundary : sweep.boundaries) {
    document["boundaries"].push_back({{"from", boundary.from},
                                      {"below", name_of(boundary.below)},
                                      {"above", name_of(boundary.above)},
                                      {"text", boundary.text}});
  }
  if (!sweep.changes.empty()) document["time"] = {{"fastest", sweep.fastest}, {"slowest", sweep.slowest}};
  for (const TimeChange& change : sweep.changes) {
    document["time"]["changes"].push_back({{"call", change.call},
                                           {"place", change.place},
                                           {"from_ns", change.from.count()},
                                           {"to_ns", change.to.count()}});
  }
  return document.dump(2, ' ', false, SweepJson::error_handler_t::replace) + '\n';
}

std::string to_html(const Sweep& sweep) { return sweep_to_html(sweep, conclusions_of(sweep)); }

}  // namespace mpirewind
