// The events of one log: the calls that are over, the runs of failed polls, and the calls that were in progress.
#pragma once

#include <functional>

#include "traces/log/alignment.hpp"
#include "traces/log/call_table.hpp"
#include "traces/log/log.hpp"
#include "traces/site_passes.hpp"

namespace mpirewind {

// Is given each thread's events in order, with the log's number of the thread. It may throw Undecodable.
using EventSink = std::function<void(std::uint32_t thread, const Event& event)>;

// Of a log that lacks its early calls.
struct LogStart {
  EarlierTraffic traffic;
  Duration first_call{};  // after those that were kept for what they made
};

// `origin` is when the process entered MPI_Init, on the trace's clock. Records that make no sense become the log's
// damage.
LogStart read_events(Log& log, Duration origin, CallTable calls, const EventSink& sink);

// For each site of the log, since the process started.
std::vector<SitePasses> read_passes(const Log& log, Duration origin, CallTable calls);

}  // namespace mpirewind
