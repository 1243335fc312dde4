// Shortages and known defects as findings. The caller sets the evidence, its basis, and the cycle.
#pragma once

#include <span>

#include "replay/analysis/resources/attached_buffer.hpp"
#include "replay/analysis/resources/defect_watch.hpp"
#include "replay/analysis/resources/ledger.hpp"
#include "replay/finding.hpp"

namespace mpirewind {

// The breaches are of one ceiling, and the first one is explained. Only what was made from `since` on can be what
// grows.
Finding describe_exhaustion(const Trace& trace, const Placement& placement, std::span<const Breach> breaches,
                            Position since = 0);
Finding describe_overflow(const Trace& trace, std::span<const BufferUse> overflows, Bytes overhead);
// The encounters are of one defect.
Finding describe_defect(const Program& program, const Library& library, std::span<const Encounter> encounters);

// Lays the finding at the library's door, with the defect's versions, source and workaround.
void blame_defect(Finding& finding, const Library& library, const KnownDefect& defect);

// The defect by which the library itself uses up the resource, if that is what happens here.
const KnownDefect* defect_behind(const Trace& trace, const Breach& breach);

// "2,046 communicator ids".
std::string describe(const Ceiling& ceiling);
// "1 communicator and 2 requests".
std::string describe(const Holdings& held);

// Adds a culprit at this call.
void add_site(Finding& finding, const Trace& trace, EventRef event);
// Sets the cycle, and ends the summary with it.
void place_in_cycle(Finding& finding, std::optional<std::uint64_t> cycle);

}  // namespace mpirewind
