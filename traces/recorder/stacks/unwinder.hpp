// Walks the stack of another thread.
#pragma once

#include <vector>

#include "traces/recorder/stacks/code_map.hpp"
#include "traces/recorder/stacks/snapshot.hpp"

namespace mpirewind::recorder {

struct UnwoundStack {
  std::vector<Word> instructions;  // innermost first; each lies in a binary of the map
  bool complete = false;           // it reaches the start of its thread
};

UnwoundStack unwind(const Snapshot& snapshot, CodeMap& code, Memory& memory);

}  // namespace mpirewind::recorder
