#include "models/fabric.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "models/built_in.hpp"
#include "models/toml_table.hpp"
#include "models/words.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr std::uint64_t fabric_format = 1;
constexpr Bytes platform_size_max{256 << 20};
constexpr std::array<std::string_view, 4> topology_names{"star", "fat-tree", "dragonfly", "torus"};

std::uint32_t divided_up(std::uint32_t count, std::uint32_t by) { return (count + by - 1) / by; }

// SimGrid joins group g to group h at the h-th switch of a row, so a row is at least as long as there are groups.
std::vector<std::uint32_t> dragonfly_layout(std::uint32_t switches, std::uint32_t nodes_per_switch) {
  constexpr std::uint32_t rows = 2;
  std::uint32_t groups = 2;
  while (groups * rows * groups < switches) ++groups;
  return {groups, rows, groups, nodes_per_switch};
}

std::vector<std::uint32_t> torus_layout(std::uint32_t nodes, std::uint32_t dimensions) {
  std::vector<std::uint32_t> lengths;
  for (std::uint32_t left = std::max(nodes, 2U); left > 1; --dimensions) {
    std::uint32_t length = 2;
    while (std::pow(length, dimensions) < left) ++length;
    lengths.push_back(length);
    left = divided_up(left, length);
  }
  return lengths;
}

void read_link(TomlTable& table, Link& link) {
  set_if(link.latency, table.duration("latency"));
  set_if(link.bandwidth, table.rate("bandwidth"));
}

void read_bounded(TomlTable& table, std::string_view key, std::uint32_t most, std::uint32_t& target) {
  const std::uint64_t value = table.count(key).value_or(target);
  if (value < 1 || value > most) table.fail(key, fmt::format("'{}' takes a number from 1 to {}", key, most));
  target = static_cast<std::uint32_t>(value);
}

// What a file leaves out comes from the built-in fabric that it extends, or else from the Ethernet.
void read_fabric(TomlTable& table, Fabric& fabric, const std::filesystem::path& origin) {
  if (table.keys().empty()) table.fail({}, "the file describes no fabric");
  table.check_format(fabric_format);
  const std::vector<std::string_view> names = built_in_fabrics();
  if (const auto base = table.choice("extends", names)) {
    fabric = load_fabric(std::string(names[*base]));
  } else if (origin != "ethernet") {
    fabric = load_fabric("ethernet");
  }
  fabric.name = table.label("name").value_or(origin.stem().string());
  fabric.title = table.label("title").value_or(fabric.name);
  if (const auto topology = table.choice("topology", topology_names)) fabric.topology = as<Topology>(*topology);
  read_bounded(table, "nodes_per_switch", 1024, fabric.nodes_per_switch);
  read_bounded(table, "oversubscription", 1024, fabric.oversubscription);
  read_bounded(table, "dimensions", 6, fabric.dimensions);
  table.table("network", [&](TomlTable& section) { read_link(section, fabric.network); });
  table.table("memory", [&](TomlTable& section) {
    read_link(section, fabric.memory);
    fabric.memory_total_bandwidth = section.rate("total_bandwidth");
  });
}

std::string default_fabric(const Library& library, const Placement& placement) {
  if (placement.node_count() == 1) return "laptop";
  const std::string& network = library.title_of(Transport::network);
  if (network == "Slingshot") return "dragonfly";
  return network == "TCP" ? "ethernet" : "infiniband";
}

}  // namespace

std::vector<std::uint32_t> layout_of(const Fabric& fabric, std::uint32_t nodes) {
  const std::uint32_t switches = divided_up(nodes, fabric.nodes_per_switch);
  switch (fabric.topology) {
    case Topology::star: break;
    case Topology::fat_tree:
      return {fabric.nodes_per_switch, switches, divided_up(fabric.nodes_per_switch, fabric.oversubscription)};
    case Topology::dragonfly: return dragonfly_layout(switches, fabric.nodes_per_switch);
    case Topology::torus: return torus_layout(nodes, fabric.dimensions);
  }
  return {nodes};
}

std::vector<std::string_view> built_in_fabrics() { return built_in_names(ModelKind::fabrics); }

Fabric parse_fabric(std::string_view text, const std::string& origin) {
  Fabric fabric;
  TomlTable::parse(text, origin, [&](TomlTable& table) { read_fabric(table, fabric, origin); });
  return fabric;
}

Fabric load_fabric(const std::string& name_or_file) {
  if (const auto text = built_in_text(ModelKind::fabrics, name_or_file))
    return parse_fabric(*text, lower_case(name_or_file));
  std::error_code ignored;
  if (!std::filesystem::exists(name_or_file, ignored)) {
    throw InputError(fmt::format("no built-in fabric or file is named {}{}", in_quotes(name_or_file),
                                 hint_for(name_or_file, built_in_fabrics())));
  }
  const std::string text = read_text_file(name_or_file, platform_size_max);
  if (!trim(text).starts_with('<')) return parse_fabric(text, name_or_file);
  const std::filesystem::path file = name_or_file;
  if (!is_regular_file(file, ignored))
    throw InputError(printable(name_or_file) + ": SimGrid cannot read a platform from a pipe; save it in a file");
  return {file.filename().string(), file.filename().string(), file};
}

Fabric fabric_for(const std::optional<std::string>& name_or_file, const Library& library, const Placement& placement) {
  Fabric fabric = load_fabric(name_or_file.value_or(default_fabric(library, placement)));
  if (!library.shares_memory) fabric.memory = {fabric.network.latency * 2, fabric.network.bandwidth};
  if (name_or_file) return fabric;
  fabric.memory.measured = library.channel(Transport::shared_memory).times;
  fabric.network.measured = library.channel(Transport::network).times;
  if (!fabric.memory.measured.empty()) fabric.memory_total_bandwidth.reset();
  if (!fabric.memory.measured.empty() || !fabric.network.measured.empty()) fabric.title += ", with measured times";
  return fabric;
}

}  // namespace mpirewind
