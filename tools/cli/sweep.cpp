#include "tools/cli/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "models/fabric.hpp"
#include "models/setup.hpp"
#include "models/words.hpp"
#include "replay/tasks/replay.hpp"
#include "replay/tasks/request.hpp"
#include "traces/error.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr int steps_in_range = 8;
constexpr std::uint64_t default_size_max = 16 << 20;
constexpr std::uint64_t default_cycles_max = 10'000;
constexpr double swept_value_max = 0x1p50;

SweepResult sweep_models(const Program& program, Axis axis, std::string_view values, const WhatIf& others) {
  SweepResult result{axis};
  std::vector<std::string_view> names = split(values, ',');
  if (names.empty()) names = axis == Axis::library ? built_in_libraries() : built_in_fabrics();
  for (const std::string_view name : names) {
    Request request{others};
    (axis == Axis::library ? request.what_if.library : request.what_if.fabric) = name;
    result.values.push_back({.name = std::string(name), .assessment = replay(program, request)});
  }
  return result;
}

class NumberSweep {
 public:
  NumberSweep(const Program& program, Axis axis, const WhatIf& others)
      : program_(program), axis_(axis), others_(&others), largest_(largest_message(program.trace())) {
    if (scales() && largest_ == Bytes{}) throw InputError("--vary: the trace has no message with a size to scale");
  }

  SweepResult run(std::string_view values) {
    std::set<std::uint64_t> shown = numbers_in(values);
    const std::vector<std::uint64_t> asked(shown.begin(), shown.end());
    for (std::size_t upper = 1; upper < asked.size(); ++upper) bisect(asked[upper - 1], asked[upper], shown);
    SweepResult result{axis_};
    for (const std::uint64_t number : shown) result.values.push_back(std::move(value_at(number)));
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

  SweptValue& value_at(std::uint64_t number) {
    if (const auto known = values_.find(number); known != values_.end()) return known->second;
    WhatIf what_if = *others_;
    if (scales()) what_if.scale_messages = scale_for(number);
    if (axis_ == Axis::eager_limit) what_if.eager_limit = Bytes{number};
    if (axis_ == Axis::cycles) what_if.cycles = number;
    if (axis_ == Axis::ranks_per_node) {
      what_if.ranks_per_node = static_cast<std::uint32_t>(number);
      what_if.host_file.reset();
    }
    return values_[number] = {.number = number,
                              .scale = what_if.scale_messages.value_or(1),
                              .assessment = replay(program_, {what_if})};
  }

  void bisect(std::uint64_t low, std::uint64_t high, std::set<std::uint64_t>& shown) {
    if (verdict_of(value_at(low).assessment) == verdict_of(value_at(high).assessment)) return;
    if (high - low > 1) {
      const std::uint64_t middle = low + (high - low) / 2;
      bisect(low, middle, shown);
      return bisect(middle, high, shown);
    }
    value_at(high).turns = true;
    shown.insert({low, high});
  }

  const Program& program_;
  Axis axis_;
  const WhatIf* others_;
  Bytes largest_;
  std::map<std::uint64_t, SweptValue> values_;
};

}  // namespace

SweepResult sweep(const Program& program, std::string_view vary, const WhatIf& others) {
  const std::size_t equals = std::min(vary.find('='), vary.size());
  const std::string_view name = trim(vary.substr(0, equals));
  const auto position = find_word(name, axis_names);
  if (!position) throw InputError(fmt::format("--vary: cannot vary {}{}", in_quotes(name), hint_for(name, axis_names)));
  const auto axis = as<Axis>(*position);
  const std::string_view values = trim(vary.substr(std::min(equals + 1, vary.size())));
  if (axis == Axis::library || axis == Axis::fabric) return sweep_models(program, axis, values, others);
  return NumberSweep(program, axis, others).run(values);
}

}  // namespace mpirewind
