// Follows the communicators of one process through its remaining calls, and gives them the names that the recorder
// gave.
#pragma once

#include <map>
#include <optional>

#include "traces/log/alignment.hpp"

namespace mpirewind {

class Lineage {
 public:
  struct Comm {
    std::uint64_t name = Traffic::uncounted;
    std::int64_t rank = 0;
    std::int64_t size = 0;
    std::uint64_t collectives = 0;  // so far
    std::map<std::uint64_t, std::int64_t> offspring;
  };

  // `earlier` is null if the process has all its calls.
  Lineage(const Trace& trace, ProcessId process, const EarlierTraffic* earlier);

  // Null for a handle that was not seen being made.
  Comm* find(Handle handle);
  // For a call that made a communicator, a window or a file.
  Comm& add(const Call& call);
  void forget(Handle handle) { comms_.erase(handle); }
  // Whether this call is a repetition of one from before, which the log holds for what it made.
  bool inherits(const Call& call) const { return unclaimed_.contains(call.made); }

 private:
  const Trace& trace_;
  EarlierTraffic unclaimed_;
  std::map<Handle, Comm> comms_;
};

// Whether the call made a handle of the kind that Lineage follows.
bool makes_comm_handle(const Call& call);

}  // namespace mpirewind
