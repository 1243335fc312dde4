// The format drops communicators and some tags, so calls that were in order can read as if they were not. These look
// at the finished ranks together, and turn such misfits into gaps before they can become findings.
#pragma once

#include "traces/formats/simgrid/rank_reader.hpp"

namespace mpirewind::simgrid_format {

void audit_collectives(Reading& reading);

// Also settles which receives were from MPI_PROC_NULL: those for which no message is left.
void audit_messages(Reading& reading);

}  // namespace mpirewind::simgrid_format
