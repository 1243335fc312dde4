// The whole timeline in the Trace Event format, which the Perfetto viewer opens: a track for each thread, a slice for
// each call, and a flow for each message. It is written as the Machine runs, so its length costs no memory.
#pragma once

#include <filesystem>
#include <memory>

#include "sim/run/run.hpp"

namespace mpirewind {

// Writes the run that it watches, in simulated time.
std::unique_ptr<Watcher> make_perfetto_watcher(const std::filesystem::path& file);

// Writes every call at its recorded time.
void write_recorded_perfetto(const std::filesystem::path& file, const Trace& trace);

}  // namespace mpirewind
