// What a forced run of the real program says about a forecast. A plan makes the program do only what MPI allows, so any
// failure that it meets is real, whether or not it is the foretold one.
#pragma once

#include <string>
#include <vector>

#include "replay/report.hpp"
#include "replay/witnesses/witness.hpp"
#include "traces/force_plan.hpp"

namespace mpirewind {

struct ForcedRun {
  Trace trace;
  std::string recording;  // where it is, as the user would type it
  std::vector<StepResult> steps;
  std::optional<int> status;  // if the job ended by itself
  bool cut_off = false;  // it was ended with neither a proof of a hang nor a --hang-timeout, and might have gone on
};

enum class Confirmation : std::uint8_t { confirmed, refuted, unsettled };

struct ForcedRunJudgement {
  Confirmation ruling = Confirmation::unsettled;
  std::string reason;             // if unsettled
  std::vector<Finding> failures;  // the foretold one first, if it came
};

ForcedRunJudgement hear(const ForcedRunPlan& forecast, const ForcedRun& run);

// The report of the confirm command.
Report confirmation_report(const ForcedRunPlan& forecast, const ForcedRun& run);

}  // namespace mpirewind
