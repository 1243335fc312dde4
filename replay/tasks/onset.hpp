// From which number of ranks, and from which problem size, the findings on an extrapolated trace show.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "replay/diagnosis/assessment.hpp"
#include "replay/tasks/request.hpp"
#include "sim/program/extrapolation/extrapolation.hpp"

namespace mpirewind {

// Along one axis, with the other as in the trace.
struct FirstFailure {
  std::uint64_t value = 0;
  std::uint64_t lowest = 0;    // that was recorded, and below which nothing is tried
  std::uint64_t all_from = 0;  // every value from `lowest` to below this was tried; halving found the rest
  bool has_blanks = false;     // at some of the smaller values the laws do not hold
};

struct FirstFailures {
  std::optional<FirstFailure> ranks;
  std::optional<FirstFailure> size;
};

using Assessor = std::function<Assessment(const Program&, const Request&)>;

// One for each diagnosis of `found`, which `task` gave for the extrapolation's target.
std::vector<FirstFailures> find_onsets(const Extrapolation& extrapolation, const Assessment& found,
                                       const Assessor& task, Request request);

// Fits the laws again from the recordings that the trace names. Null if they are gone, or no longer give this trace.
std::unique_ptr<Extrapolation> extrapolation_behind(const Trace& trace);

}  // namespace mpirewind
