// Tells a thread's main loop from those that set up for it, warm up, or clear away after it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sim/program/loops/loop.hpp"

namespace mpirewind {

// How well a loop would serve as the run's main loop. More is better.
struct LoopMerit {
  bool accumulates = false;  // it spawns, connects, or keeps objects beyond its end
  std::uint64_t work = 0;

  friend auto operator<=>(const LoopMerit&, const LoopMerit&) = default;
};

// The outermost loops of one thread. The trace must outlive it.
class ThreadLoops {
 public:
  ThreadLoops(const Trace& trace, ThreadId thread, Statements& statements);

  const std::vector<Loop>& loops() const { return loops_; }
  std::optional<std::size_t> loop_at(EventRef event) const;

  // Whether the thread's work is done when the loop ends, and the loop is a fair part of it.
  bool carries_the_work(std::size_t loop) const;
  // Whether each cycle deals with another rank, so that the job's size bounds their number.
  bool tours_ranks(std::size_t loop) const;

  // Whether this call of a loop made an object that is never released, and was last used after that loop.
  bool is_kept_for_later(EventRef made) const;

  std::optional<std::size_t> main_loop() const;
  LoopMerit merit_of(std::size_t loop) const;

 private:
  struct Facts {
    std::uint64_t work = 0;
    std::uint64_t traffic = 0;  // the work that moves the program's data
    bool makes_objects = false;
    bool accumulates = false;
    bool sweeps = false;  // goes through a list of peers or handles
  };

  Facts facts_of(const Loop& loop) const;
  void follow_objects(const Trace& trace, ThreadId thread);
  bool follows(std::size_t later, std::size_t earlier) const;
  bool sets_up(std::size_t loop) const;

  const Sequence* events_;
  std::vector<Loop> loops_;
  std::vector<Facts> facts_;
  std::vector<EventRef> kept_for_later_;  // in order
};

}  // namespace mpirewind
