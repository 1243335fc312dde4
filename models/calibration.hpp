// What the probe of `mpirewind calibrate` measured, and the library file that says so.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "models/transport.hpp"
#include "traces/units.hpp"

namespace mpirewind {

// Limits are kept as a library file spells them: a number, "none" or "unlimited".
struct Calibration {
  struct Path {
    std::optional<std::string> eager_limit;  // nothing if the path was not measured
    std::string inline_limit = "unlimited";
    std::map<Bytes, Duration> one_way;
  };

  std::string version;  // as the library names itself
  std::uint64_t ranks = 0;
  std::optional<std::string> tag_bound;
  std::optional<std::string> communicators;
  std::array<Path, transport_count> paths;
};

// Reads the probe's lines. One that is cut short is left out.
Calibration parse_calibration(std::string_view text);

// What was not measured comes from the nearest built-in library.
std::string write_library(const Calibration& calibration);

}  // namespace mpirewind
