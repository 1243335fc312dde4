// From the routes that a search brings back to findings, each with its story, its thresholds and its witness.
#pragma once

#include "replay/options/setup.hpp"
#include "replay/report.hpp"
#include "replay/search/search_yield.hpp"

namespace mpirewind {

// Adds those whose cause the report lacks, or holds on weaker evidence.
void add_failures(const Program& program, const Setup& setup, const std::vector<Route>& routes, Report& report);

}  // namespace mpirewind
