// Under locks, programs also order their accesses by values: one sets a flag or releases a mutex, and another sees
// that. A trace holds no values, so this says where they could have given an order.
#pragma once

#include <map>
#include <optional>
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
  // Where bytes of a window begin.
  using Place = std::uint64_t;
  using Places = std::set<Place>;
  static constexpr Place own_memory = 0;  // where stores are not seen, so it always counts as a signal
  static constexpr Place held_lock = 2;   // an exclusive one, which is a mutex
  static constexpr Place some_lock = 4;

  struct Party {
    EventRef event;
    const HappensBefore::Clock& started;
    Place place = own_memory;
    bool syncs = false;        // its process has called MPI_Win_sync under its present locks, which is logged only once
    bool holds_mutex = false;  // its process has some exclusive lock
  };

  explicit ValueSignals(const Trace& trace);

  // Whether taking a lock may tell that another process has let go of one.
  bool are_locks_mutexes() const { return are_locks_mutexes_; }

  // The process may see a value from this moment on. A plain read of the very bytes in question is part of their race,
  // and cannot settle it.
  void note_look(const HappensBefore::Clock& moment, Place place, ProcessId target = ProcessId::none,
                 bool is_plain = false);
  // A process waits for the value there, or reads it while another writes it.
  void note_signal(Place place) { signals_.insert(place); }
  bool has_signal(const Places& places) const;
  // Others may learn of all that the process has done so far.
  void note_message(ProcessId process) { has_sent_[index(process)] = true; }
  // If the origin of `earlier` gives a sign once that is complete, which may reach that of `later` in time: the places
  // that were looked at meanwhile, up to the first that is known to be a signal.
  std::optional<Places> looks_between(const Machine& machine, const Party& earlier, const Party& later);

 private:
  // Those at one place with no message between them are one.
  struct Look {
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    Place place = own_memory;
    ProcessId target = ProcessId::none;  // of a read
    bool is_plain = false;
  };

  // Of one thread, up to the next call that orders all processes.
  struct Stretch {
    Position begin = 0;
    Position end = 0;
    Position last_sign = 0;
    Position last_sync = 0;
    // The order that these give their own partners is known, so they are signs only through a third process.
    std::map<ProcessId, Position> last_sends;
    std::map<CommId, Position> last_collectives;
    std::map<ProcessId, Position> last_updates;                // by their targets
    std::vector<Position> local_completions;                   // after which a result has arrived
    std::map<Rank, std::vector<Position>> remote_completions;  // by their targets
  };

  const Stretch& stretch_from(const Machine& machine, EventRef access);
  std::optional<Position> completion_of(const Stretch& stretch, EventRef access) const;
  static bool gives_sign(const Machine& machine, const Stretch& stretch, Position after, ProcessId other);
  Places places_looked_at(const Party& earlier, const Party& later, bool by_store_alone = false) const;

  const Trace& trace_;
  bool are_locks_mutexes_;
  bool shares_memory_;
  std::vector<std::vector<Look>> looks_;  // by process
  std::vector<bool> has_sent_;            // since its latest look
  Places signals_{own_memory, held_lock};
  std::map<std::pair<ThreadId, Handle>, Stretch> stretches_;
};

}  // namespace mpirewind
