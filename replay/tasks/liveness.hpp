// Whether a job that is still running can go on. Ending a healthy job is the worst that we can do, so no length of
// silence is a proof by itself: a program may wait for a timer, a file or a child for as long as it likes.
#pragma once

#include <cstdint>
#include <optional>

#include "replay/diagnosis/diagnosis.hpp"

namespace mpirewind {

enum class Liveness : std::uint8_t {
  may_go_on,   // nothing points to a hang
  looks_hung,  // a report would show a hang, but something that the trace does not show could still end it
  hung,        // every thread is in a blocking call that nothing can complete
};

struct LiveJudgement {
  Liveness liveness = Liveness::may_go_on;
  std::optional<Diagnosis> hang;  // unless it may go on
  std::optional<WayOn> way_on;    // if it only looks hung
};

LiveJudgement judge_live(const Program& live);

}  // namespace mpirewind
