#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "traces/footprint.hpp"

namespace mpirewind::recorder {

// Of the bytes at these addresses and no others. Nothing if any cannot be read, as on a device.
std::optional<std::uint64_t> digest_of_memory(const Footprint& bytes);
// Likewise the bytes themselves.
std::optional<std::string> copy_of_memory(const Footprint& bytes);

}  // namespace mpirewind::recorder
