// How stretches of calls, from all ranks of all recordings, fall into parts that follow each other and into the passes
// of loops. A trace shows neither where a pass ends nor one that made no call, so there are several readings.
#pragma once

#include <optional>
#include <vector>

#include "sim/program/extrapolation/recordings.hpp"

namespace mpirewind::laws {

// What each stretch has of one symbol, or of several that come back to each other.
struct Part {
  Stretches stretches;  // one for each that was split
  bool is_loop = false;
  bool is_statement = false;
};

// In the order in which they run. `level` is the depth in the statements' paths at which they are told apart.
std::vector<Part> parts_of(const Recordings& recordings, const Stretches& stretches, std::size_t level);

// A reading of the runs of a loop.
struct Passes {
  std::vector<std::int64_t> counts;  // one for each run
  Stretches bodies;

  // `ends` has the end of each pass.
  void add(const Stretch& run, const std::vector<std::size_t>& ends);
};

// A pass ends where the calls go back to the top, or without inner loops, wherever they go back.
Passes passes_by_statements(const Recordings& recordings, const Stretches& runs, std::size_t level,
                            bool has_inner_loops);

// A pass ends where the statements and their peers all come again, as under an outer loop that makes no call of its
// own. The count is the same for all runs, or with `by_recording` for those that ranks make together.
std::optional<Passes> passes_by_repetition(const Stretches& runs, bool by_recording);

// The distance to the peer doubles or halves with each pass, and a rank may sit some out.
std::optional<Passes> passes_by_distance(const Stretches& runs, Handle comm);

// The loop goes through a rank's neighbours and skips those that it lacks. Gives the calls of the loop written out: for
// each, a stretch of one step or none for every run.
std::optional<std::vector<Stretches>> calls_by_neighbour(const Stretches& runs, Handle comm,
                                                         const Vocabulary& vocabulary);

}  // namespace mpirewind::laws
