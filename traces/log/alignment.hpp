// Makes a trace that can be replayed out of logs that have dropped their early calls, each up to another point.
//
// A call whose partner is among the dropped ones goes too. The counts of log/traffic.hpp say which those are: the first
// few on each channel, and the first few collectives on each communicator. A communicator whose making is lost is made
// anew by an MPI_Comm_create_group at the same site. Calls on other objects from before go, but for those in progress.
#pragma once

#include <map>

#include "traces/log/traffic.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// On each communicator that a process had at the start of its oldest era.
using EarlierTraffic = std::map<Handle, Traffic>;

// `earlier` has an entry for each process that has dropped calls.
void align_recent_calls(Trace& trace, const std::map<ProcessId, EarlierTraffic>& earlier);

}  // namespace mpirewind
