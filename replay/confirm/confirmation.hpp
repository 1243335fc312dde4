// What a forced run of the real program says about its plan. Faults aside, a plan makes the program do only what MPI
// allows, so any failure that it meets is real, whether or not it is the foretold one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "replay/diagnosis/diagnosis.hpp"
#include "traces/force_plan.hpp"

namespace mpirewind {

struct ForcedRun {
  Program program;        // which owns its trace
  std::string recording;  // where it is, as the user would type it
  std::vector<StepResult> steps;
  std::optional<int> status;  // if the job ended by itself
  bool cut_off = false;  // it was ended with neither a proof of a hang nor a --hang-timeout, and might have gone on
};

struct Confirmation {
  bool confirmed = false;
  std::optional<Unsettled> unsettled;  // with neither, it is refuted
  std::vector<Diagnosis> failures;     // the foretold one first, if it came
};

Confirmation judge_forced_run(const ForcedRunPlan& plan, const ForcedRun& run);

}  // namespace mpirewind
