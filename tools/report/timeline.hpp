// The last calls of the few threads that a finding is about, in rows that follow cause and effect rather than a clock.
// Which message met which receive is not worked out here: it is seen by watching the Machine run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "replay/finding.hpp"

namespace mpirewind {

struct Timeline {
  enum class Mark : std::uint8_t { none, changed, victim, culprit };

  struct Box {
    EventRef event;
    Call call;  // as made in this run
    std::size_t lane = 0;
    std::size_t row = 0;
    Position skipped = 0;  // calls of the thread between the box above and this one
    bool returned = true;
    Mark mark = Mark::none;
  };

  struct Arrow {
    std::size_t from = 0;           // a box
    std::size_t lane = 0;           // of the receiver
    std::optional<std::size_t> to;  // the box that got the message; none if nobody took it
    bool changed = false;           // the other run matches this receive otherwise
  };

  std::vector<ThreadId> lanes;
  std::vector<Box> boxes;  // lane by lane, from the top
  std::vector<Arrow> arrows;
};

// The recorded order, and the failing one if the finding has a witness. Nothing if no site is a call of this trace.
std::vector<Timeline> timelines_of(const Trace& trace, const Finding& finding);

}  // namespace mpirewind
