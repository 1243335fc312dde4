// Claims the folder of a recording, so that no two runs ever share one unasked.
#pragma once

#include <filesystem>
#include <string>

#include "traces/log/launcher.hpp"

namespace mpirewind {

inline constexpr const char* plan_file = "plan";

struct Claim {
  std::filesystem::path folder;  // absolute
  std::string run;
  std::string failure;  // why the folder cannot be written, or empty
  bool made_folder = false;
  bool made_claim = false;

  // For a job that never started.
  void withdraw() const;
};

// Inside a launcher every rank makes the same claim. Throws InputError if the folder holds anything else, unless that
// is a recording to `join`.
Claim claim_folder(const std::filesystem::path& folder, const Launch& launch, bool join);

}  // namespace mpirewind
