// What it takes to bring a run about again, in the machine or in the real program.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "models/what_if.hpp"
#include "replay/diagnosis/kinds.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

// Repeats one run exactly: the model, and the answers that differ from the recording.
struct Witness {
  WhatIf what_if;
  std::vector<Choice> choices;
};

// What a forced run of the real program must do and show.
struct ForcedRunPlan {
  std::string text;  // for the recorder; empty if the failure cannot be forced, as under an injected fault
  std::size_t steps = 0;
  std::vector<std::size_t> decisive_steps;  // only a rerun that gets through these refutes; with none, none does
  Kind kind = Kind::deadlock;
  std::set<std::string> places;  // as places_at_fault() gives them
};

inline constexpr std::size_t story_steps_max = 6;

// How a run differs from the recorded one.
struct Story {
  // Unless it is choices, there is at most one step, and only its call counts.
  enum class Otherwise : std::uint8_t {
    choices,
    poll_fails,
    poll_is_late,
    batch_is_split,
    probes_overlap,
    cancel_fails,
    cancel_succeeds,
    strictest_library
  };

  struct Step {
    Choice choice;
    std::uint64_t visit = 1;  // which of its thread's calls from that site it is
    std::int64_t recorded = no_answer;
  };

  Program program;
  std::vector<Step> steps;  // the first few
  std::size_t more_steps = 0;
  Otherwise otherwise = Otherwise::choices;
  std::vector<std::string> faults;
  std::optional<std::uint64_t> seed;
};

// A way into a branch that the trace does not hold.
struct Lead {
  ForcedRunPlan plan;
  Story story;
};

}  // namespace mpirewind
