#pragma once

#include <vector>

#include "replay/diagnosis/diagnosis.hpp"
#include "replay/witnesses/witness_run.hpp"

namespace mpirewind {

// The failure of the same cause in this run, with evidence that is no weaker.
std::optional<Diagnosis> find_again(const WitnessRun& run, const Diagnosis& failure);

// Fewer choices that lead to the same failure. Earlier ones are dropped first, so that the latest remain.
std::vector<Choice> shrink(const Program& program, const Setup& setup, std::vector<Choice> choices,
                           const Diagnosis& failure, std::uint64_t steps_max);

}  // namespace mpirewind
