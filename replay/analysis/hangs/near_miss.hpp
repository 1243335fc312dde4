#pragma once

#include <string>
#include <vector>

#include "replay/finding.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

// Notes on why a receive or probe found nothing: messages that miss it by one field, or an earlier wildcard that took
// one from the same sender.
std::vector<std::string> near_misses(const Machine& machine, const Operation& receive);

// If the program had tried to cancel the send that this part of a call started, says so, with advice to fit.
bool note_failed_cancel(Finding& finding, const Program& program, EventRef send, std::uint32_t part);

// The same for a message that no receive takes, or else if its receiver had cancelled one that would.
bool note_cancel(Finding& finding, const Machine& machine, const Operation& message);

}  // namespace mpirewind
