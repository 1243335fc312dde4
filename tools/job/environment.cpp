#include "tools/job/environment.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "models/faults/real_faults.hpp"
#include "traces/buffer_conflicts.hpp"
#include "traces/error.hpp"
#include "traces/force_plan.hpp"
#include "traces/log/file_names.hpp"
#include "traces/log/notes.hpp"
#include "traces/log/plan.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

std::filesystem::path find_recorder() {
  auto library = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/libmpirewind.so";
  if (!exists(library)) throw InputError(fmt::format("the recorder {} is missing", printable(library.string())));
  return library;
}

std::string put_first(const std::string& entry, const char* variable, char separator = ':') {
  const char* const list = std::getenv(variable);
  return list != nullptr && *list != '\0' ? entry + separator + list : entry;
}

// In the recording, since every host can read that. Inside a launcher each rank stores it, while others may be reading.
std::filesystem::path store_in(const Claim& claim, const char* name, const std::string& content) {
  std::filesystem::path path = claim.folder / name;
  const std::filesystem::path draft = claim.folder / fmt::format(".{}.{}.{}", name, host_name(), getpid());
  if (std::ofstream(draft, std::ios::binary) << content << std::flush && std::rename(draft.c_str(), path.c_str()) == 0)
    return path;
  throw InputError(fmt::format("cannot write {}: {}", printable(path.string()), std::strerror(errno)));
}

std::string compile_plan_of(const JobOptions& options) {
  LoggedPlan plan = options.force_plan.empty() ? LoggedPlan() : read_force_plan(options.force_plan);
  std::vector<FaultSpec> faults = plan.faults.empty() ? std::vector<FaultSpec>() : faults_in_plan(options.force_plan);
  faults.insert(faults.end(), options.faults.begin(), options.faults.end());
  plan.faults = plan_faults(faults);
  return compile_force_plan(std::move(plan));
}

// Open MPI passes no environment to other hosts unless asked, and its ways of asking exclude each other. So its daemon
// there is started with ours. That line is split at spaces, and may or may not go through a shell.
//
// Beyond 64 hosts one daemon of Open MPI 5 starts another, with the line cut at its first '='. What is left must still
// start a daemon, hence the variable of that name. PMIx's list of variables to pass on would reach those hosts too, but
// it overrides an LD_PRELOAD that the user has given to the ranks.
void reach_other_hosts(JobVariables& variables) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter >= 0x80 ||
           std::string_view("/._-+:=,@%").find(letter) != std::string::npos;
  };
  std::string assignments;
  for (const auto& [name, value] : variables) {
    if (!std::ranges::all_of(value, is_plain)) return;
    assignments += fmt::format(" {}={}", name, value);
  }
  const JobVariables agents{{"OMPI_MCA_orte_launch_agent", fmt::format("env{} orted", assignments)},
                            {"PRTE_MCA_prte_launch_agent", fmt::format("env prted=1{} prted", assignments)}};
  for (const auto& [setting, agent] : agents) {
    if (std::getenv(setting.c_str()) == nullptr) variables[setting] = agent;
  }
}

}  // namespace

JobVariables recorder_variables(const JobOptions& options, const Claim& claim) {
  const std::filesystem::path library = find_recorder();
  JobVariables variables{{"MPIREWIND_DIR", claim.folder}, {"MPIREWIND_RUN", claim.run}};
  // The loader splits this list at spaces too, and has no quoting.
  const bool spaced = library.string().find(' ') != std::string::npos;
  variables["LD_PRELOAD"] = put_first(spaced ? library.filename() : library, "LD_PRELOAD");
  if (spaced) variables["LD_LIBRARY_PATH"] = put_first(library.parent_path(), "LD_LIBRARY_PATH");
  // A program built with AddressSanitizer would refuse to start behind any preloaded library.
  variables["ASAN_OPTIONS"] = put_first("verify_asan_link_order=0", "ASAN_OPTIONS");
  if (options.log_size_max) variables["MPIREWIND_MAX_BYTES"] = std::to_string(options.log_size_max->count);
  if (options.checks_buffers) variables[checks_buffers_setting] = "1";
  if (!options.force_plan.empty() || !options.faults.empty())
    variables["MPIREWIND_PLAN"] = store_in(claim, plan_file, compile_plan_of(options));
  if (!options.rerun_plan.empty()) variables["MPIREWIND_PLAN"] = store_in(claim, plan_file, options.rerun_plan);
  reach_other_hosts(variables);
  return variables;
}

}  // namespace mpirewind
