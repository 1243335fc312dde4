// Two messages that only their tags tell apart, where one tag counts the cycles and so comes to equal the other.
#pragma once

#include <cstdint>

#include "replay/diagnosis/assessment.hpp"

namespace mpirewind {

// A doubt, if within so many cycles a receive would take the message that it overtook in the recording.
void doubt_colliding_tags(const Program& program, std::uint64_t cycles, Assessment& assessment);

}  // namespace mpirewind
