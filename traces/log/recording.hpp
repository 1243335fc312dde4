// A recording is a folder with one log for each process, which the recorder writes, and the small files that `record`
// adds: its claim, its notes on how the job ended, and the source lines of the call sites.
#pragma once

#include <filesystem>

#include "traces/trace.hpp"

namespace mpirewind {

// Whether this is a folder that holds logs, or that `record` has claimed.
bool is_recording(const std::filesystem::path& path);

// Links the logs into one trace. The job may still be running. Damage becomes the trace's gaps; InputError is thrown
// only if no process can be read at all.
Trace read_recording(const std::filesystem::path& folder);

}  // namespace mpirewind
