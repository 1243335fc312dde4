// A witness repeats one run exactly: the model, and the answers that differ from the recording. It also holds what
// confirm needs to force the real program the same way, so it works without its trace there.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "replay/finding.hpp"
#include "replay/options/request.hpp"
#include "sim/mpi/driver.hpp"

namespace mpirewind {

struct Witness {
  WhatIf what_if;
  std::vector<Choice> choices;
};

// What a forced run of the real program must do and show.
struct ForcedRunPlan {
  std::string plan;       // for the recorder; empty if the failure cannot be forced, as under an injected fault
  std::size_t steps = 0;  // in the plan
  std::vector<std::size_t> decisive_steps;  // only a rerun that gets through these refutes; with none, none does
  Kind kind = Kind::deadlock;
  std::string summary;
  std::set<std::string> places;  // as places_at_fault() gives them
  std::vector<std::string> story;
};

std::string write_witness(const Trace& trace, const Witness& witness, const ForcedRunPlan& forecast = {});

// These throw InputError for a file that is no witness, or one of another trace.
WhatIf read_witness_model(const std::filesystem::path& file);
Witness parse_witness(const Trace& trace, std::string_view text, const std::string& origin);
Witness read_witness(const Trace& trace, const std::filesystem::path& file);
ForcedRunPlan read_forecast(const std::filesystem::path& file);
// Its plan is empty if the witness has none.
ForcedRunPlan parse_forecast(std::string_view text, const std::string& origin);

}  // namespace mpirewind
