// Orders that MPI leaves open and that no trace shows: in which locks are granted, in which MPI_Startall starts its
// requests, and in which the calls of threads reach the library. Most programs cannot tell, so the Machine asks only
// where these say that it matters.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// Requests of one MPI_Startall that compete for the same receives or messages, as positions in its list.
using Rivals = std::vector<std::uint32_t>;

struct OpenOrders {
  bool locks = false;  // some lock is exclusive, and some process may block while it holds one
  // If so: the first lock whose process communicates before it uses the lock, which a library may put off until then.
  std::optional<EventRef> unused_lock;
  std::map<EventRef, std::vector<Rivals>> starts;
};

OpenOrders find_open_orders(const Trace& trace);

// Of a send, receive or probe that competes with one of another thread of its process.
struct ThreadTurn {
  std::uint32_t queue = 0;     // the same for a process's sends on one communicator, and for its receives
  std::uint32_t recorded = 0;  // how many calls of that queue came before it
};

std::map<EventRef, ThreadTurn> find_thread_turns(const Trace& trace);

bool may_wait_for_others(const Semantics& meaning);

}  // namespace mpirewind
