// The way from a wrapper to the real library and back. It runs inside other people's jobs: whatever goes wrong in the
// recorder, the call is made as the program asked.
#pragma once

#include "traces/recorder/library.hpp"
#include "traces/recorder/parameters.hpp"
#include "traces/recorder/processor.hpp"

namespace mpirewind::recorder {

// `frame` is the wrapper's FrameRecord.
int intercept(Binding& binding, Words& words, const void* frame);

// For a wrapper, of which this becomes a part.
[[gnu::always_inline]] inline int intercept(Binding& binding, Words& words) {
  if constexpr (processor == Processor::other) {
    const FrameRecord record{0, to_word(__builtin_return_address(0))};
    return intercept(binding, words, &record);
  }
  return intercept(binding, words, __builtin_frame_address(0));
}

}  // namespace mpirewind::recorder
