#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace mpirewind {

// The path that a message takes, which follows from where its two processes run.
enum class Transport : std::uint8_t { self, shared_memory, network };

inline constexpr std::array transports{Transport::self, Transport::shared_memory, Transport::network};
inline constexpr std::size_t transport_count = transports.size();

// How model files and faults spell them.
inline constexpr std::array<std::string_view, transport_count> transport_keys{"self", "shm", "network"};

// How a send is made, which a library may look at when it chooses a protocol.
enum class Sending : std::uint8_t { blocking, nonblocking, synchronous, partitioned };

std::string_view name_of(Transport transport);

}  // namespace mpirewind
