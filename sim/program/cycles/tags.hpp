#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "sim/program/cycles/statements.hpp"

namespace mpirewind {

// Learns which statements' tags count up or down with the cycles, and carries them on.
class TagStrides {
 public:
  TagStrides(const Trace& trace, Statements& statements) : trace_(&trace), statements_(&statements) {}

  // Each thread's calls come in their order. Jobs that belong to a cycle learn from each other.
  void learn(ThreadId thread, bool job_of_a_cycle, const Call& call, std::size_t cycle);
  // Call it once all is learnt.
  void conclude();

  // The call as it would be so many cycles later.
  Call advanced(ThreadId thread, bool job_of_a_cycle, Call call, std::int64_t cycles) const;

 private:
  using Key = std::tuple<ThreadId, Rank, StatementId, std::size_t>;

  Key key_of(ThreadId thread, bool job_of_a_cycle, const Call& call, std::size_t field) const;

  const Trace* trace_;
  Statements* statements_;
  std::map<Key, std::map<std::size_t, std::int64_t>> first_tags_;  // in each cycle
  std::map<Key, std::int64_t> strides_;
};

}  // namespace mpirewind
