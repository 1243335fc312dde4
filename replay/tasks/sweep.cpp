#include "replay/tasks/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "models/fabric.hpp"
#include "models/words.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "replay/names.hpp"
#include "replay/options/setup.hpp"
#include "replay/tasks/replay.hpp"
#include "traces/error.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

enum class Axis : std::uint8_t { size, scale, eager_limit, ranks_per_node, cycles, library, fabric };

constexpr auto axis_names = std::to_array<std::string_view>(
    {"size", "scale-messages", "eager-limit", "ranks-per-node", "cycles", "library", "fabric"});

constexpr int steps_in_range = 8;
constexpr std::uint64_t default_size_max = 16 << 20;
constexpr std::uint64_t default_cycles_max = 10'000;
constexpr double swept_value_max = 0x1p50;

SweepPoint point_of(const Report& report, std::string value, std::string option) {
  const Verdict verdict = verdict_of(report);
  const auto gravest = std::ranges::max_element(report.findings, {}, &Finding::severity);
  std::string outcome;
  if (gravest != report.findings.end()) {
    outcome = fmt::format("{}: {}", name_of(gravest->kind), gravest->summary);
  } else if (!report.doubts.empty()) {
    outcome = report.doubts.front();
  } else if (report.replay->late_by > Duration{}) {
    outcome = "late by " + format_duration(*report.replay->late_by);
  }
  return {std::move(value), verdict, report.replay->simulated, std::move(outcome), std::move(option)};
}

Sweep sweep_models(const Trace& trace, Axis axis, std::string_view values, const WhatIf& others) {
  Sweep result{std::string(axis_names[index(axis)])};
  std::vector<std::string_view> names = split(values, ',');
  if (names.empty()) names = axis == Axis::library ? built_in_libraries() : built_in_fabrics();
  for (const std::string_view name : names) {
    Request request{others};
    (axis == Axis::library ? request.what_if.library : request.what_if.fabric) = name;
    result.points.push_back(
        point_of(replay(trace, request), std::string(name), fmt::format("--{} {}", result.varied, name)));
  }
  return result;
}

// A sweep of whole numbers. A scale is taken as the size that it gives the largest message, so that a step of one
// changes no message by more than a byte.
class NumberSweep {
 public:
  NumberSweep(const Trace& trace, Axis axis, const WhatIf& others)
      : program_(trace), axis_(axis), others_(&others), largest_(largest_message(trace)) {
    if (scales() && largest_ == Bytes{}) throw InputError("--vary: the trace has no message with a size to scale");
  }

  Sweep run(std::string_view values) {
    std::set<std::uint64_t> shown = numbers_in(values);
    const std::vector<std::uint64_t> asked(shown.begin(), shown.end());
    for (const std::uint64_t number : asked) report_at(number);
    Sweep result{std::string(axis_names[index(axis_)])};
    for (std::size_t upper = 1; upper < asked.size(); ++upper)
      bisect(asked[upper - 1], asked[upper], result.boundaries);
    for (const Boundary& boundary : result.boundaries) shown.insert({boundary.from - 1, boundary.from});
    for (const std::uint64_t number : shown)
      result.points.push_back(point_of(report_at(number), label(number), option(number)));
    return result;
  }

 private:
  bool scales() const { return axis_ == Axis::size || axis_ == Axis::scale; }
  double scale_for(std::uint64_t size) const { return static_cast<double>(size) / static_cast<double>(largest_.count); }

  std::uint64_t number_in(std::string_view text) const {
    double number = -1;
    if (axis_ == Axis::scale) {
      const double scale = parse_number(text).value_or(0);
      if (scale > 0) number = std::max(std::round(scale * static_cast<double>(largest_.count)), 1.0);
    } else if (axis_ == Axis::size || axis_ == Axis::eager_limit) {
      if (const auto size = parse_bytes(text)) number = static_cast<double>(size->count);
    } else {
      number = static_cast<double>(parse_integer(text).value_or(-1));
    }
    if (number < (axis_ == Axis::eager_limit ? 0 : 1) ||
        number > (axis_ == Axis::ranks_per_node ? UINT32_MAX : swept_value_max))
      throw InputError(fmt::format("--vary: {} is no value for {}", in_quotes(text), axis_names[index(axis_)]));
    return static_cast<std::uint64_t>(number);
  }

  std::pair<std::uint64_t, std::uint64_t> default_range() const {
    if (scales()) return {1, std::max(default_size_max, largest_.count)};
    if (axis_ == Axis::ranks_per_node) return {1, program_.trace().processes.size()};
    if (axis_ == Axis::cycles) return {10, default_cycles_max};
    return {0, program_.with_scale(others_->scale_messages.value_or(1)).scaled(largest_).count};
  }

