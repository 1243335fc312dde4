#include "models/faults/values.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "models/toml_table.hpp"
#include "models/words.hpp"
#include "traces/limits.hpp"
#include "traces/log/error_numbers.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr double fault_factor_max = 1e6;
constexpr std::uint64_t unrun_ranks = trace_limits::processes.most;
constexpr std::uint64_t unrun_jobs = INT32_MAX / unrun_ranks;

std::optional<std::size_t> number_below(std::string_view text, std::size_t bound) {
  const auto number = parse_integer(text);
  if (!number || *number < 0 || static_cast<std::size_t>(*number) >= bound) return std::nullopt;
  return static_cast<std::size_t>(*number);
}

}  // namespace

void FaultValues::refuse(std::string_view key, std::string_view expected, std::string_view text) const {
  spec_->fail(fmt::format("'{}' takes {}, not {}", key, expected, in_quotes(text)));
}

ProcessId FaultValues::process(std::string_view key, std::string_view text) const {
  const std::size_t colon = text.find(':');
  const bool names_job = colon != std::string_view::npos;
  const std::size_t jobs = trace_ != nullptr ? trace_->jobs.size() : unrun_jobs;
  const auto number = number_below(names_job ? text.substr(0, colon) : "0", jobs);
  if (!number) refuse(key, fmt::format("JOB:RANK with a job from 0 to {}", jobs - 1), text);
  const Job job = trace_ != nullptr ? trace_->jobs[*number] : Job{as<ProcessId>(*number * unrun_ranks), unrun_ranks};
  const auto rank = number_below(text.substr(names_job ? colon + 1 : 0), job.size);
  if (!rank) refuse(key, trace_ != nullptr ? fmt::format("a rank from 0 to {}", job.size - 1) : "a rank", text);
  return as<ProcessId>(index(job.first) + *rank);
}

std::int64_t FaultValues::job_of(std::uint64_t process) { return static_cast<std::int64_t>(process / unrun_ranks); }
std::int64_t FaultValues::rank_of(std::uint64_t process) { return static_cast<std::int64_t>(process % unrun_ranks); }

NodeId FaultValues::node(std::string_view key, std::string_view text) const {
  const std::size_t nodes = placement_->node_count();
  if (const auto number = number_below(text, nodes)) return as<NodeId>(*number);
  for (std::size_t number = 0; number < nodes; ++number) {
    if (placement_->name_of(as<NodeId>(number)) == text) return as<NodeId>(number);
  }
  if (nodes > 1) refuse(key, fmt::format("a host's name or a node from 0 to {}", nodes - 1), text);
  spec_->fail(fmt::format("there is no node {}: all processes are on node 0; spread them with --ranks-per-node",
                          in_quotes(text)));
}

std::vector<std::uint32_t> FaultValues::list(std::string_view key, std::string_view text) const {
  std::vector<std::uint32_t> numbers;
  for (const std::string_view item : split(text, ',')) {
    const std::size_t dash = item.find('-', 1);
    // A dash may also be part of a host's name.
    const bool run =
        dash != std::string_view::npos && item.find_first_not_of("0123456789:- ") == std::string_view::npos;
    const std::uint64_t first = whole(key, run ? trim(item.substr(0, dash)) : item);
    const std::uint64_t last = run ? whole(key, trim(item.substr(dash + 1))) : first;
    if (last < first) refuse(key, "runs that ascend", item);
    if (trace_ == nullptr && job_of(first) != job_of(last)) refuse(key, "runs within one job", item);
    for (std::uint64_t number = first; number <= last; ++number) numbers.push_back(static_cast<std::uint32_t>(number));
  }
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  return numbers;
}

Function FaultValues::function(std::string_view text) const {
  const auto found = find_function(text);
  if (found && spec_->kind == FaultKind::error && !can_be_made_to_fail(*found))
    spec_->fail(fmt::format("{} cannot be made to fail", name_of(*found)));
  if (found) return *found;
  const std::string full = lower_case(text).starts_with("mpi_") ? std::string(text) : fmt::format("MPI_{}", text);
  spec_->fail(fmt::format("unknown function {}{}", in_quotes(text), did_you_mean(full, function_table::names)));
}

Transport FaultValues::transport(std::string_view text) const {
  if (equals_ignoring_case(text, "tcp") || equals_ignoring_case(text, "net")) return Transport::network;
  if (const auto position = find_word(text, transport_keys)) return as<Transport>(*position);
  spec_->fail(fmt::format("unknown transport {}{}", in_quotes(text), hint_for(text, transport_keys)));
}

std::size_t FaultValues::error(std::string_view text) const {
  constexpr std::string_view prefix = "mpi_err_";
  const std::string_view name = text.substr(lower_case(text).starts_with(prefix) ? prefix.size() : 0);
  std::vector<std::string_view> names(error_numbers.size());
  std::ranges::transform(error_numbers, names.begin(), &ErrorNumbers::name);
  if (const auto position = find_word(name, names)) return *position;
  spec_->fail(fmt::format("unknown error class {}{}", in_quotes(text), hint_for(name, names)));
}

double FaultValues::real(std::string_view key, std::string_view text) const {
  const bool is_factor = unit_of(key) == Unit::factor;
  const bool marked = text.ends_with(is_factor ? 'x' : '%');
  const double number = parse_number(text.substr(0, text.size() - (marked ? 1 : 0))).value_or(-1);
  if (is_factor) {
    if (number < 1 || number > fault_factor_max) refuse(key, "how many times as long things take, from 1 to 1e6", text);
    return number;
  }
  const double probability = marked ? number / 100 : number;
  if (probability < 0 || probability > 1) refuse(key, "a number from 0 to 1, or a percentage", text);
  return probability;
}

std::uint64_t FaultValues::whole(std::string_view key, std::string_view text) const {
  const Unit unit = unit_of(key);
  if (unit == Unit::process) return index(process(key, text));
  if (unit == Unit::node) return index(node(key, text));
  if (unit == Unit::time) {
    const auto time = parse_duration(text);
    if (!time || *time > model_time_max) refuse(key, "a time such as 2s or 150us, of at most a year", text);
    return static_cast<std::uint64_t>(time->count());
  }
  if (unit == Unit::size) {
    const auto size = parse_bytes(text);
    if (!size) refuse(key, "an amount such as 4096 or 80kB", text);
    return size->count;
  }
  const std::int64_t number = parse_integer(text).value_or(-1);
  if (unit == Unit::tag && (number < 0 || number > INT32_MAX)) refuse(key, "a tag", text);
  if (unit != Unit::tag && number < 1) refuse(key, "a number that counts from 1", text);
  return static_cast<std::uint64_t>(number);
}

}  // namespace mpirewind
