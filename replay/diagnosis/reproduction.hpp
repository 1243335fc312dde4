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
#include "traces/force_plan.hpp"

namespace mpirewind {

// Repeats one run exactly: the model, and the answers that differ from the recording.
struct Witness {
  WhatIf what_if;
  std::vector<Choice> choices;
  bool explores = false;  // see Driver
};

// What a forced run of the real program must do and show.
struct ForcedRunPlan {
  std::string text;  // for the recorder; empty if the failure cannot be forced, as under a dead link
  std::size_t steps = 0;
  std::vector<std::size_t> decisive_steps;  // only a rerun that gets through these refutes; with none, none does
  Kind kind = Kind::deadlock;
  std::set<std::string> places;  // as places_at_fault() gives them
  bool may_be_barred = false;    // a run in which an answer does not come in time refutes too; see FreedomTraits
  bool tries_faults = false;     // they alone bring the failure about, so a run that they strike settles it
};

inline constexpr std::size_t story_steps_max = 6;

// How a run differs from the recorded one.
struct Story {
  struct Step {
    Choice choice;
    std::uint64_t visit = 1;  // which of its thread's calls from that site it is
    std::int64_t recorded = no_answer;
    bool is_late = false;  // in place of a choice: its call is held up
  };

  Program program;
  std::vector<Step> steps;  // the first few
  std::size_t more_steps = 0;
  bool strictest_library = false;
  std::vector<std::string> faults;
  std::optional<std::uint64_t> seed;
};

// An answer at a call site, named alike in every recording of the program and in every iteration.
struct BranchName {
  std::string place;         // as place_key() gives it
  std::uint64_t offset = 0;  // of the innermost frame, which tells apart a library's calls under one line
  Freedom freedom = Freedom::sender;
  std::int64_t answer = 0;

  friend auto operator<=>(const BranchName&, const BranchName&) = default;
};

// As answers of the leads that hold up a call: that a poll goes on failing, that a batch is larger, and that a
// wildcard's last message overtakes others.
inline constexpr std::int64_t poll_gives_up = 2;
inline constexpr std::int64_t larger_batch = -1;
inline constexpr std::int64_t last_comes_early = -2;

// Equal for the answers at one call site to which a program reacts alike.
std::int64_t sort_of_answer(const Program& program, const Choice& choice);
BranchName branch_name(const Program& program, const Choice& choice);

// A way into a branch that the trace does not hold: a route, steps that need none, or the strictest library.
struct Lead {
  Story story;
  std::vector<BranchName> shows;  // the first is its own
  std::vector<Choice> route;      // which ends in its branch
  std::vector<ForceStep> steps;
};

}  // namespace mpirewind
