// What is said of an extrapolation, and of findings that rest on one.
#pragma once

#include <string>
#include <vector>

#include "replay/tasks/onset.hpp"
#include "tools/report/report.hpp"

namespace mpirewind {

// "extrapolated to 36 ranks from recordings of 9, 16 and 25 ranks".
std::string describe(const Provenance& provenance);

// Gives the trace a gap for each thing that the laws do not.
void add_gaps(Extrapolated& result);
// What `extrapolate` prints. The gaps must have been added.
std::string extrapolation_text(const Extrapolated& result, bool whole);
// The loops and call sites, each with its laws.
std::string laws_text(const Extrapolation& extrapolation);

// Does nothing unless the diagnosis is of an extrapolated trace.
void word_extrapolation(const Diagnosis& diagnosis, Finding& finding);

// As word(task(...)), and for an extrapolated trace with the scale from which each finding shows.
Report word_with_onsets(const Assessor& task, const Trace& trace, const Request& request);

}  // namespace mpirewind
