#pragma once

#include <string>

#include "tools/report/report.hpp"
#include "tools/report/subject.hpp"

namespace mpirewind {

// JUnit XML with one test case for the verdict and one for each finding. An error is a failure, and an inconclusive
// verdict is a JUnit error, so that no dashboard shows green for what is not known.
std::string to_junit(const Report& report, const Subject& subject);

}  // namespace mpirewind
