// A recording keeps the time of one host, which need not be the one on which `record` runs.
#pragma once

#include <filesystem>

#include "traces/units.hpp"

namespace mpirewind {

// The present, since 1970. It is this host's own time unless a process here shows how far that is off.
Duration time_of_day_in(const std::filesystem::path& recording);

}  // namespace mpirewind
