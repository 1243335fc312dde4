// Claims the folder of a recording, so that no two runs ever share one unasked.
#pragma once

#include <filesystem>
#include <string>

#include "traces/log/launcher.hpp"

namespace mpirewind {

struct Claim {
  std::filesystem::path folder;  // absolute
  std::string run;
  std::string failure;  // why the folder cannot be written, or empty
  bool made_folder = false;
  bool was_empty = false;
  bool made_claim = false;

  // False once the folder has been moved, removed or replaced.
  bool stands() const;
  // For a job that never started.
  void withdraw() const;
};

// Inside a launcher every rank makes the same claim. Throws InputError if the folder holds anything else, unless that
// is a recording to `join`.
Claim claim_folder(const std::filesystem::path& folder, const Launch& launch, bool join);

// Throws InputError if an output at this path would replace a file of a recording, or be taken for one. `planned` is
// the folder of a recording that is yet to be made, or empty.
void keep_out_of_recordings(const std::filesystem::path& output, const std::filesystem::path& planned = {});

}  // namespace mpirewind
