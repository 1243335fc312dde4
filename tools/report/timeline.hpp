// The last calls of the few threads that a finding is about, in rows that follow cause and effect rather than a clock.
// Which message met which receive is not worked out here: it is seen by watching the Machine run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/report/finding.hpp"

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
    std::size_t collective = 0;  // the same above 0 for the members of one collective that waits for them all
    std::string epitaph;         // if the thread gets no further, such as "never returns"
    Mark mark = Mark::none;
  };

  struct Arrow {
    std::size_t from = 0;           // a box
    std::size_t lane = 0;           // of the receiver
    std::optional<std::size_t> to;  // the box that got the message; none if nobody took it
    bool changed = false;           // the other run matches this receive otherwise
  };

  std::string title;
  std::vector<ThreadId> lanes;
  std::vector<Box> boxes;  // lane by lane, from the top
  std::vector<Arrow> arrows;
};

// A site of an extended trace, or of another recording, may name an event that is another call here.
bool is_in_trace(const Trace& trace, const Site& site);

// Puts each box below the one before it and below the sends that it takes.
void assign_rows(Timeline& timeline);

// The recorded order, and the failing one if a witness leads there without a fault. Nothing if no site is a call of
// this trace.
std::vector<Timeline> timelines_of(const Trace& trace, const Finding& finding);

}  // namespace mpirewind
