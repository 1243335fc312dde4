// Tags that the recorded library took and another would not.
#pragma once

#include <optional>

#include "models/setup.hpp"
#include "replay/diagnosis/assessment.hpp"

namespace mpirewind {

// An error above the chosen library's MPI_TAG_UB. `portable` only warns, above the least bound that MPI allows. Tags
// that are counted down from the bound move with it, and any other is in doubt once the program has asked for it.
std::optional<Diagnosis> high_tags(const Program& program, const Setup& setup);
// An error in the cycle in which tags that count up pass the bound of the named library, or else the recorded one.
std::optional<Diagnosis> forecast_high_tags(const Program& program, const Setup& setup);
// A tag that counts down may turn negative within so many cycles, or start higher in a longer run.
void doubt_falling_tags(const Program& program, std::uint64_t cycles, Assessment& assessment);

}  // namespace mpirewind
