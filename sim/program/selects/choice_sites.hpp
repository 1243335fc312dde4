// The call sites whose other outcomes a search cannot follow, since the trace holds one reaction of the program only.
#pragma once

#include <cstddef>
#include <vector>

#include "sim/program/program.hpp"

namespace mpirewind {

// A poll that succeeded while another one of its loop was still failing.
struct PollRace {
  EventRef winner;
  Duration margin{};  // by which it came first
};

// Two threads of a process probe for the same messages and then receive, so both could find the same one.
struct ProbeRace {
  EventRef earlier_receive;
  EventRef later_probe;
};

struct ChoiceSites {
  std::size_t polls = 0;    // that are more than a wait for one thing
  std::size_t batches = 0;  // Waitsome and Testsome
  std::size_t cancels = 0;
  std::vector<EventRef> unfailed_polls;  // for each of those polls that never failed, the first success that could have
  std::vector<PollRace> poll_races;      // the first for each two call sites
  std::vector<ProbeRace> probe_races;    // likewise
  std::vector<EventRef> full_batches;  // for each call site, the first that returned several requests and need not have
};

ChoiceSites find_choice_sites(const Program& program);

}  // namespace mpirewind
