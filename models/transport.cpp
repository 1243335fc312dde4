#include "models/transport.hpp"

namespace mpirewind {

std::string_view name_of(Transport transport) {
  if (transport == Transport::self) return "self";
  return transport == Transport::shared_memory ? "shared memory" : "network";
}

}  // namespace mpirewind
