// Reads the part of a plan's file (traces/log/plan.hpp) that concerns this process.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "traces/log/plan.hpp"

namespace mpirewind::recorder {

struct OwnPlan {
  std::uint64_t job = 0;
  LoggedPlan plan;                      // with this process's steps only
  std::vector<ExpectedThread> threads;  // none unless every call is to be as recorded
  bool fits_job = true;                 // false in a rerun whose recording has no such process, in a job of this size
};

// Nothing if the file cannot be read.
std::optional<OwnPlan> read_own_plan(const std::string& path, const std::string& folder, int rank, int job_size);

}  // namespace mpirewind::recorder
