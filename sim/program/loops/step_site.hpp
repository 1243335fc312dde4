// Counts the steps of a run whose early calls are not at hand, from how often each site was passed.
#pragma once

#include <optional>
#include <span>

#include "traces/site_passes.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// A site that is passed once in each step of the loop that the process was last in. Nothing if no site came twice.
std::optional<SitePasses> step_site(const Trace& trace, std::span<const SitePasses> passes);

}  // namespace mpirewind
