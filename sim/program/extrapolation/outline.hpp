// The program as nested loops of call sites, with a law for every number in it.
#pragma once

#include <memory>
#include <vector>

#include "sim/program/extrapolation/fitter.hpp"
#include "sim/program/extrapolation/recordings.hpp"

namespace mpirewind::laws {

struct SlotLaws {
  LawPtr value;   // of a list: that of its entries
  LawPtr length;  // of a list
  std::int64_t last_seen = 0;
};

// A call site, which a process passes once or not at all, or a loop.
struct Block {
  StatementId statement = StatementId::none;  // of a loop: its first
  Handle comm = Handle::world;                // the one that its calls share, in which `count` is given
  LawPtr count;
  std::vector<SlotLaws> arguments;  // by slot; empty for a loop
  std::vector<Block> body;          // empty for a call site, and if `count` has no law

  std::shared_ptr<const Stretches> calls;  // of a call site, until all its laws are fitted
  bool is_uneven = false;                  // ranks that run the loop differ in its count

  bool is_loop() const { return arguments.empty(); }
};

std::vector<Block> outline_of(const Recordings& recordings, Fitter& fitter);

// Where the law of a slot is asked, given the situation of its call; and that of one entry of its list.
Situation situation_for(const Slot& slot, const CallValues& values, Situation call);
Situation situation_of_entry(const Slot& slot, Situation list, Counter entry);

}  // namespace mpirewind::laws
