// Where a report goes. Every command that ends in a verdict calls declare_outputs(), then prepare_outputs() before its
// work, and publish() after it.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "tools/cli/options.hpp"
#include "tools/report/report.hpp"
#include "tools/report/subject.hpp"
#include "tools/report/suppressions.hpp"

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

// Refuses, now or when an input is opened, a file that would overwrite an input, a recording or another output.
// `recording` is the folder of one that is yet to be made, or empty.
void claim_output(const std::filesystem::path& file, const std::filesystem::path& recording = {});

// Words that name files are the program and its inputs.
void note_inputs_of_launcher(const std::vector<std::string>& launcher);

// Claims the outputs, refuses those that cannot be written, and reads the suppression files.
void prepare_outputs(Outputs& outputs, const std::filesystem::path& recording = {});

// Applies the suppressions, writes the witnesses, the text and the files, and returns the verdict's exit status.
int publish(Report report, Outputs outputs, const Subject& subject);

}  // namespace mpirewind
