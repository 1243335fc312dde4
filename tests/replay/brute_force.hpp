// A second opinion on small programs. It tries every order of every step that MPI allows, and shares no code with the
// machine or the search.
#pragma once

#include <optional>

#include "tests/replay/script.hpp"

namespace mpirewind::brute_force {

struct Judgement {
  bool can_deadlock = false;
  bool can_truncate = false;

  bool can_fail() const { return can_deadlock || can_truncate; }
};

Judgement judge(const Script& script);

// One run that finishes, if a few random tries find one.
std::optional<Table<Result>> random_run(const Script& script, std::uint64_t seed);

}  // namespace mpirewind::brute_force
