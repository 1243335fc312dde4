// Where a report goes. Every command that ends in a verdict calls declare_outputs(), then prepare_outputs() before its
// work, and publish() after it.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "replay/report.hpp"
#include "replay/suppressions.hpp"
#include "tools/cli/options.hpp"
#include "tools/report/subject.hpp"

namespace mpirewind {

struct Outputs {
  using File = std::optional<std::filesystem::path>;

  File json;
  File junit;
  File sarif;
  File html;
  File perfetto;
  File new_suppressions;
  std::filesystem::path witness_folder;
  std::vector<std::filesystem::path> suppression_files;
  bool verbose = false;
  bool brief = false;  // the text is one line, since many shards share the terminal

  std::vector<Suppression> suppressions;  // read by prepare_outputs()

  // Those that were asked for.
  std::vector<std::filesystem::path*> files();
};

void declare_outputs(Options& options, Outputs& outputs);

// Reads the suppression files, and refuses outputs that cannot be written or that would overwrite one of `inputs`.
void prepare_outputs(Outputs& outputs, std::vector<std::filesystem::path> inputs);

// Applies the suppressions, writes the witnesses, the text and the files, and returns the verdict's exit status.
int publish(Report report, Outputs outputs, const Subject& subject);

}  // namespace mpirewind
