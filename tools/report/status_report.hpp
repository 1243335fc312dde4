// What `status` prints.
#pragma once

#include <string>

#include "replay/tasks/job_status.hpp"

namespace mpirewind {

// `step_time` is how long a step takes, if that is known. Past `groups_max`, groups are only counted.
std::string status_text(const JobStatus& status, Duration step_time, const std::string& recording,
                        std::size_t groups_max);
std::string status_json(const JobStatus& status, Duration step_time);

}  // namespace mpirewind
