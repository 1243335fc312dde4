// One timed run inside SMPI, from the models that a WhatIf names to a Report. replay, a sweep and the fault search all
// run these.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "models/faults/fault.hpp"
#include "replay/options/setup.hpp"
#include "replay/report.hpp"
#include "sim/program/cycles/extend.hpp"
#include "sim/run/child_process.hpp"
#include "sim/run/run.hpp"
#include "sim/run/timed/lanes.hpp"

namespace mpirewind {

// What several runs of one trace can share.
struct Stage {
  // The recording must outlive the stage.
  Stage(const Trace& recording, const WhatIf& what_if);

  const Trace& trace() const { return program.trace(); }

  std::unique_ptr<const ExtendedTrace> extended;  // under --cycles, what is run in place of the recording
  Setup setup;
  Program program;
  LanePlan lanes;
};

// What sets one run on a stage apart.
struct Scenario {
  enum class Order : std::uint8_t { first_come, as_recorded, along_witness };

  Order order = Order::first_come;
  std::vector<Choice> choices;  // of a witness
  std::vector<Fault> faults;
  std::optional<std::uint64_t> seed;
  bool shuffles = false;  // the seed picks the ordering too
  bool gives_witness = false;
  Watcher* watcher = nullptr;
};

// The faults that the options name, in a file or one by one.
std::vector<FaultSpec> fault_specs_of(const WhatIf& what_if);

// Draws from the specifications what they leave to chance. The seed picks the ordering if they leave nothing.
Scenario scenario_with(const Stage& stage, const std::vector<FaultSpec>& specs, std::optional<std::uint64_t> seed);

// SimGrid's engine runs once in the life of a process, so each simulation has its own. Several may run side by side.
class Simulation {
 public:
  Simulation(const Stage& stage, const Scenario& scenario);

  // Waits for the end of the run.
  Report report();

 private:
  const Stage* stage_;
  ChildProcess child_;
};

}  // namespace mpirewind
