#include "tools/cli/request_options.hpp"

#include <fmt/core.h>

#include "models/built_in.hpp"
#include "models/fabric.hpp"
#include "models/faults/real_faults.hpp"
#include "models/setup.hpp"
#include "replay/tasks/request.hpp"
#include "replay/tasks/simulation.hpp"
#include "traces/error.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

constexpr std::uint32_t search_jobs_max = 4096;

template <typename Count>
Options::Reader count_reader(Count& target) {
  return [&target](const std::string& word) {
    read_word(word, target);
    if (target == 0U) throw InputError("it must be at least 1");
  };
}

std::vector<std::string> suggestions_from(ModelKind kind) {
  const std::vector<std::string_view> names = built_in_names(kind);
  return {names.begin(), names.end()};
}

}  // namespace

Parameter& declare_trace(Options& options, std::filesystem::path& trace) {
  return options.argument("TRACE", "A recording's folder, a converted file, or a text, OTF2 or SimGrid trace", trace);
}

void declare_what_if(Options& options, WhatIf& what_if) {
  options.heading("What if");
  options
      .option("--library", "NAME|FILE", "Assume this MPI library; 'mpirewind models' lists the names", what_if.library)
      .suggestions = suggestions_from(ModelKind::libraries);
  options
      .option("--fabric", "NAME|FILE", "Assume this built-in fabric, fabric file or SimGrid platform", what_if.fabric)
      .suggestions = suggestions_from(ModelKind::fabrics);
  options.custom("--ranks-per-node", "N", "Place the processes anew, N to a node",
                 count_reader(what_if.ranks_per_node));
  options.option("--host-file", "FILE", "Place the processes on the hosts that this file lists", what_if.host_file);
  options.option("--scale-messages", "X", "Multiply the sizes of messages and receive buffers", what_if.scale_messages);
  options.custom("--eager-limit", "SIZE", "Buffer standard sends up to this size, whatever the library does",
                 [&what_if](const std::string& word) {
                   what_if.eager_limit = parse_bytes(word);
                   if (!what_if.eager_limit) throw InputError("expected a size, such as 4096 or 64KiB");
                 });
  options.custom("--cycles", "N", "Extend the main loop to N cycles", count_reader(what_if.cycles));
  options.option("--cycle-at", "FILE:LINE", "Begin a cycle each time that a process passes this line",
                 what_if.cycle_at);
  options.option("--limit", "NAME=N", "Override a resource ceiling, such as descriptors=64; may be repeated",
                 what_if.limits);
  options.option("--fault", "SPEC", "Inject a fault, such as crash:rank=1,in=MPI_Recv,nth=3; may be repeated",
                 what_if.faults);
  options.option("--faults", "FILE", "Inject the faults that this file lists", what_if.fault_file);
  options.option("--seed", "N", "Pick another ordering", what_if.seed);
}

void declare_real_faults(Options& options, WhatIf& what_if) {
  options.option("--fault", "SPEC", "Strike the program, as with error:rank=1,in=MPI_Send,nth=3; may be repeated",
                 what_if.faults);
  options.option("--faults", "FILE", "Strike it with the faults that this file lists", what_if.fault_file);
}

std::vector<FaultSpec> real_faults_of(const WhatIf& what_if) {
  std::vector<FaultSpec> specs = fault_specs_of(what_if);
  plan_faults(specs);
  return specs;
}

void declare_search(Options& options, SearchLimits& limits) {
  options.heading("Search");
  options.custom("--budget", "N", "Stop after N steps, which gives the same result on any machine",
                 count_reader(limits.budget));
  options.option("--time-limit", "S", "Stop after S seconds", limits.time_limit);
  options.custom("-j,--jobs", "N", "Search on N cores; the result is the same", [&limits](const std::string& word) {
    count_reader(limits.jobs)(word);
    if (limits.jobs > search_jobs_max) throw InputError(fmt::format("it must be at most {}", search_jobs_max));
  });
  options.flag("--require-complete", "Call a search that was not complete inconclusive", limits.require_complete);
}

void require_readable(const WhatIf& what_if) {
  if (what_if.library && *what_if.library != recorded_library_name) load_library(*what_if.library);
  if (what_if.fabric) load_fabric(*what_if.fabric);
  if (what_if.host_file) Placement::from_host_file({}, *what_if.host_file);
  fault_specs_of(what_if);
}

}  // namespace mpirewind
