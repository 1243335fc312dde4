// The steps that give the real program every answer of a recording again.
#pragma once

#include "sim/program/program.hpp"
#include "traces/force_plan.hpp"

namespace mpirewind {

// The first steps, one for each thread in order, expect its last call and so tell whether it came to its end.
ForcePlan plan_recorded_answers(const Program& program);

}  // namespace mpirewind
