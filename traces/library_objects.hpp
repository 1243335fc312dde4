// Objects of the libraries that lie between programs and MPI, in those libraries' own words.
#pragma once

#include <string>

#include "traces/trace.hpp"

namespace mpirewind {

// "H5Fcreate", or the library's file if the function has no name.
std::string name_of_entry(const Frame& entry);
// How to release what this function made, such as "H5Pclose".
std::string releaser_for(const Frame& entry);
// Whether its library is known to leave the release of what it makes to the program.
bool hands_out_objects(const Frame& entry);

}  // namespace mpirewind
