// The calls of a part of one thread, without the failed polls, as the statements that made them. They are packed in
// blocks as a trace's calls are, so a long thread takes no more memory than a short one.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "sim/program/loops/loop.hpp"
#include "sim/program/loops/statements.hpp"
#include "traces/packed_chunks.hpp"

namespace mpirewind {

// The steps with which pieces begin, and then the end of the last piece.
using Marks = std::vector<std::size_t>;

class ThreadSteps {
 public:
  ThreadSteps(const Trace& trace, Statements& statements, EventRef begin, Position end);

  std::size_t size() const { return last_.number * block_steps + last_.made_by.size(); }
  StatementId operator[](std::size_t step) const { return block_of(step).made_by[step % block_steps]; }
  const Statements& statements() const { return *statements_; }
  const NestingPath& path(std::size_t step) const { return statements_->path_of((*this)[step]); }
  const Call& call(std::size_t step) const { return events_->call(position_of(step)); }
  // Whether the thread's record stops with the last step, short of its end.
  bool is_cut_short() const { return cut_short_; }

  // What a step lies in at this level of its path.
  LoopSource source_of(std::size_t step, std::size_t level) const;
  Loop loop_of(const Marks& starts, LoopSource source) const;

 private:
  static constexpr std::size_t block_steps = 4096;

  struct Block {
    std::size_t number = SIZE_MAX;
    std::vector<StatementId> made_by;
    std::vector<Position> positions;
  };

  const Block& block_of(std::size_t step) const {
    const std::size_t number = step / block_steps;
    if (number == last_.number) return last_;
    return number == recent_.front().number ? recent_.front() : turn_to(number);
  }
  const Block& turn_to(std::size_t number) const;
  Position position_of(std::size_t step) const { return block_of(step).positions[step % block_steps]; }

  const Sequence* events_;
  const Statements* statements_;
  EventRef begin_;
  bool cut_short_;
  PackedChunks packed_;                  // the full blocks
  Block last_;                           // the rest
  mutable std::array<Block, 4> recent_;  // the latest first
};

}  // namespace mpirewind
