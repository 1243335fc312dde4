// A Strategy settles what neither MPI nor the library decides: it answers the machine's questions, and says what
// happens when nothing can move. Runs with and without a clock take the same ones, so a witness means the same in both.
#pragma once

#include <cstdint>
#include <optional>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

class Strategy {
 public:
  virtual ~Strategy() = default;

  // See Driver.
  virtual bool explores() const { return false; }
  // Before each call. False holds the thread until Machine::resume().
  virtual bool admit(Machine& /*machine*/, EventRef /*event*/) { return true; }
  // The only answer that choose() would accept, if there is just one. It spares the machine from listing the others.
  virtual std::optional<std::int64_t> insist(const Machine& /*machine*/, const Question& /*question*/) {
    return std::nullopt;
  }
  // One of the question's options, or nothing to leave it open. Under a clock the options are those that have arrived.
  virtual std::optional<std::int64_t> choose(const Machine& machine, const Question& question) = 0;
  // No thread can move, and nothing is in flight. True if the machine is worth running again.
  virtual bool unstick(Machine& machine) = 0;
};

}  // namespace mpirewind
