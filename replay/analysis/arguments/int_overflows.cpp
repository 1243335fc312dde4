// The counts and displacements that no longer fit an int when a what-if or an extrapolation makes messages larger.
#include <algorithm>
#include <map>
#include <numeric>

#include "replay/analysis/analyses.hpp"
#include "traces/displacements.hpp"
#include "traces/first_calls.hpp"
#include "traces/place.hpp"
#include "traces/predefined.hpp"
#include "traces/provenance.hpp"

namespace mpirewind {
namespace {

// The room of a receive need not grow with its message.
bool has_counts(const Call& call, Side Call::*half) {
  const Action action = semantics(call.function).action;
  if (action == Action::collective || action == Action::window_access) return true;
  return half == &Call::send && (action == Action::send || action == Action::send_receive);
}

// Where the trace lacks them, the blocks that are received lie at best side by side, with the largest last.
double highest_displacement(const Trace& trace, const Call& call, Side Call::*half) {
  const Side& side = call.*half;
  const List& counts = trace.lists[side.counts];
  const std::span<const std::int64_t> known = displacements_of(trace, call, half);
  if (counts.empty() || !is_v_or_w_form(call.function) || has_wide_displacements(call.function)) return 0;
  if (known.empty() && half == &Call::receive)
    return std::accumulate(counts.begin(), counts.end(), 0.0) - static_cast<double>(std::ranges::max(counts));
  double highest = 0;
  for (std::size_t member = 0; member < known.size(); ++member) {
    if (counts[member] > 0) highest = std::max(highest, static_cast<double>(known[member]));
  }
  return highest;
}

// The argument that is nearest to the limit.
IntOverflow highest_int_in(const Trace& trace, const Call& call) {
  IntOverflow highest;
  for (const auto half : {&Call::send, &Call::receive}) {
    const Side& side = call.*half;
    if (call.large_counts || !has_counts(call, half) || trace.types[side.type] == untyped_bytes()) continue;
    const List& counts = trace.lists[side.counts];
    const std::size_t largest = counts.empty() ? 0 : std::ranges::max_element(counts) - counts.begin();
    const auto count = static_cast<double>(counts.empty() ? side.count : counts[largest]);
    const double displacement = highest_displacement(trace, call, half);
    const double value = std::max(count, displacement);
    const double size = static_cast<double>(size_of(trace, side, largest).count) * (INT32_MAX + 1.0) / value;
    if (value > highest.value && size > 0)
      highest = {displacement > count, value, {static_cast<std::uint64_t>(std::min(std::ceil(size), 0x1p62))}};
  }
  return highest;
}

}  // namespace

void predict_int_overflows(AnalysisInput& input, Assessment& assessment) {
  const Trace& trace = input.trace();
  const double scale = input.setup.scale();
  if (scale <= 1 && !is_extrapolated(trace)) return;
  double nearest = 0;
  const auto overflows = [&](ThreadId /*thread*/, const Call& call) {
    const double value = highest_int_in(trace, call).value;
    nearest = std::max(nearest, value);
    return value * scale > INT32_MAX;
  };
  std::map<std::string, Diagnosis> by_line;
  for (const EventRef event : first_calls_where(trace, overflows)) {
    IntOverflow overflow = highest_int_in(trace, trace.call(event));
    overflow.value *= scale;
    const Diagnosis first{.program = input.program.with_scale(scale),
                          .kind = Kind::invalid_argument,
                          .evidence = Evidence::predicted,
                          .cause = overflow,
                          .threshold = overflow.from};
    by_line.try_emplace(place_key(trace, event), first).first->second.add_culprit(event);
  }
  for (auto& [line, diagnosis] : by_line) assessment.add(std::move(diagnosis));
  if (!by_line.empty() || nearest == 0 || scale <= 1) return;
  const auto is_nearest = [&](ThreadId /*thread*/, const Call& call) {
    return highest_int_in(trace, call).value == nearest;
  };
  const EventRef call = first_calls_where(trace, is_nearest).front();
  assessment.notes.emplace_back(FirstIntOverflow{call, highest_int_in(trace, trace.call(call))});
}

}  // namespace mpirewind
