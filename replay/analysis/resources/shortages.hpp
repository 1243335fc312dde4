// Shortages and known defects as diagnoses. The caller sets the evidence and the cycle.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "replay/analysis/resources/forecast.hpp"
#include "replay/diagnosis/diagnosis.hpp"

namespace mpirewind {

Limit limit_of(const Ceiling& ceiling);

// The shortages are of one ceiling, and the first one is explained. Only what was made from `since` on can be what
// grows.
Diagnosis exhaustion_of(const Program& program, const Placement& placement, std::span<const Shortage> shortages,
                        Position since = 0);
Diagnosis overflow_of(const Program& program, const Setup& setup, std::span<const BufferUse> overflows,
                      BufferOverflow circumstances = {});
// The encounters are of one defect.
Diagnosis defect_of(const Program& program, std::span<const Encounter> encounters);

// The defect by which the library itself uses up the resource, if that is what happens here.
const KnownDefect* defect_behind(const Trace& trace, const Shortage& shortage);
void blame_defect(Diagnosis& diagnosis, const Library& library, const KnownDefect& defect);

// The rest is in forecasts.cpp.

// Makes it a forecast for this cycle, which without --cycles is a warning. Tells whether --cycles may reach it.
bool place_ahead(Diagnosis& diagnosis, const Cycles& cycles, const Setup& setup, std::uint64_t cycle,
                 const std::optional<FailsWithin>& range = std::nullopt);
// Adds the first failing cycle of each library, among the shortages that `concerns` it.
void add_failing_cycles(Diagnosis& diagnosis, const Forecast& forecast,
                        const std::function<bool(const Shortage&)>& concerns);
// Whether each late cycle released all that it acquired.
bool is_balanced(const Forecast& forecast);
// What the recorded library's model takes more in each cycle, for the process's MPI objects.
double modelled_rate(const Forecast& forecast, const Setup& setup, ProcessId process, Resource resource);
// What was sampled in this process, if anything.
std::optional<MeasuredGrowth> measured_growth(const Forecast& forecast, const Setup& setup, ProcessId process);
bool connects_jobs(const Trace& trace);

}  // namespace mpirewind
