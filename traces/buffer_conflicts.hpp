// What the recorder finds when it checks buffers, as a call's `conflicts` list it. No address or content is stored.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "traces/units.hpp"

namespace mpirewind {

// The variable that has the recorder check buffers, and the setting of a trace in which it did.
inline constexpr const char* checks_buffers_setting = "MPIREWIND_CHECK_BUFFERS";

// A call of the same process. Failed polls are not counted.
struct CountedCall {
  static constexpr std::int64_t own_thread = -1;

  std::int64_t thread = own_thread;
  std::int64_t count = 0;  // in the own thread, how many calls back it lies; in another, how many came before it
};

struct LoggedConflict {
  // Files store these numbers.
  enum class Kind : std::uint8_t {
    write_after_write,  // `first` is pending when `second` starts
    write_after_read,
    read_after_write,
    changed,            // the buffer of `first` was as before on entering `second`, and no longer is
    unmapped,           // likewise, and is gone
    unreadable,         // the buffer of `first` cannot be read, so a change is not seen
    irregular,          // its bytes are not known, or could not be compared with another's
    changed_to_result,  // it changed between two calls to what became the result, as MPI may have done
    changed_by_anyone,  // likewise to something else, which may be a peer's partial sum
    changed_unseen,     // it changed while another thread was in MPI, or is too large to tell how
    sampled,            // it was compared across only some of the gaps between calls
  };
  static constexpr std::size_t fields = 7;

  Kind kind = Kind::write_after_write;
  CountedCall first;
  CountedCall second;
  // How many bytes of a message each buffer surely takes before it reaches the other.
  std::int64_t first_clear = 0;
  std::int64_t second_clear = 0;

  std::array<std::int64_t, fields> numbers() const {
    return {raw(kind), first.thread, first.count, second.thread, second.count, first_clear, second_clear};
  }
};

// Leaves out what makes no sense.
inline std::vector<LoggedConflict> conflicts_in(std::span<const std::int64_t> list) {
  std::vector<LoggedConflict> all;
  for (; list.size() >= LoggedConflict::fields; list = list.subspan(LoggedConflict::fields)) {
    if (list[0] >= 0 && list[0] <= raw(LoggedConflict::Kind::sampled) && list[2] >= 0 && list[4] >= 0)
      all.push_back({as<LoggedConflict::Kind>(list[0]), {list[1], list[2]}, {list[3], list[4]}, list[5], list[6]});
  }
  return all;
}

}  // namespace mpirewind
