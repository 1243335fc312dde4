// From what the analyses found to the sentences of a report. Nothing here decides anything about the program.
#pragma once

#include <string>
#include <vector>

#include "replay/diagnosis/assessment.hpp"
#include "tools/report/report.hpp"

namespace mpirewind {

Report word(const Assessment& assessment);
Finding word(const Diagnosis& diagnosis);
// A line for each step, such as "rank 0's MPI_Recv at race.c:18 takes rank 2 instead of rank 1".
std::vector<std::string> word(const Story& story);
// It completes "since".
std::string word(const Unsettled& unsettled);

TraceSummary summary_of(const Trace& trace);

}  // namespace mpirewind
