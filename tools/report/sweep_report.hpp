#pragma once

#include <string>
#include "tools/report/wording/sweep.hpp"

namespace mpirewind {

// A table of verdict and simulated time, and then each boundary.
std::string to_text(const Sweep& sweep);
std::string to_json(const Sweep& sweep);
std::string to_html(const Sweep& sweep);

}  // namespace mpirewind
