// Two accesses to the same memory that MPI leaves unordered. The diagnosis has the earlier call first.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "traces/buffer_conflicts.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// Why a conflict that MPI forbids could do no harm in this run.
enum class Reprieve : std::uint8_t {
  none,
  perhaps_delivered,  // as the next, if it changed late in the stretch between two checksums
  delivered,          // other messages show that the data had arrived before it was overwritten
  short_message,      // the message does not reach the bytes that its buffer shares
};

// In the memory of one process.
struct LocalConflict {
  LoggedConflict::Kind kind = LoggedConflict::Kind::write_after_write;
  EventRef first;     // no thread if the trace lacks it
  EventRef second;    // that of a change is the last call before it
  EventRef found_in;  // a change
  Reprieve reprieve = Reprieve::none;
};

// In a target's window.
struct WindowConflict {
  enum class Sort : std::uint8_t {
    writes,
    read_and_write,
    polled,     // likewise, by a loop that waits for the value
    types,      // accumulates of different predefined types
    operators,  // accumulates, which is right only if the window's accumulate_ops allows it
  };

  Sort sort = Sort::writes;
  EventRef first;
  EventRef second;
  ProcessId target = ProcessId::none;
  std::int64_t low = 0;  // they have bytes in common between these
  std::int64_t high = 0;
  bool is_passive = false;
  bool after_change = false;  // some process has seen a result that is not the recorded one
  bool through_two_windows = false;
  bool met_in_time = false;  // by the recorded times, neither rank can have waited for the other's access
};

using BufferCause = std::variant<LocalConflict, WindowConflict>;

}  // namespace mpirewind
