#pragma once

#include <string>
#include <string_view>

namespace mpirewind {

// Text that stays text in an element or a quoted attribute of XML, HTML or SVG.
std::string escape_markup(std::string_view text);

// The same for text of several lines.
std::string escape_markup_lines(std::string_view text);

}  // namespace mpirewind
