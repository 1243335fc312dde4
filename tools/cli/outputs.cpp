#include "tools/cli/outputs.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "replay/diagnosis/kinds.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/progress.hpp"
#include "tools/job/folder.hpp"
#include "tools/report/checksum.hpp"
#include "tools/report/html/page.hpp"
#include "tools/report/junit.hpp"
#include "tools/report/output_file.hpp"
#include "tools/report/phrases.hpp"
#include "tools/report/report_json.hpp"
#include "tools/report/sarif.hpp"
#include "tools/report/text_report.hpp"
#include "traces/error.hpp"
#include "traces/files.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// It replaces no file, since an earlier witness of this name may have been edited.
std::filesystem::path save_witness(const Finding& finding, const std::filesystem::path& folder) {
  constexpr int names_tried_max = 9;
  const std::string stem = fmt::format("{}-{}", name_of(finding.kind), checksum(finding.witness_text));
  for (int number = 1; number <= names_tried_max; ++number) {
    std::filesystem::path path =
        folder / fmt::format("{}{}.witness", stem, number > 1 ? fmt::format("-{}", number) : "");
    if (is_output(path)) continue;
    std::error_code absent;
    if (is_regular_file(path, absent) && read_file(path, Bytes::unlimited()) == finding.witness_text) return path;
    if (exists(symlink_status(path, absent))) continue;
    keep_out_of_recordings(path);
    write_output(path, finding.witness_text);
    return path;
  }
  throw InputError(fmt::format("other files have taken the name {}.witness", (folder / stem).string()));
}

// A folder that cannot take a witness must not cost the user the report.
void write_witnesses(Report& report, const std::filesystem::path& folder) {
  for (Finding& finding : report.findings) {
    if (finding.witness_text.empty()) continue;
    try {
      finding.witness = save_witness(finding, folder).string();
    } catch (const InputError& error) {
      finding.witness.clear();
      finding.notes.push_back(fmt::format("no witness was saved, so name another --witness-dir: {}", error.what()));
    }
  }
}

// Those of a shard's report have their trace already.
void name_traces_of_stops(Report& report, const Subject& subject) {
  if (subject.goes_on_pass && verdict_of(report) == Verdict::pass) return;
  for (Finding& finding : report.findings) {
    if (finding.stop && finding.stop->trace.empty())
      finding.stop->trace = finding.recording.empty() ? subject.trace_path : finding.recording;
  }
}

std::string suppression_file_for(const Report& report) {
  std::string text;
  for (const SuppressionUse& use : report.suppressions) {
    if (use.hits > 0) text += printable(use.entry) + '\n';
  }
  for (const Finding& finding : report.findings) {
    text += fmt::format("# {}\n", printable(finding.summary));
    for (const std::string& entry : suppressions_for(finding)) text += printable(entry) + '\n';
  }
  return text;
}

std::string text_for(const Report& report, const Outputs& outputs, const Subject& subject) {
  if (!outputs.brief) {
    return to_text(report, subject, {.colour = wants_colour(STDOUT_FILENO), .verbose = outputs.verbose});
  }
  return fmt::format("shard {}/{}: {}; merge {} with the others for the verdict\n", report.search->shard,
                     report.search->shards, phrase_tally(report), shell_word(outputs.json->string()));
}

// Its timelines take a few runs through the trace.
std::string page_for(const Report& report, const Subject& subject) {
  const Progress progress("drawing the page");
  return to_html(report, subject);
}

int exit_status_of(Verdict verdict) {
  if (verdict == Verdict::pass) return exit_status::pass;
  return verdict == Verdict::fail ? exit_status::fail : exit_status::inconclusive;
}

}  // namespace

std::vector<std::filesystem::path*> Outputs::files() {
  std::vector<std::filesystem::path*> asked;
  for (File* file : {&json, &junit, &sarif, &html, &perfetto, &new_suppressions}) {
    if (*file) asked.push_back(&**file);
  }
  return asked;
}

void declare_outputs(Options& options, Outputs& outputs) {
  options.heading("Reports (a FILE of - is standard output, in place of the text)");
  options.option("--json", "FILE", "Write the report as JSON", outputs.json);
  options.option("--junit", "FILE", "Write JUnit XML", outputs.junit);
  options.option("--sarif", "FILE", "Write SARIF 2.1.0", outputs.sarif);
  options.option("--html", "FILE", "Write one page with pictures, which works offline", outputs.html);
  options.option("--witness-dir", "FOLDER", "Save witnesses here instead of in the working folder",
                 outputs.witness_folder);
  options.option("--suppressions", "FILE", "Leave out the findings that this file lists", outputs.suppression_files);
  options.option("--write-suppressions", "FILE", "Write a suppression file that lists every finding",
                 outputs.new_suppressions);
  options.flag("-v,--verbose", "Leave nothing out of the text to keep it short", outputs.verbose);
}

void claim_output(const std::filesystem::path& file, const std::filesystem::path& recording) {
  if (is_standard_output(file)) return reserve_output("/dev/stdout");
  keep_out_of_recordings(file, recording);
  reserve_output(file);
}

void note_inputs_of_launcher(const std::vector<std::string>& launcher) {
  for (const std::string& word : launcher) note_input(word);
}

void prepare_outputs(Outputs& outputs, const std::filesystem::path& recording) {
  const std::vector<std::filesystem::path*> files = outputs.files();
  if (std::ranges::count_if(files, [](const auto* file) { return is_standard_output(*file); }) > 1)
    throw InputError("two outputs cannot both go to standard output");
  for (const std::filesystem::path* file : files) claim_output(*file, recording);
  for (const std::filesystem::path& file : outputs.suppression_files) {
    for (Suppression& entry : load_suppressions(file)) outputs.suppressions.push_back(std::move(entry));
  }
  for (const std::filesystem::path* file : files) prepare_output(*file);
}

int publish(Report report, Outputs outputs, const Subject& subject) {
  suppress(report, outputs.suppressions);
  write_witnesses(report, outputs.witness_folder);
  name_traces_of_stops(report, subject);
  if (std::ranges::none_of(outputs.files(), [](const auto* file) { return is_standard_output(*file); })) {
    write_output("-", text_for(report, outputs, subject));
  }
  if (outputs.json) write_output(*outputs.json, to_json(report));
  if (outputs.junit) write_output(*outputs.junit, to_junit(report, subject));
  if (outputs.sarif)
    write_output(*outputs.sarif,
                 to_sarif(report, subject, source_root_of(std::filesystem::current_path()), outputs.sarif->stem()));
  if (outputs.html) write_output(*outputs.html, page_for(report, subject));
  if (outputs.new_suppressions) write_output(*outputs.new_suppressions, suppression_file_for(report));
  return exit_status_of(verdict_of(report));
}

}  // namespace mpirewind
