#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "traces/units.hpp"

namespace mpirewind {

// The ways in which a run is to differ from the recorded one. A witness stores these.
struct WhatIf {
  std::optional<std::string> library;  // a name or a file
  std::optional<std::string> fabric;   // a name or a file
  std::optional<std::uint32_t> ranks_per_node;
  std::optional<std::filesystem::path> host_file;
  std::optional<double> scale_messages;
  std::optional<Bytes> eager_limit;  // in place of the library's, between any two processes
  std::optional<std::uint64_t> cycles;
  std::vector<std::string> limits;  // NAME=N
  std::vector<std::string> faults;  // one specification each
  std::optional<std::filesystem::path> fault_file;
  std::optional<std::uint64_t> seed;
  std::optional<std::string> cycle_at;  // FILE:LINE

  bool operator==(const WhatIf&) const = default;
};

}  // namespace mpirewind
