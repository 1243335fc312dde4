// What a job's environment needs so that every process of it, on any host, loads the recorder.
#pragma once

#include <map>
#include <string>

#include "tools/job/folder.hpp"
#include "tools/job/job.hpp"

namespace mpirewind {

using JobVariables = std::map<std::string, std::string>;

// The variables to set. Throws InputError if the recorder is not where it was installed, or the plan is bad.
JobVariables recorder_variables(const JobOptions& options, const Claim& claim);

}  // namespace mpirewind
