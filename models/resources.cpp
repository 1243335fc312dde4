#include "models/resources.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "models/toml_table.hpp"
#include "models/words.hpp"
#include "traces/error.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// Keeps every sum of costs times counts far inside 64 bits.
constexpr std::uint64_t holding_cost_max = 1U << 30U;

constexpr std::array<std::string_view, resource_count> resource_keys{
    "communicators", "windows",        "files",       "requests", "datatypes",        "groups",
    "ports",         "connected-jobs", "descriptors", "memory",   "unexpected-bytes", "launcher-descriptors",
    "process-slots", "children"};

struct ResourceRow {
  std::string_view noun;
  Holding unit;  // costs one of it, whatever the library
};

constexpr std::array<ResourceRow, resource_count> resource_rows{{
    {"communicator ids", Holding::communicator},
    {"windows", Holding::window},
    {"open files", Holding::file},
    {"requests", Holding::request},
    {"datatypes", Holding::datatype},
    {"groups", Holding::group},
    {"ports", Holding::port},
    {"connected jobs", Holding::connection},
    {"file descriptors", Holding::file},
    {"memory for MPI objects", Holding::unexpected_byte},
    {"memory for unexpected messages", Holding::unexpected_byte},
    {"file descriptors", Holding::live_process},
    {"process slots", Holding::live_process},
    {"live children", Holding::live_child},
}};

struct HoldingRow {
  std::string_view key;
  std::string_view noun;
};

constexpr std::array<HoldingRow, holding_count> holding_rows{{
    {"per_communicator", "communicator"},
    {"per_window", "window"},
    {"per_file", "open file"},
    {"per_request", "request"},
    {"per_datatype", "datatype"},
    {"per_group", "group"},
    {"per_port", "port"},
    {"per_op", "reduction operation"},
    {"per_connection", "connected job"},
    {"per_unexpected_message", "unexpected message"},
    {"per_unexpected_byte", "unexpected byte"},
    {"per_live_process", "live process"},
    {"per_live_child", "live child"},
    {"per_live_job", "live job"},
    {"per_started_process", "started process"},
    {"per_started_job", "started job"},
}};

std::optional<std::uint64_t> ceiling_from(Bytes amount) {
  return amount == Bytes::unlimited() ? std::nullopt : std::optional(amount.count);
}

void read_supply(TomlTable& table, Resource resource, Supply& supply) {
  const auto read_cost = [&](std::string_view key) -> std::optional<std::uint64_t> {
    const auto cost = table.size(key);
    if (!cost) return std::nullopt;
    if (cost->count > holding_cost_max) table.fail(key, fmt::format("'{}' may be 1 GiB at most", key));
    return cost->count;
  };
  if (const auto ceiling = table.size("ceiling")) {
    supply.ceiling = ceiling_from(*ceiling);
    supply.source = table.source("ceiling");
  }
  set_if(supply.base, read_cost("base"));
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    const bool of_process = holding < index(Holding::live_process);
    if (of_process != (scope_of(resource) == Scope::process)) continue;
    set_if(supply.costs.counts[holding], read_cost(holding_rows[holding].key));
  }
}

std::optional<Bytes> parse_amount(Resource resource, std::string_view text) {
  if (is_size(resource) || equals_ignoring_case(text, "unlimited")) return parse_bytes(text);
  const auto count = parse_integer(text);
  if (!count || *count < 0) return std::nullopt;
  return Bytes{static_cast<std::uint64_t>(*count)};
}

}  // namespace

Scope scope_of(Resource resource) {
  if (resource == Resource::children) return Scope::run;
  return resource >= Resource::launcher_descriptors ? Scope::node : Scope::process;
}

bool is_size(Resource resource) { return resource == Resource::memory || resource == Resource::unexpected_bytes; }
std::string_view key_of(Resource resource) { return resource_keys[index(resource)]; }
std::string_view noun_of(Resource resource) { return resource_rows[index(resource)].noun; }
std::string_view noun_of(Holding holding) { return holding_rows[index(holding)].noun; }

std::optional<Resource> find_resource(std::string_view key) {
  const auto position = find_word(key, resource_keys);
  return position ? std::optional(as<Resource>(*position)) : std::nullopt;
}

std::string format_amount(Resource resource, std::uint64_t amount) {
  return is_size(resource) ? format_bytes({amount}) : format_count(amount);
}

std::uint64_t Supply::use(const Holdings& held) const {
  auto total = static_cast<std::int64_t>(base);
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    total += costs.counts[holding] * held.counts[holding];
  }
  return static_cast<std::uint64_t>(std::max<std::int64_t>(total, 0));
}

ResourceModel::ResourceModel() {
  for (std::size_t resource = 0; resource < resource_count; ++resource) {
    supplies_[resource].costs[resource_rows[resource].unit] = 1;
  }
  // Every process has its three standard streams, and its launcher holds their other ends.
  (*this)[Resource::descriptors].base = 3;
  (*this)[Resource::launcher_descriptors].base = 3;
  (*this)[Resource::launcher_descriptors].costs[Holding::live_process] = 3;
}

void ResourceModel::read(TomlTable& table) {
  set_if(buffer_overhead, table.size("buffer_overhead"));
  if (const auto passing = table.size("descriptors_while_opening"))
    descriptors_while_opening = std::min(passing->count, holding_cost_max);
  for (std::size_t resource = 0; resource < resource_count; ++resource) {
    table.table(resource_keys[resource],
                [&](TomlTable& supply) { read_supply(supply, as<Resource>(resource), supplies_[resource]); });
  }
}

void ResourceModel::impose(std::string_view limit) {
  const auto refuse = [&](const std::string& cause) {
    return InputError(fmt::format("--limit {}: {}", in_quotes(limit), cause));
  };
  const std::size_t equals = limit.find('=');
  if (equals == std::string_view::npos) throw refuse("expected NAME=N, such as descriptors=64");
  const std::string_view key = trim(limit.substr(0, equals));
  const auto resource = find_resource(key);
  if (!resource) throw refuse(fmt::format("unknown resource {}{}", in_quotes(key), hint_for(key, resource_keys)));
  const auto amount = parse_amount(*resource, trim(limit.substr(equals + 1)));
  if (!amount) throw refuse(is_size(*resource) ? "expected a size, such as 1MB" : "expected a whole number");
  const auto bind = [&](Supply& supply) {
    supply.ceiling = ceiling_from(*amount);
    supply.source = fmt::format("--limit {}", key_of(*resource));
    supply.imposed = true;
  };
  bind((*this)[*resource]);
  if (*resource == Resource::descriptors) bind((*this)[Resource::launcher_descriptors]);
}

}  // namespace mpirewind
