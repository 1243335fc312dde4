// What the other ends of an event loop's messages show about it.
#pragma once

#include "sim/program/program.hpp"

namespace mpirewind {

// Fills in each branch's send, and each loop's `interchangeable` and `commutes`.
void follow_conversations(const Program& program, EventLoops& loops);

}  // namespace mpirewind
