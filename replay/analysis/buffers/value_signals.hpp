// Under locks, programs also order their accesses by values: one sets a flag or releases a mutex, and another sees
// that. A trace holds no values, so this says where they could have given an order.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "sim/run/happens_before.hpp"

namespace mpirewind {

// A flag, a counter or a small record fits a cache line.
inline constexpr std::int64_t signal_bytes_max = 64;

// Whether this read is made by a loop that does nothing but wait for its value.
bool waits_for_value(const Trace& trace, EventRef read);

class ValueSignals {
 public:
  // A plain read of the very bytes in question is part of their race, and cannot settle it.
  using Place = std::uint64_t;
  static constexpr Place elsewhere = 0;

  struct Party {
    EventRef event;
    const HappensBefore::Clock& started;
    Place place = elsewhere;
    bool syncs = false;  // its process has called MPI_Win_sync under its present locks, which is logged only once
  };

  explicit ValueSignals(const Trace& trace);

  // Whether taking a lock may tell that another process has let go of one.
  bool are_locks_mutexes() const { return are_locks_mutexes_; }

  // The process may see a value from this moment on.
  void note_look(const HappensBefore::Clock& moment, Place place = elsewhere);
  // Others may learn of all that the process has done so far.
  void note_message(ProcessId process) { has_sent_[index(process)] = true; }
  // Whether the origin of `earlier` gives a sign once that is complete, which may reach that of `later` in time.
  bool may_order(const Machine& machine, const Party& earlier, const Party& later);

 private:
  // Those at one place with no message between them are one.
  struct Look {
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    Place place = elsewhere;
  };

  // Of one thread, up to the next call that orders all processes.
  struct Stretch {
    Position begin = 0;
    Position end = 0;
    Position last_sign = 0;
    Position first_sync = UINT64_MAX;
    // The order that these give their own partners is known, so they are signs only through a third process.
    std::map<ProcessId, Position> last_sends;
    std::map<CommId, Position> last_collectives;
    std::map<ProcessId, Position> last_updates;  // by their targets
    std::vector<Position> completions;
  };

  const Stretch& stretch_from(const Machine& machine, EventRef access);
  static bool gives_sign(const Machine& machine, const Stretch& stretch, Position after, ProcessId other);
  bool has_looked(const Party& earlier, const Party& later) const;

  const Trace& trace_;
  bool are_locks_mutexes_;
  std::vector<std::vector<Look>> looks_;  // by process
  std::vector<bool> has_sent_;            // since its latest look
  std::map<std::pair<ThreadId, Handle>, Stretch> stretches_;
};

}  // namespace mpirewind
