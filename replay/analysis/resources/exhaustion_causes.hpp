// Explains the failures in a recording that come from a ceiling or from a known defect of its library.
#pragma once

#include "replay/analysis/resources/forecast.hpp"
#include "replay/report.hpp"

namespace mpirewind {

// Whether some call that acquires anything, or that sends through the attached buffer, was refused or died in.
bool has_failed_acquisition(const Trace& trace);

// The exhaustion that such a call shows, if any. The forecast is that of the recorded library.
std::vector<Finding> explain_failed_acquisitions(const Forecast& forecast, const Setup& setup);

// Blames the library for a crash that one of its known defects fits.
void blame_crash(Finding& crash, const Trace& trace, const Setup& setup);

// Says in which cycle the crash lies, and whether those before it were balanced.
void place_crash(Finding& crash, const Forecast& forecast);

}  // namespace mpirewind
