// Judges each allocation site against a loop that encloses it. A site is a place in the user's code, however many
// places inside a library it leads to.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sim/program/growth/held_objects.hpp"
#include "sim/program/growth/trend.hpp"
#include "sim/program/loops/statements.hpp"

namespace mpirewind {

// What becomes of the objects that outlive their loop.
enum class Teardown : std::uint8_t {
  none,
  at_once,     // one call releases them all, as a library's at its exit does, so the program may have lost them
  one_by_one,  // the function that has the loop goes through them
};

// Why growth that shows no sign of stopping may yet be bounded.
enum class Bound : std::uint8_t {
  cache,            // whether the source makes an object depends on those that it has kept
  unrun_release,    // a branch of the loop would release such objects, and has not run yet
  condition,        // the line stands under one that may turn false for good
  wrapping,         // the source wraps a count round or sets it back
  replaced,         // each cycle releases all that earlier ones made
  unseen_cache,     // the source is missing, which would tell
  library_cache,    // a library makes them, and has used an old one again
  unknown_library,  // nothing says that it leaves what it makes to the program
  collector,        // it may be garbage that has yet to be collected
  other_loop,       // the steps may be those of another loop
  short_loop,       // so few cycles may be all that the loop ever makes
};

// Whether a site goes on keeping objects, if it rose too seldom for a law.
enum class Recurrence : std::uint8_t {
  none,
  open,    // it is not seen to have stopped
  likely,  // it has lost objects until late in the loop
};

// The objects of one kind that one site makes in one loop.
struct Allocation {
  HeldResource last;  // the last one made
  std::optional<GrowthLaw> growth;
  std::optional<Bound> may_be_bounded;
  std::size_t settled = 0;  // see Trend
  std::size_t kept = 0;     // beyond the loop's end
  Teardown teardown = Teardown::none;
  EventRef released;        // the last call of the teardown
  bool used_later = false;  // any but the newest, since a program that leaks has lost all others
  bool keeps_all = false;   // that it made
  Recurrence recurrence = Recurrence::none;
  bool in_callback = false;  // made by the user's code, though the loop may be a library's
};

struct LoopAllocations {
  std::vector<Allocation> sites;
  bool serves_later_loop = false;  // another loop uses its objects, and not just to release them
};

// Whether a use in a loop of another thread than the maker's counts as one in a later loop, or as one in none.
enum class Threads : std::uint8_t { together, apart };

// For each of these loops of one process.
std::vector<LoopAllocations> find_allocations(const Trace& trace, Statements& statements,
                                              std::span<const Loop* const> loops, Threads judged);

}  // namespace mpirewind
