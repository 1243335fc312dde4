// The calls of one thread, in order. They are kept in chunks that are packed when full and unpacked on demand, and a
// chunk stores each distinct call once, so a long trace costs a few bytes a call and is read by position.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "traces/call.hpp"

namespace mpirewind {

// An unbroken run of failed polls is listed as one event for each distinct poll in it, in order of first attempt.
// The last of them has a duration that reaches to the end of the run; the others have none.
struct Timing {
  Duration start{};           // on the process's clock, which orders the calls of all its threads
  Duration duration{};        // zero for an unfinished call
  std::uint64_t repeats = 1;  // for a failed poll, how often it failed in this run
  bool worked = false;        // for a failed poll, whether the thread computed between attempts

  Duration end() const { return start + duration; }
  friend bool operator==(const Timing&, const Timing&) = default;
};

struct Event {
  Call call;
  Timing timing;

  friend bool operator==(const Event&, const Event&) = default;
};

using Position = std::uint64_t;

// Names one event of a trace.
struct EventRef {
  ThreadId thread = ThreadId::none;
  Position position = 0;

  friend auto operator<=>(const EventRef&, const EventRef&) = default;
};

class Sequence {
 public:
  void append(const Event& event);
  // Frees what only append() needs. Readers call it on each finished sequence.
  void seal();

  Position size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // The reference lasts until two other chunks of this sequence have been read, or the next append().
  const Call& call(Position position) const;
  Timing timing(Position position) const;
  Event at(Position position) const { return {call(position), timing(position)}; }

 private:
  std::vector<Event> events_;
  Position size_ = 0;
};

}  // namespace mpirewind
