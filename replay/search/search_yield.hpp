// What a part of a search brings back. It holds choices and no words, since every failure is run again to be told.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

// The choices that lead somewhere, in order, without those that are as recorded.
struct Route {
  Fidelity fidelity = Fidelity::exact;
  std::vector<Choice> choices;
};

// The surer, then the one with fewer other answers, then the one that leaves the recording later.
bool is_better(const Route& one, const Route& other);

struct SearchYield {
  std::map<std::uint64_t, Route> failures;  // the best for each set of call sites at fault
  std::map<std::uint64_t, Route> leads;     // the best for each call site whose other answer starts one
  // For each call site, a way to another answer that does no harm here, but to which the real program might react.
  std::map<std::uint64_t, Route> variations;
  std::uint64_t lead_count = 0;
  std::uint64_t schedules = 0;
  std::uint64_t steps = 0;
  bool exhaustive = true;  // nothing was left for want of steps or memory

  void add_routes_of(const SearchYield& other);
};

}  // namespace mpirewind
