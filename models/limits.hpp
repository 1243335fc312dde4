#pragma once

#include <vector>

#include "models/setup.hpp"

namespace mpirewind {

// The library under the recording's `ulimit -n` and the user's --limit options. Throws InputError for a bad one.
Library with_limits(Library library, const Trace& recording, const WhatIf& what_if);

// `first`, and then likewise each other built-in library whose ceilings are known.
std::vector<Library> libraries_to_compare(const Library& first, const Trace& recording, const WhatIf& what_if);

// Whether the recording ran on this very library, so that what it survived is no fault of the library's.
bool was_recorded_on(const Library& library, const Setup& setup);

}  // namespace mpirewind
