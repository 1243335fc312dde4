// Two orders that MPI leaves to the library and that no trace shows: in which locks are granted, and in which
// MPI_Startall starts its requests. Most programs cannot tell, so the Machine asks only where these say that it
// matters.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// Requests of one MPI_Startall that compete for the same receives or messages, as positions in its list.
using Rivals = std::vector<std::uint32_t>;

struct OpenOrders {
  bool locks = false;  // some lock is exclusive, and some process may block while it holds one
  std::map<EventRef, std::vector<Rivals>> starts;
};

OpenOrders find_open_orders(const Trace& trace);

}  // namespace mpirewind