  // In equal ratios.
  static void spread(std::uint64_t low, std::uint64_t high, std::set<std::uint64_t>& numbers) {
    numbers.insert({low, high});
    const auto start = static_cast<double>(std::max<std::uint64_t>(low, 1));
    for (int step = 1; step < steps_in_range && high > low; ++step) {
      const double ratio = std::pow(static_cast<double>(high) / start, static_cast<double>(step) / steps_in_range);
      numbers.insert(static_cast<std::uint64_t>(std::round(start * ratio)));
    }
  }

  std::set<std::uint64_t> numbers_in(std::string_view values) const {
    std::set<std::uint64_t> numbers;
    if (values.empty()) spread(default_range().first, default_range().second, numbers);
    for (const std::string_view item : split(values, ',')) {
      const std::size_t mark = item.find("..");
      const std::uint64_t low = number_in(item.substr(0, mark));
      const std::uint64_t high = mark == std::string_view::npos ? low : number_in(item.substr(mark + 2));
      if (high < low) throw InputError(fmt::format("--vary: the range {} does not ascend", in_quotes(item)));
      spread(low, high, numbers);
    }
    return numbers;
  }

  std::string label(std::uint64_t number) const {
    if (axis_ == Axis::scale) return fmt::format("{:.6g} ({})", scale_for(number), format_bytes({number}));
    return axis_ == Axis::size || axis_ == Axis::eager_limit ? format_bytes({number}) : format_count(number);
  }

  std::string option(std::uint64_t number) const {
    if (scales()) return fmt::format("--scale-messages {}", scale_for(number));
    return fmt::format("--{} {}", axis_names[index(axis_)], number);
  }

  const Report& report_at(std::uint64_t number) {
    if (const auto known = reports_.find(number); known != reports_.end()) return known->second;
    WhatIf what_if = *others_;
    if (scales()) what_if.scale_messages = scale_for(number);
    if (axis_ == Axis::eager_limit) what_if.eager_limit = Bytes{number};
    if (axis_ == Axis::cycles) what_if.cycles = number;
    if (axis_ == Axis::ranks_per_node) {
      what_if.ranks_per_node = static_cast<std::uint32_t>(number);
      what_if.host_file.reset();
    }
    return reports_[number] = replay(program_.trace(), {what_if});
  }

  // The message that fails need not be the largest.
  std::string failing_message(std::uint64_t size) {
    for (const Finding& finding : report_at(size).findings) {
      for (const Site& site : finding.sites) {
        if (site.victim || site.event.thread == ThreadId::none || others_->cycles) continue;
        const Bytes sent = program_.with_scale(scale_for(size)).size(program_.call(site.event).send);
        if (sent == Bytes{}) continue;
        return fmt::format(", where {} sends {}", call_at(program_.trace(), site.event), format_bytes(sent));
      }
    }
    return "";
  }

  void bisect(std::uint64_t low, std::uint64_t high, std::vector<Boundary>& found) {
    const Verdict below = verdict_of(report_at(low));
    const Verdict above = verdict_of(report_at(high));
    if (below == above) return;
    if (high - low > 1) {
      const std::uint64_t middle = low + (high - low) / 2;
      bisect(low, middle, found);
      return bisect(middle, high, found);
    }
    found.push_back({high, below, above,
                     fmt::format("the verdict turns from {} to {} at {} {}{}", name_of(below), name_of(above),
                                 axis_names[index(axis_)], label(high), scales() ? failing_message(high) : "")});
  }

  Program program_;
  Axis axis_;
  const WhatIf* others_;
  Bytes largest_;
  std::map<std::uint64_t, Report> reports_;
};

}  // namespace

std::vector<std::string> sweep_axes() { return {axis_names.begin(), axis_names.end()}; }

Sweep sweep(const Trace& trace, std::string_view vary, const WhatIf& others) {
  const std::size_t equals = std::min(vary.find('='), vary.size());
  const std::string_view name = trim(vary.substr(0, equals));
  const auto position = find_word(name, axis_names);
  if (!position) throw InputError(fmt::format("--vary: cannot vary {}{}", in_quotes(name), hint_for(name, axis_names)));
  const auto axis = as<Axis>(*position);
  const std::string_view values = trim(vary.substr(std::min(equals + 1, vary.size())));
  if (axis == Axis::library || axis == Axis::fabric) return sweep_models(trace, axis, values, others);
  return NumberSweep(trace, axis, others).run(values);
}

}  // namespace mpirewind
