// The sentences about a search that merged shards need as well as one report.
#pragma once

#include <string>
#include <vector>

#include "tools/report/report.hpp"

namespace mpirewind {

// "MPI_Send at halo.c:41" for what place_key() gives.
std::string phrase_place_key(const std::string& key);
// How many call sites have a freedom, and where not every answer was tried.
std::string phrase_sites(const SearchSummary& search);
std::vector<std::string> phrase_fault_runs(const FaultRuns& runs);

}  // namespace mpirewind
