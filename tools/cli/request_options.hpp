// The options that several commands share.
#pragma once

#include <filesystem>

#include "models/faults/spec.hpp"
#include "replay/tasks/request.hpp"
#include "tools/cli/options.hpp"

namespace mpirewind {

Parameter& declare_trace(Options& options, std::filesystem::path& trace);

void declare_what_if(Options& options, WhatIf& what_if);

// All but --shard, which is Sharding's.
// For a command that runs the real program and simulates nothing.
void declare_real_faults(Options& options, WhatIf& what_if);
// Throws InputError for one that the recorder cannot inject.
std::vector<FaultSpec> real_faults_of(const WhatIf& what_if);
void declare_search(Options& options, SearchLimits& limits);

// Throws InputError for a model or a fault that cannot be read, before a long run is spent on finding that out.
void require_readable(const WhatIf& what_if);

}  // namespace mpirewind
