#pragma once

#include <string>

namespace mpirewind {

// docs/calls.md, from the table of MPI functions.
std::string calls_page();

}  // namespace mpirewind
