// The runner without a clock: every message arrives at once. Only a search, which goes on with copies of a machine,
// uses it directly; see run.hpp.
#pragma once

#include <cstdint>
#include <optional>

#include "models/library.hpp"
#include "models/placement.hpp"
#include "sim/run/strategy.hpp"

namespace mpirewind {

// What a run takes the MPI library to do with sends and collectives.
struct LibraryBehaviour {
  // Nothing is buffered, and nobody leaves a collective early.
  static LibraryBehaviour strictest() { return {}; }
  // Every message is buffered but those of MPI_Bsend, which stay in the attached buffer.
  static LibraryBehaviour buffers_all() { return {.buffers_everything = true}; }
  static LibraryBehaviour of(const Library& library, const Placement& placement) { return {&library, &placement}; }

  bool is_modelled() const { return library != nullptr && !library->portable; }
  bool buffers(const Operation& send) const {
    if (!is_modelled()) return buffers_everything && send.mode != SendMode::buffered;
    return library->protocol(placement->transport(send.owner, send.peer), send.size, send.sending) !=
           Protocol::rendezvous;
  }

  const Library* library = nullptr;
  const Placement* placement = nullptr;
  bool buffers_everything = false;
};

class UntimedDriver final : public Driver {
 public:
  UntimedDriver(const LibraryBehaviour& library, Strategy& strategy) : library_(library), strategy_(&strategy) {}

  // Runs the machine until the strategy has nothing more to offer.
  void run(Machine& machine);

  bool explores() const override { return strategy_->explores(); }
  bool admit(Machine& machine, EventRef event) override { return strategy_->admit(machine, event); }
  Departure depart(Machine& machine, OperationId send) override {
    return {.buffered = library_.buffers(machine[send]), .arrived = true};
  }
  std::optional<std::int64_t> insist(const Machine& machine, const Question& question) override {
    return strategy_->insist(machine, question);
  }
  std::optional<std::int64_t> choose(const Machine& machine, const Question& question) override {
    return strategy_->choose(machine, question);
  }

 private:
  bool dismiss_early_leavers(Machine& machine) const;

  LibraryBehaviour library_;
  Strategy* strategy_;
};

}  // namespace mpirewind
