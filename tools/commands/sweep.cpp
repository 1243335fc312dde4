
#include <algorithm>

#include "tools/cli/command.hpp"
#include "tools/cli/outputs.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/request_options.hpp"
#include "tools/report/output_file.hpp"
#include "tools/report/sweep_report.hpp"
#include "tools/report/wording/sweep.hpp"

namespace mpirewind {
namespace {

class SweepCommand : public Command {
 public:
  About about() const override {
    return {.name = "sweep",
            .summary = "Replay at many sizes, eager limits, libraries, fabrics or placements",
            .usage = {"TRACE --vary AXIS[=VALUES] [OPTIONS]"},
            .description =
                "Prints the verdict and the simulated time at each value, and finds exactly where the verdict turns "
                "between two of them. AXIS is size (of the largest message, with all others in proportion), "
                "scale-messages, eager-limit, ranks-per-node, cycles, library or fabric. VALUES is a list such as "
                "1,2,4 or a range such as 1kB..1MB. The exit status is that of the worst verdict.",
            .examples = {{"From which size does it hang", "mpirewind sweep run --vary size=8..1MB"},
                         {"On which libraries, between nodes", "mpirewind sweep run --vary library --ranks-per-node 1"},
                         {"Plot the time on each fabric",
                          "mpirewind sweep run --vary fabric --ranks-per-node 4 --html fabrics.html"}}};
  }

  void declare(Options& options) override {
    declare_trace(options, trace_path_);
    Parameter& vary = options.option("--vary", "AXIS[=VALUES]", "What to vary, and over which values", vary_);
    vary.required = true;
    vary.suggestions.assign(axis_names.begin(), axis_names.end());
    declare_what_if(options, request_.what_if);
    options.heading("Reports (a FILE of - is standard output, in place of the text)");
    options.option("--json", "FILE", "Write the table as JSON", outputs_.json);
    options.option("--html", "FILE", "Write one page with the plot, which works offline", outputs_.html);
  }

  int run() override {
    prepare_outputs(outputs_);
    const Sweep result = sweep_attended(load_attended(trace_path_));
    if (std::ranges::none_of(outputs_.files(), [](const auto* file) { return is_standard_output(*file); }))
      write_output("-", to_text(result));
    if (outputs_.json) write_output(*outputs_.json, to_json(result));
    if (outputs_.html) write_output(*outputs_.html, to_html(result));
    const auto has = [&](Verdict verdict) {
      return std::ranges::count(result.points, verdict, &SweepPoint::verdict) > 0;
    };
    if (has(Verdict::fail)) return exit_status::fail;
    return has(Verdict::inconclusive) ? exit_status::inconclusive : exit_status::pass;
  }

 private:
  Sweep sweep_attended(const Trace& trace) const {
    const Progress progress("sweeping");
    return word(sweep(Program(trace), vary_, request_.what_if));
  }

  std::filesystem::path trace_path_;
  std::string vary_;
  Request request_;
  Outputs outputs_;
};

const Registration<SweepCommand> sweep_registration;

}  // namespace
}  // namespace mpirewind
