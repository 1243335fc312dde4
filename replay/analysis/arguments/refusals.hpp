// Invalid arguments that a recording shows: in calls that the library rejected or died in, and in those that it let
// pass unchecked.
#pragma once

#include <vector>

#include "models/library.hpp"
#include "replay/report.hpp"

namespace mpirewind {

// `library` judges the tags. Calls whose failure the report explains already are left out.
std::vector<Finding> describe_refusals(const Trace& trace, const Library& library, const Report& report);

}  // namespace mpirewind
