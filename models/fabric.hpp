// A Fabric is the hardware that carries messages: memory inside a node, and a network between nodes. It has no size of
// its own, and is laid out anew for the nodes of each trace. The built-in ones are fabrics/*.toml.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/library.hpp"
#include "models/placement.hpp"

namespace mpirewind {

enum class Topology : std::uint8_t { star, fat_tree, dragonfly, torus };

struct Link {
  Duration latency{};
  double bandwidth = 1;  // in bytes a second, each way
  // If measured, the time that a lone message takes over the whole path, by ascending size. It overrides the above.
  std::vector<TransferTime> measured;
};

struct Fabric {
  std::string name;
  std::string title;
  std::filesystem::path platform;  // a SimGrid platform file, which stands in place of all below

  Topology topology = Topology::star;
  Link network;                                  // each cable
  Link memory;                                   // between two processes of a node
  std::optional<double> memory_total_bandwidth;  // shared by all the transfers inside a node

  std::uint32_t nodes_per_switch = 16;  // of a fat tree or a dragonfly
  std::uint32_t oversubscription = 1;   // of a fat tree's uplinks
  std::uint32_t dimensions = 3;         // of a torus
};

// The smallest instance of a topology with room for so many nodes.
//   star: nodes.  fat tree: nodes on a leaf, leaves, spines.  torus: the length of each dimension.
//   dragonfly: groups, rows in a group, switches in a row, nodes on a switch.
std::vector<std::uint32_t> layout_of(const Fabric& fabric, std::uint32_t nodes);

std::vector<std::string_view> built_in_fabrics();

// A built-in fabric, a TOML file, or a SimGrid platform file.
Fabric load_fabric(const std::string& name_or_file);
Fabric parse_fabric(std::string_view text, const std::string& origin);

// The fabric that is named, or else one that fits the nodes and the library, with the times measured on that library.
Fabric fabric_for(const std::optional<std::string>& name_or_file, const Library& library, const Placement& placement);

}  // namespace mpirewind
