#include <fmt/core.h>

#include <algorithm>

#include "replay/diagnosis/kinds.hpp"
#include "tools/report/html/figures.hpp"
#include "tools/report/html/svg.hpp"
#include "tools/report/phrases.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace chart {
namespace {

constexpr double left = 84;
constexpr double top = 40;
constexpr double height = 200;
constexpr double bottom = top + height;
constexpr double growth_width = 440;
constexpr double sweep_width = 960;
constexpr std::size_t dots_max = 100;
constexpr std::size_t sweep_labels_max = 12;

// Maps values to the picture, with zero at the lower left.
struct Axes {
  double width = 0;
  double x_max = 1;
  double y_max = 1;

  Point at(double x, double y) const { return {left + width * x / x_max, bottom - height * y / std::max(y_max, 1.0)}; }

  void draw(Svg& svg, const std::string& title, const std::string& x_title, const std::string& y_top) const {
    svg.text({left, 16}, title, "name start", 60);
    svg.line({left, top}, {left + width, top}, "grid");
    svg.line({left, bottom}, {left + width, bottom}, "axis");
    svg.line({left, top}, {left, bottom}, "axis");
    svg.text({left - 8, top + 4}, y_top, "small end");
    svg.text({left - 8, bottom + 4}, "0", "small end");
    svg.text({left + width / 2, bottom + 38}, x_title, "small faint");
  }

  std::string finish(const Svg& svg, const std::string& title) const { return svg.finish(left + width + 40, title); }
};

void draw_recorded_cycles(Svg& svg, const Axes& axes, const std::vector<std::uint64_t>& amounts) {
  const std::size_t dots = std::min(amounts.size(), dots_max);
  std::optional<Point> previous;
  for (std::size_t dot = 0; dot < dots; ++dot) {
    const std::size_t cycle = dots == 1 ? 0 : dot * (amounts.size() - 1) / (dots - 1);
    const Point point = axes.at(static_cast<double>(cycle + 1), static_cast<double>(amounts[cycle]));
    if (previous) svg.line(*previous, point, "series");
    svg.dot(point, "changed", fmt::format("cycle {}: {}", format_count(cycle + 1), format_count(amounts[cycle])));
    previous = point;
  }
}

std::string draw_growth_up_to(const Growth& growth, std::uint64_t cycles, std::uint64_t amount,
                              const std::string& title, bool with_ceiling) {
  const Axes axes{growth_width, static_cast<double>(cycles), static_cast<double>(amount)};
  Svg svg;
  axes.draw(svg, title, "cycle", phrase_amount(growth, amount));
  svg.text({left + growth_width, bottom + 18}, format_count(cycles), "small");
  svg.text({left, bottom + 18}, "0", "small");
  if (with_ceiling) {
    const double ceiling = axes.at(0, static_cast<double>(*growth.ceiling)).y;
    svg.line({left, ceiling}, {left + growth_width, ceiling}, "ceiling");
    svg.text({left + 8, ceiling + 16}, "ceiling: " + phrase_amount(growth, *growth.ceiling), "small alarm start");
    if (cycles > growth.by_cycle.size()) {
      svg.line(axes.at(static_cast<double>(growth.by_cycle.size()), static_cast<double>(growth.by_cycle.back())),
               {left + growth_width, ceiling}, "series dashed");
      svg.dot({left + growth_width, ceiling}, "fail", "");
      svg.text({left + growth_width, ceiling - 8}, "fails in cycle " + format_count(cycles), "small alarm end");
    }
  }
  draw_recorded_cycles(svg, axes, growth.by_cycle);
  return axes.finish(svg, title);
}

}  // namespace
}  // namespace chart

std::string draw_growth(const Growth& growth, std::optional<std::uint64_t> first_failing_cycle) {
  if (growth.by_cycle.empty()) return "";
  const std::uint64_t cycles = growth.by_cycle.size();
  const std::uint64_t most = std::ranges::max(growth.by_cycle);
  const std::uint64_t highest = std::max(most, growth.ceiling.value_or(0));
  const std::string title = growth.resource + ", as recorded";
  if (!growth.ceiling || first_failing_cycle.value_or(0) <= cycles) {
    const bool near = growth.ceiling && highest / 10 <= most;
    return chart::draw_growth_up_to(growth, cycles, near ? highest : most, title, near);
  }
  return chart::draw_growth_up_to(growth, cycles, most, title, false) +
         chart::draw_growth_up_to(growth, *first_failing_cycle, highest, "carried on to the ceiling", true);
}

std::string draw_sweep(const std::string& varied, const std::vector<SweepPoint>& points) {
  using namespace chart;
  Duration longest{};
  for (const SweepPoint& point : points) {
    if (point.verdict == Verdict::pass) longest = std::max(longest, point.simulated);
  }
  const Axes axes{sweep_width, static_cast<double>(points.size()), static_cast<double>(longest.count())};
  const double slot = sweep_width / axes.x_max;
  Svg svg;
  axes.draw(svg, "simulated time", varied, format_duration(longest));
  for (std::size_t number = 0; number < points.size(); ++number) {
    const SweepPoint& point = points[number];
    const Point at = axes.at(static_cast<double>(number) + 0.5, static_cast<double>(point.simulated.count()));
    const bool passes = point.verdict == Verdict::pass;
    const double bar_top = passes ? std::min(at.y, bottom - 2) : top;
    const double bar_width = std::min(0.8 * slot, 110.0);
    svg.box({at.x - bar_width / 2, bar_top}, {bar_width, bottom - bar_top}, name_of(point.verdict),
            point.value + ": " + point.outcome);
    if (number % (points.size() / (sweep_labels_max + 1) + 1) != 0) continue;
    svg.text({at.x, bottom + 18}, point.value, "small", 16);
    svg.text({at.x, bar_top - 6}, passes ? format_duration(point.simulated) : std::string(name_of(point.verdict)),
             passes ? "small" : "small alarm");
  }
  return axes.finish(svg, "simulated time by " + varied);
}

}  // namespace mpirewind
