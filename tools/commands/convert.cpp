#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iostream>

#include "tools/cli/command.hpp"
#include "tools/cli/outputs.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/request_options.hpp"
#include "tools/report/output_file.hpp"
#include "tools/report/whole_file.hpp"
#include "traces/error.hpp"
#include "traces/files.hpp"
#include "traces/formats/native.hpp"
#include "traces/formats/simgrid.hpp"
#include "traces/formats/text.hpp"
#include "traces/load.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

namespace fs = std::filesystem;

// smpirun takes a list of files, and looks for them from its working folder, so the list gives their full paths.
void write_simgrid_files(const Trace& trace, const fs::path& list) {
  const fs::path folder = absolute(list).lexically_normal().concat("_files");
  const auto file_of = [](std::size_t rank) { return fmt::format("rank-{}.txt", rank); };
  for (std::size_t rank = 0; rank < trace.processes.size(); ++rank) require_no_input(folder / file_of(rank));
  const Unfinished draft(folder);
  create_directory(draft.path());
  for (std::size_t rank = 0; rank < trace.processes.size(); ++rank) {
    std::ofstream file(draft.path() / file_of(rank));
    write_stream(file, folder / file_of(rank),
                 [&](std::ostream& out) { write_simgrid_actions(trace, as<ProcessId>(rank), out); });
  }
  create_directory(folder);
  write_whole_file(list, [&](std::ostream& out) {
    for (std::size_t rank = 0; rank < trace.processes.size(); ++rank) {
      rename(draft.path() / file_of(rank), folder / file_of(rank));
      out << (folder / file_of(rank)).string() << '\n';
    }
  });
}

class ConvertCommand : public Command {
 public:
  About about() const override {
    return {.name = "convert",
            .summary = "Write a trace in another format",
            .usage = {"TRACE -o OUT [--to native|text|simgrid]"},
            .description =
                "The native format is one compressed file that holds the source lines and needs no binaries. The text "
                "format holds the same, for reading and editing. SimGrid's format is a list, OUT, and a file for each "
                "rank in OUT_files; a trace that it cannot express is refused.",
            .examples = {{"Pack a recording to take it home", "mpirewind convert run -o run.trace"},
                         {"Edit a run to try a fix", "mpirewind convert run --to text -o run.txt"},
                         {"Make a trace for smpirun -replay", "mpirewind convert run --to simgrid -o list.txt"}}};
  }

  void declare(Options& options) override {
    declare_trace(options, trace_);
    options.option("-o,--output", "OUT", "The file to write, or - for standard output", output_).required = true;
    options.option("--to", "FORMAT", "native (the default), text or simgrid", format_).suggestions = formats();
  }

  int run() override {
    const std::string format = lower_case(format_);
    if (std::ranges::count(formats(), format) == 0) {
      throw InputError(fmt::format("--to: {} is not native, text or simgrid{}", in_quotes(format_),
                                   did_you_mean(format, formats())));
    }
    check_output(format);
    Progress progress("reading the trace");
    const Trace trace = load_trace(trace_);
    progress.show("writing");
    write(trace, format);
    for (const Gap& gap : trace.gaps) fmt::print(stderr, "mpirewind: the trace has a gap: {}\n", printable(gap.cause));
    return exit_status::pass;
  }

 private:
  static std::vector<std::string> formats() { return {"native", "text", "simgrid"}; }

  void check_output(std::string_view format) const {
    claim_output(output_);
    if (format == "native" && is_standard_output(output_) && isatty(STDOUT_FILENO) != 0)
      throw InputError("the native format is not for a terminal; give -o a file, or add --to text");
    prepare_output(output_);
  }

  void write(const Trace& trace, std::string_view format) const {
    if (format == "simgrid" && !is_standard_output(output_)) return write_simgrid_files(trace, output_);
    write_whole_file(output_, [&](std::ostream& out) {
      if (format == "native") return write_native_trace(trace, out);
      if (format == "text") return write_text_trace(trace, out);
      for (std::size_t rank = 0; rank < trace.processes.size(); ++rank)
        write_simgrid_actions(trace, as<ProcessId>(rank), out);
    });
  }

  fs::path trace_;
  fs::path output_;
  std::string format_ = "native";
};

const Registration<ConvertCommand> convert_registration;

}  // namespace
}  // namespace mpirewind
