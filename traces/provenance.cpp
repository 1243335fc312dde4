#include "traces/provenance.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

constexpr std::string_view extrapolated_to = "EXTRAPOLATED_TO_SIZE";
constexpr std::string_view extrapolated_from = "EXTRAPOLATED_FROM";  // RANKS:SIZE:PATH

std::uint64_t take_scale_number(std::string_view& text) {
  const std::size_t end = std::min(text.find(':'), text.size());
  const std::int64_t number = parse_integer(text.substr(0, end)).value_or(0);
  text.remove_prefix(std::min(end + 1, text.size()));
  return static_cast<std::uint64_t>(std::max<std::int64_t>(number, 0));
}

}  // namespace

bool is_extrapolated(const Trace& trace) {
  return std::ranges::any_of(trace.settings, [](const auto& setting) { return setting.first == extrapolated_to; });
}

bool is_provenance_setting(std::string_view name) { return name == extrapolated_to || name == extrapolated_from; }

std::optional<Provenance> provenance_of(const Trace& trace) {
  if (!is_extrapolated(trace)) return std::nullopt;
  Provenance provenance{{trace.processes.size()}};
  for (const auto& [name, value] : trace.settings) {
    std::string_view rest = value;
    if (name == extrapolated_to) provenance.target.size = take_scale_number(rest);
    if (name != extrapolated_from) continue;
    const Scale scale{take_scale_number(rest), take_scale_number(rest)};
    if (scale.ranks > 0) provenance.sources.push_back({scale, std::string(rest)});
  }
  return provenance;
}

void set_provenance(const Provenance& provenance, Trace& trace) {
  std::erase_if(trace.settings, [](const auto& setting) { return is_provenance_setting(setting.first); });
  trace.settings.emplace_back(extrapolated_to, std::to_string(provenance.target.size));
  for (const auto& [scale, path] : provenance.sources)
    trace.settings.emplace_back(extrapolated_from, fmt::format("{}:{}:{}", scale.ranks, scale.size, path));
}

}  // namespace mpirewind
