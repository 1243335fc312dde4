#include <fmt/core.h>

#include <algorithm>

#include "tools/cli/command.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/request_options.hpp"
#include "tools/report/listing.hpp"
#include "traces/error.hpp"
#include "traces/formats/text/who.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

class ShowCommand : public Command {
 public:
  About about() const override {
    return {.name = "show",
            .summary = "Print a trace",
            .usage = {"TRACE [OPTIONS]"},
            .description =
                "Prints each process's calls with their times, results and source lines, and how the process ended.",
            .examples = {{"See what each rank did last", "mpirewind show run --last 5"},
                         {"Follow two ranks, with their stacks", "mpirewind show run --ranks 0,17 --stacks"},
                         {"Get an overview of a large run", "mpirewind show run --summary"}}};
  }

  void declare(Options& options) override {
    declare_trace(options, trace_);
    options.option("--ranks", "LIST", "Only these processes, such as 0,4-7, or 1:0 in a later job", ranks_);
    options.option("--first", "N", "The first N calls of each thread", listing_.first);
    options.option("--last", "N", "The last N calls of each thread", listing_.last);
    options.flag("--stacks", "The whole recorded stack of each call", listing_.stacks);
    options.flag("--summary", "In place of the calls, totals by function and where the processes ended", summary_);
  }

  int run() override {
    const Trace trace = load_attended(trace_);
    listing_.processes = chosen_processes(trace);
    OutputFile out("-");
    list_heading(trace, out);
    summary_ ? list_totals(trace, listing_.processes, out) : list_calls(trace, listing_, out);
    out.close();
    return exit_status::pass;
  }

 private:
  std::vector<ProcessId> chosen_processes(const Trace& trace) const {
    std::vector<ProcessId> chosen;
    for (std::size_t process = 0; ranks_.empty() && process < trace.processes.size(); ++process)
      chosen.push_back(as<ProcessId>(process));
    for (const std::string& list : ranks_) {
      try {
        std::ranges::copy(processes_of(text_format::parse_who(list), trace), std::back_inserter(chosen));
      } catch (const InputError& error) {
        throw InputError(fmt::format("--ranks {}: {}", in_quotes(list), error.what()));
      }
    }
    return chosen;
  }

  std::filesystem::path trace_;
  std::vector<std::string> ranks_;
  ListingOptions listing_;
  bool summary_ = false;
};

const Registration<ShowCommand> show_registration;

}  // namespace
}  // namespace mpirewind
