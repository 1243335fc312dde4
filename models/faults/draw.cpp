// Turns specifications that stand for many faults into definite ones.
#include <fmt/format.h>

#include <algorithm>

#include "models/faults/fault.hpp"
#include "models/faults/values.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr std::string_view range_mark = "..";

bool names_members(std::string_view key) { return unit_of(key) == Unit::process || unit_of(key) == Unit::node; }

bool is_range(std::string_view key, std::string_view value) {
  return value.find(range_mark) != std::string_view::npos || (names_members(key) && equals_ignoring_case(value, "any"));
}

class FaultDrawer {
 public:
  FaultDrawer(const FaultSpec& spec, const Trace& trace, const Placement& placement, Random& random)
      : spec_(&spec), trace_(&trace), placement_(&placement), random_(&random), values_(spec, trace, placement) {}

  void draw_into(std::vector<FaultSpec>& faults) const {
    FaultSpec drawn = *spec_;
    for (auto& [key, value] : drawn.settings) {
      if (is_range(key, value)) value = draw_value(key, value);
    }
    bool present = true;
    if (const auto probability = drawn.get("probability"); probability && !strikes_messages(drawn.kind)) {
      present = random_->chance(values_.real("probability", *probability));
      drawn.erase("probability");
    }
    for (FaultSpec& one : spread(drawn)) {
      // A mistake is reported whether or not the fault came up.
      resolve_fault(one, *trace_, *placement_);
      if (present) faults.push_back(std::move(one));
    }
  }

 private:
  std::string spelled(std::string_view key, std::uint64_t number) const {
    if (unit_of(key) == Unit::process) return trace_->name_of(as<ProcessId>(number));
    return unit_of(key) == Unit::time ? format_duration_exact(Duration(number)) : std::to_string(number);
  }

  std::string draw_value(std::string_view key, std::string_view range) const {
    const Unit unit = unit_of(key);
    const std::size_t mark = range.find(range_mark);
    if (mark == std::string_view::npos) {
      const std::size_t all = unit == Unit::process ? placement_->process_count() : placement_->node_count();
      return spelled(key, random_->between(0, all - 1));
    }
    if (unit == Unit::function || unit == Unit::transport || unit == Unit::error)
      spec_->fail(fmt::format("'{}' takes no range", key));
    const std::string_view low = trim(range.substr(0, mark));
    const std::string_view high = trim(range.substr(mark + range_mark.size()));
    const bool real = unit == Unit::factor || unit == Unit::probability;
    if (real ? values_.real(key, low) > values_.real(key, high) : values_.whole(key, low) > values_.whole(key, high)) {
      spec_->fail(fmt::format("the range {} of '{}' does not ascend", in_quotes(range), key));
    }
    if (!real) return spelled(key, random_->between(values_.whole(key, low), values_.whole(key, high)));
    const double least = values_.real(key, low);
    const double most = values_.real(key, high);
    const double drawn = least + random_->fraction() * (most - least);
    const std::string brief = fmt::format("{:.4g}", drawn);
    const double rounded = values_.real(key, brief);
    return rounded >= least && rounded <= most ? brief : fmt::to_string(drawn);
  }

  std::vector<FaultSpec> spread(const FaultSpec& drawn) const {
    const std::string_view key = drawn.get("node") ? "node" : "rank";
    const std::vector<std::uint32_t> members = values_.list(key, drawn.get(key).value_or(""));
    if (members.size() < 2) return {drawn};
    std::vector<FaultSpec> copies(members.size(), drawn);
    for (std::size_t position = 0; position < members.size(); ++position)
      copies[position].set(key, spelled(key, members[position]));
    return copies;
  }

  const FaultSpec* spec_;
  const Trace* trace_;
  const Placement* placement_;
  Random* random_;
  FaultValues values_;
};

}  // namespace

bool leaves_to_chance(const FaultSpec& spec) {
  return spec.kind == FaultKind::jitter || std::ranges::any_of(spec.settings, [](const auto& setting) {
           return setting.first == "probability" || is_range(setting.first, setting.second);
         });
}

std::vector<FaultSpec> draw_faults(const std::vector<FaultSpec>& specs, const Trace& trace, const Placement& placement,
                                   Random& random) {
  std::vector<FaultSpec> faults;
  for (const FaultSpec& spec : specs) FaultDrawer(spec, trace, placement, random).draw_into(faults);
  return faults;
}

}  // namespace mpirewind
