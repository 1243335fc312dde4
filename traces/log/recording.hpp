// A recording is a folder with one log for each process, which the recorder writes, and the small files that `record`
// adds: its claim, its notes on how the job ended, and the source lines of the call sites.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "traces/site_passes.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// Whether this is a folder that holds logs, or that `record` has claimed.
bool is_recording(const std::filesystem::path& path);

// Links the logs into one trace. The job may still be running. Damage becomes the trace's gaps; InputError is thrown
// only if no process can be read at all.
Trace read_recording(const std::filesystem::path& folder);

// What the ends of the logs show. Reading them takes no longer for a long run than for a short one.
struct RecentCalls {
  Trace trace;
  std::vector<std::optional<Call>> last_calls;  // of each thread, unless that was long before its process's last
  std::vector<SitePasses> passes;               // of the first process that has come to a site twice
  bool is_aligned = false;  // the trace can be replayed, which is seen to only while the job runs and is quiet
  bool is_over = false;
  std::optional<Duration> suspended;  // for this long, its processes have been alive without a pulse
};

RecentCalls read_recent_calls(const std::filesystem::path& folder);

}  // namespace mpirewind
