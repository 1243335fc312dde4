// One cause is one finding. Each analysis says all that it sees, and this decides which diagnosis gives way to which.
#pragma once

#include <vector>

#include "replay/diagnosis/assessment.hpp"

namespace mpirewind {

// Leaves the diagnoses that nothing explains, errors first, and the doubts and notes that those leave open.
void resolve(Assessment& assessment);

// Whether resolve() would drop `candidate`, if it came after these. It spares the work of completing it.
bool is_explained(const Diagnosis& candidate, const std::vector<Diagnosis>& earlier);

// The test for broken rules in the table of precedence, in rule_consequences.cpp.
bool follows_from_broken_rule(const Diagnosis& rule, const Diagnosis& effect);

}  // namespace mpirewind
