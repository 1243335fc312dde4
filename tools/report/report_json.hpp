// A Report as JSON. Nothing is lost on the way there and back, but for bytes in names that are not UTF-8.
#pragma once

#include <string>
#include <string_view>

#include "tools/report/report.hpp"

namespace mpirewind {

std::string to_json(const Report& report);

// Throws InputError, naming `origin`, if the text is not a report of a schema that this release knows.
Report report_from_json(std::string_view text, std::string_view origin);

}  // namespace mpirewind
