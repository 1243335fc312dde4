// Faults for the real program, which the recorder injects at its calls.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/faults/spec.hpp"
#include "traces/log/plan.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// Why the recorder cannot inject it, even with its ranges drawn, if that is so.
std::optional<std::string> why_only_simulated(const FaultSpec& spec);

// Whether it can strike a program of which there is no trace yet.
bool needs_no_trace(const FaultSpec& spec);

// Each once, and one for each rank of a list. Throws InputError for a bad value, and unless they need no trace.
std::vector<PlannedFault> plan_faults(const std::vector<FaultSpec>& specs);

// Those that the text of a force plan names.
std::vector<FaultSpec> faults_in_plan(std::string_view text);

// The same fault, set off by this call of the trace and by nothing else.
FaultSpec aimed_at(FaultSpec spec, const Trace& trace, EventRef event);

// Whether it leaves open both the rank and the call.
bool stands_for_each_site(const FaultSpec& spec);

// The first call of each site that the fault could strike.
std::vector<EventRef> sites_for(const FaultSpec& spec, const Trace& trace);

}  // namespace mpirewind
