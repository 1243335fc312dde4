// Whether a job that is still running can go on. Ending a healthy job is the worst that we can do, so no length of
// silence is a proof by itself: a program may wait for a timer, a file or a child for as long as it likes.
#pragma once

#include <cstdint>
#include <string>

#include "traces/trace.hpp"

namespace mpirewind {

enum class Liveness : std::uint8_t {
  may_go_on,   // nothing points to a hang
  looks_hung,  // a report would show a hang, but something that the trace does not show could still end it
  hung,        // every thread is in a blocking call that nothing can complete
};

struct LiveJudgement {
  Liveness liveness = Liveness::may_go_on;
  std::string description;  // of the hang, and then of what keeps it from being proven; a line without a full stop
};

LiveJudgement judge_live(const Trace& live);

}  // namespace mpirewind
