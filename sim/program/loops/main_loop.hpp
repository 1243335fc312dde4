// Tells a thread's main loop from those that set up for it, warm up, or clear away after it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "sim/program/growth/allocations.hpp"
#include "sim/program/loops/iterations.hpp"

namespace mpirewind {

// How well a loop would serve as the run's main loop. More is better.
struct LoopMerit {
  bool chosen = false;       // by --cycle-at
  bool accumulates = false;  // it spawns or connects, or keeps ever more objects for which nothing later has a use
  bool in_users_code = false;
  bool may_run_longer = false;  // the source does not fix its count
  std::uint64_t work = 0;

  friend auto operator<=>(const LoopMerit&, const LoopMerit&) = default;
};

// The source file that has this loop. Null for one that only the calls show.
const SourceFile* file_with_loop(const Trace& trace, const LoopSource& loop);

// The outermost loops of one thread. The trace must outlive it.
class ThreadLoops {
 public:
  // For each of its threads, since their objects are followed in one pass.
  static std::vector<ThreadLoops> of_process(const Trace& trace, ProcessId process, Statements& statements,
                                             const std::optional<CycleLine>& cycle_at);
  // The given ones, which may lie inside another.
  static ThreadLoops of(const Trace& trace, Statements& statements, std::vector<Loop> loops);

  const std::vector<Loop>& loops() const { return loops_; }
  const std::vector<Allocation>& allocations(std::size_t loop) const { return allocations_[loop].sites; }

  // Whether the site grows with the loop, and not because the loop sets something up for later.
  bool piles_up(std::size_t loop, const Allocation& allocation) const;
  // Whether each cycle deals with another rank, so that the job's size bounds their number.
  bool tours_ranks(std::size_t loop) const;

  std::optional<std::size_t> main_loop() const;
  LoopMerit merit_of(std::size_t loop) const;

 private:
  struct Facts {
    std::uint64_t work = 0;
    std::uint64_t traffic = 0;  // the work that moves the program's data
    bool connects = false;
  };

  ThreadLoops(const Trace& trace, std::vector<Loop> loops);
  static void judge(std::span<ThreadLoops> threads, Statements& statements);

  const Sequence& events() const { return (*trace_)[loops_.front().thread()].events; }
  Facts facts_of(Position begin, Position end) const;
  bool could_be_the_steps(std::size_t loop) const;
  bool may_not_be_the_steps(std::size_t loop) const;
  bool sets_up(std::size_t loop) const;

  const Trace* trace_;
  std::vector<Loop> loops_;
  std::vector<Facts> facts_;
  std::vector<LoopAllocations> allocations_;
  std::vector<bool> set_ups_;
};

}  // namespace mpirewind
