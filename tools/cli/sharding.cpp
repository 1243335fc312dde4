#include "tools/cli/sharding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "tools/cli/options.hpp"
#include "tools/job/allocation.hpp"
#include "tools/report/checksum.hpp"
#include "tools/report/output_file.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// The innermost launcher comes first: mpirun may itself start through srun. SLURM_NTASKS is not among these, since it
// is also set in a batch script, which runs once.
constexpr std::array<std::pair<const char*, const char*>, 3> launcher_variables = {
    {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
     {"PMI_RANK", "PMI_SIZE"},
     {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};

// With their times, these tell any two recordings apart, and a long trace need not be read once more.
constexpr Position events_in_task_max = 256;

std::string task_part(const Event& event) {
  const Call& call = event.call;
  return fmt::format("{} {} {} {} {} {} {};", name_of(call.function), raw(call.send.peer), call.send.count,
                     raw(call.receive.peer), call.receive.count, raw(call.status.source), event.timing.start.count());
}

std::string task_of(const Trace& trace, const Request& request) {
  const WhatIf& what_if = request.what_if;
  std::string task =
      fmt::format("{} {} {} {} {} {} {} {} {} {}", what_if.library.value_or(""), what_if.fabric.value_or(""),
                  what_if.ranks_per_node.value_or(0), what_if.host_file.value_or("").string(),
                  what_if.scale_messages.value_or(1), what_if.cycles.value_or(0), fmt::join(what_if.limits, ","),
                  fmt::join(what_if.faults, ","), what_if.fault_file.value_or("").string(), what_if.seed.value_or(0));
  task += what_if.cycle_at.value_or("");
  for (const Thread& thread : trace.threads) {
    const Position size = thread.events.size();
    task = checksum(task) + std::to_string(size);
    for (Position at = size - std::min(size, events_in_task_max); at < size; ++at)
      task += task_part(thread.events.at(at));
  }
  return checksum(task);
}

}  // namespace

void read_word(const std::string& word, Shard& shard) {
  const std::size_t slash = word.find('/');
  if (slash == std::string::npos)
    throw InputError(fmt::format("{} is not of the form I/N, such as 0/4", in_quotes(word)));
  read_word(word.substr(0, slash), shard.number);
  read_word(word.substr(slash + 1), shard.count);
  if (shard.count == 0 || shard.number > shard.count) throw InputError(fmt::format("there is no shard {}", word));
  shard.number %= shard.count;
}

Shard shard_from_launcher(const std::function<const char*(const char*)>& get_variable) {
  if (inherits_rank_of_shell(get_variable)) return {};
  for (const auto& [rank, size] : launcher_variables) {
    if (get_variable(rank) == nullptr || get_variable(size) == nullptr) continue;
    Shard shard{.from_launcher = true};
    try {
      read_word(fmt::format("{}/{}", get_variable(rank), get_variable(size)), shard);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{} and {} in the environment: {}", rank, size, error.what()));
    }
    return shard;
  }
  return {};
}

std::filesystem::path file_of_shard(const std::filesystem::path& pattern, Shard shard) {
  const std::string number = std::to_string(shard.number);
  std::string file = boost::replace_all_copy(pattern.string(), "%s", number);
  if (shard.from_launcher && shard.count > 1 && !is_standard_output(file) && file.find(number) == std::string::npos) {
    throw InputError(fmt::format(
        "{}: all {} shards of this launcher would write it; put %s in the name for the shard's number, or search alone "
        "with --shard 0/1",
        file, shard.count));
  }
  return file;
}

void take_shard(Shard shard, Request& request, Outputs& outputs) {
  request.search.shard = shard.number;
  request.search.shards = shard.count;
  for (std::filesystem::path* file : outputs.files()) *file = file_of_shard(*file, shard);
  outputs.brief = shard.from_launcher && shard.count > 1 && outputs.json;
}

void mark_as_shard(Report& report, const Trace& trace, const Request& request) {
  if (request.search.shards == 1) return;
  if (!report.search) report.search.emplace();
  report.search->shard = request.search.shard;
  report.search->shards = request.search.shards;
  report.search->task = task_of(trace, request);
}

}  // namespace mpirewind
