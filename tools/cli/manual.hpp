// The same description of the commands that --help prints, in other forms.
#pragma once

#include <string>

namespace mpirewind {

std::string man_page();
std::string markdown_reference();
std::string bash_completion();

}  // namespace mpirewind
