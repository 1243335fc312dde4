#pragma once

#include <cstdint>
#include <string_view>

namespace mpirewind {

// The path that a message takes, which follows from where its two processes run.
enum class Transport : std::uint8_t { self, shared_memory, network };

std::string_view name_of(Transport transport);

}  // namespace mpirewind
