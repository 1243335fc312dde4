// The pictures of the HTML report. Each function returns markup, or nothing if there is nothing to show.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/report/report.hpp"
#include "tools/report/timeline.hpp"
#include "tools/report/wording/sweep.hpp"

namespace mpirewind {

// Who waits for whom, with like ranks folded and the culprits on top.
std::string draw_wait_graph(const Finding& finding);

std::string draw_timeline(const Trace& trace, const Timeline& timeline);

// The lines around a site, if its source file is on this machine.
std::string draw_source(const Site& site);

// Growth by cycle, carried on to the cycle that meets the ceiling.
std::string draw_growth(const Growth& growth, std::optional<std::uint64_t> first_failing_cycle);

// Simulated time at each value, in the order given, with the values that do not pass marked.
std::string draw_sweep(const std::string& varied, const std::vector<SweepPoint>& points);

}  // namespace mpirewind
