// One run inside SMPI, from the models that a WhatIf names to an Assessment. replay, a sweep and the fault search all
// run these.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "models/faults/spec.hpp"
#include "models/setup.hpp"
#include "replay/diagnosis/assessment.hpp"
#include "sim/run/child_process.hpp"
#include "sim/run/run.hpp"

namespace mpirewind {

// What several replays of one trace can share.
struct ReplaySetup {
  ReplaySetup(const Program& recording, const WhatIf& what_if);

  Program program;  // with the sizes and cycles that were asked for
  Setup models;
  LanePlan lanes;
};

// What sets one replay apart.
struct Scenario {
  enum class Order : std::uint8_t { first_come, as_recorded, along_witness };

  Order order = Order::first_come;
  std::vector<Choice> choices;  // of a witness
  bool explores = false;        // likewise
  std::vector<Fault> faults;
  std::optional<std::uint64_t> seed;
  bool shuffles = false;  // the seed picks the ordering too
  bool gives_witness = false;
  bool profiles = false;
  bool may_skip = true;  // the cycles of a steady loop
  Watcher* watcher = nullptr;
};

// The faults that the options name, in a file or one by one.
std::vector<FaultSpec> fault_specs_of(const WhatIf& what_if);
// Draws from the specifications what they leave to chance. The seed picks the ordering if they leave nothing.
Scenario scenario_with(const ReplaySetup& setup, const std::vector<FaultSpec>& specs,
                       std::optional<std::uint64_t> seed);

struct SimulationResult {
  Assessment assessment;
  bool ends_as_recorded = false;  // every thread stands where the recording left it
};

// SimGrid's engine runs once in the life of a process, so each simulation has its own. Several may run side by side.
class Simulation {
 public:
  Simulation(const ReplaySetup& setup, Scenario scenario);

  const Scenario& scenario() const { return scenario_; }
  // Waits for the end of the run. `progress` is told the share that is done, and can end it early.
  SimulationResult result(const std::function<bool(double)>& progress = {});

 private:
  const ReplaySetup* setup_;
  Scenario scenario_;
  SharedProgress progress_;
  ChildProcess child_;
};

}  // namespace mpirewind
