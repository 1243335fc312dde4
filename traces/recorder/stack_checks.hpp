// The words of the stack on which an unwinding rested: each return address, and each frame pointer, without which a
// stale address under a variable-length array would pass. While they are unchanged, so is the chain of callers.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "traces/recorder/processor.hpp"

namespace mpirewind::recorder {

struct UnwoundFrame {
  Word return_address;  // into this frame's function
  Word stack;           // its stack pointer at that call
  Word frame_pointer;
};

struct StackCheck {
  const Word* word;
  Word value;
};

// Innermost first, so that none is read unless its frame is there. `innermost` is the record of the function that the
// first frame has called. Nothing if the stack is not laid out as expected.
std::optional<std::vector<StackCheck>> checks_of(const FrameRecord& innermost, std::span<const UnwoundFrame> frames);

}  // namespace mpirewind::recorder
