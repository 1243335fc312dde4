#pragma once

#include <filesystem>

#include "traces/trace.hpp"

namespace mpirewind {

// Reads a trace in any format, which is recognised by content and never by name, and validates it. Damage that leaves
// a part readable becomes the trace's gaps; anything else throws InputError.
Trace load_trace(const std::filesystem::path& path);

}  // namespace mpirewind
