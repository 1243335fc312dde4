// Tags that are bound to a loop's counter: at one statement, they rise or fall by the same step with each cycle,
// or with each period of cycles.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "sim/program/loops/statements.hpp"

namespace mpirewind {

class CountingTags {
 public:
  // Whose calls are compared: those of one thread, or with no thread, those of one rank in the jobs of all cycles.
  using Caller = std::pair<ThreadId, Rank>;

  explicit CountingTags(const Trace& trace) : statements_(trace) {}

  // Each thread's calls come in their order.
  void learn(Caller caller, const Call& call, std::size_t cycle);
  // Call it once all is learnt.
  void conclude(std::size_t period);

  // The call as it would be so many cycles later.
  Call advanced(Caller caller, Call call, std::int64_t cycles);

 private:
  using Argument = std::tuple<Caller, StatementId, std::size_t>;

  // Evenly spaced cycles, whose tags lie on a line. Most arguments need one, however long the loop.
  struct Stretch {
    std::int64_t last_cycle = 0;
    std::int64_t last_tag = 0;
    std::int64_t cycle_step = 0;
    std::int64_t tag_step = 0;
    std::int64_t earlier = 0;  // how many cycles come before the last
  };

  static void extend(std::vector<Stretch>& stretches, std::int64_t cycle, std::int64_t tag);

  Statements statements_;
  std::map<Argument, std::vector<Stretch>> first_tags_;              // of each cycle
  std::map<Argument, std::pair<std::int64_t, std::int64_t>> steps_;  // by how much, and in how many cycles
};

}  // namespace mpirewind
