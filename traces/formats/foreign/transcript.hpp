// Other tools tell some facts about a call only later: what a receive met when it completes, whether a test succeeded
// when its request is never seen again. A Transcript takes the calls of one thread as they are read, lets the reader
// settle those afterwards, and folds runs of failed polls.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "traces/sequence.hpp"

namespace mpirewind {

class Transcript {
 public:
  enum class Ticket : std::uint64_t {};

  void add(const Event& event);
  // Adds an event whose call may yet change. It stands as it is unless settle() replaces it.
  Ticket hold(const Event& event);
  void settle(Ticket ticket, const Call& call);
  Sequence finish();

 private:
  struct Waiting {
    Event event;
    bool held = false;
  };

  void write_front();
  void write(const Event& event);
  void end_polling();

  Sequence written_;
  std::vector<Event> polls_;     // the run of failed polls that follows `written_`
  std::deque<Waiting> waiting_;  // from the oldest held event on
  std::uint64_t first_waiting_ = 0;
  std::map<Ticket, Position> overdue_;  // held for so long that they were written as they stood
  std::map<Position, Call> amendments_;
};

// The same events with other calls.
Sequence with_calls_changed(const Sequence& events, const std::function<void(Call&, Position)>& change);

}  // namespace mpirewind
