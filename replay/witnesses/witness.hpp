// A witness repeats one run exactly: the model, and the answers that differ from the recording. It also holds what
// confirm needs to force the real program the same way, so it works without its trace there.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "replay/diagnosis/reproduction.hpp"

namespace mpirewind {

// A plan as a witness file holds it, with the words that were said of its failure.
struct StoredPlan {
  ForcedRunPlan plan;
  std::string summary;
  std::vector<std::string> story;
};

std::string write_witness(const Trace& trace, const Witness& witness, const StoredPlan& stored = {});

// These throw InputError for a file that is no witness, or one of another trace.
WhatIf read_witness_model(const std::filesystem::path& file);
Witness parse_witness(const Trace& trace, std::string_view text, const std::string& origin);
Witness read_witness(const Trace& trace, const std::filesystem::path& file);
StoredPlan read_plan(const std::filesystem::path& file);

}  // namespace mpirewind
