// A Forecast in the words of a report.
#pragma once

#include <functional>

#include "replay/analysis/resources/forecast.hpp"
#include "replay/report.hpp"

namespace mpirewind {

// Gives the finding the first failing cycle of each library, among the shortages that `concerns` it.
void add_failing_cycles(Finding& finding, const Forecast& forecast,
                        const std::function<bool(const Shortage&)>& concerns);

// What the first library meets beyond the recorded cycles: an error within --cycles, and without that option a warning
// if a known defect or the user's own limit is the cause.
void add_forecasts(const Forecast& forecast, const Setup& setup, Report& report);

// Whether each late cycle released all that it acquired.
bool is_balanced(const Forecast& forecast);

// What grows per cycle and where other libraries would give out, a line each.
std::vector<std::string> describe_forecast(const Forecast& forecast);

// The growth that was sampled in the process, or else in the one that leads the cycles, beside the model's.
std::vector<std::string> describe_measured_growth(const Forecast& forecast, const Setup& setup,
                                                  std::optional<ProcessId> process = {});

}  // namespace mpirewind
