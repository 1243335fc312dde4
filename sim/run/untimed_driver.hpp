// Runs the machine without a clock: every message arrives at once, and a library model decides what is buffered and
// who leaves a collective early.
#pragma once

#include "models/library.hpp"
#include "models/placement.hpp"
#include "sim/mpi/machine.hpp"
#include "sim/run/steering.hpp"

namespace mpirewind {

// The library's part of a run. It starts requests in their order, and answers no other question.
class LibraryDriver : public Driver {
 public:
  LibraryDriver(const Library& library, const Placement& placement) : library_(library), placement_(placement) {}

  Departure depart(Machine& machine, OperationId send) override {
    return {.buffered = buffers(machine[send]), .arrived = true};
  }
  std::optional<std::int64_t> choose(const Machine& /*machine*/, const Question& question) override {
    return question.freedom == Freedom::start ? question.recorded : std::nullopt;
  }

  bool buffers(const Operation& send) const {
    return !library_.portable &&
           library_.protocol(placement_.transport(send.owner, send.peer), send.size) != Protocol::rendezvous;
  }

  // Runs until nothing more is forced by MPI or done by the library.
  void settle(Machine& machine) const;

 private:
  bool dismiss_early_leavers(Machine& machine) const;

  const Library& library_;
  const Placement& placement_;
};

class UntimedDriver : public LibraryDriver {
 public:
  UntimedDriver(const Library& library, const Placement& placement, Steering steering)
      : LibraryDriver(library, placement), steering_(std::move(steering)) {}

  std::optional<std::int64_t> insist(const Machine& machine, const Question& question) override {
    return steering_.insist(machine, question);
  }
  std::optional<std::int64_t> choose(const Machine& machine, const Question& question) override {
    return steering_.choose(machine, question);
  }

  // Runs until the steering has nothing more to offer.
  void run(Machine& machine);

  const Steering& steering() const { return steering_; }

 private:
  Steering steering_;
};

}  // namespace mpirewind
