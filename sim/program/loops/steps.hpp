// The calls of a part of one thread, without the failed polls, as the statements that made them.
#pragma once

#include <algorithm>
#include <vector>

#include "sim/program/loops/loop.hpp"
#include "sim/program/loops/statements.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {

// The steps with which pieces begin, and then the end of the last piece.
using Marks = std::vector<std::size_t>;

class ThreadSteps {
 public:
  ThreadSteps(const Trace& trace, Statements& statements, EventRef begin, Position end)
      : events_(&trace[begin.thread].events),
        statements_(&statements),
        begin_(begin),
        cut_short_(end == events_->size() && mpirewind::is_cut_short(trace, begin.thread)) {
    for (Position position = begin.position; position < end; ++position) {
      const Call& call = events_->call(position);
      if (call.outcome == Outcome::empty) continue;
      made_by_.push_back(statements.of(call));
      positions_.push_back(position);
    }
  }

  std::size_t size() const { return made_by_.size(); }
  StatementId operator[](std::size_t step) const { return made_by_[step]; }
  const Statements& statements() const { return *statements_; }
  const NestingPath& path(std::size_t step) const { return statements_->path_of(made_by_[step]); }
  const Call& call(std::size_t step) const { return events_->call(positions_[step]); }
  // Whether the thread's record stops with the last step, short of its end.
  bool is_cut_short() const { return cut_short_; }

  // What a step lies in at this level of its path.
  LoopSource source_of(std::size_t step, std::size_t level) const {
    if (path(step).empty()) return {};
    const Nesting& nesting = path(step)[std::min(level, path(step).size() - 1)];
    const Frame& frame = statements_->frame_of(made_by_[step], nesting);
    return {frame.file, nesting.kind == Nesting::Kind::loop ? static_cast<std::uint32_t>(nesting.line) : frame.line,
            nesting.depth, nesting.in_users_code, nesting.count > 0};
  }

  Loop loop_of(const Marks& starts, LoopSource source) const {
    std::vector<Position> positions;
    positions.reserve(starts.size());
    // Failed polls go with the step that ends them.
    for (const std::size_t step : starts) positions.push_back(step == 0 ? begin_.position : positions_[step - 1] + 1);
    return {begin_.thread, std::move(positions), std::move(source)};
  }

 private:
  const Sequence* events_;
  const Statements* statements_;
  EventRef begin_;
  bool cut_short_;
  std::vector<StatementId> made_by_;
  std::vector<Position> positions_;
};

}  // namespace mpirewind
