#include "sim/program/loops/steps.hpp"

#include "traces/bytes.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

// The first position; and for each step twice its statement, plus one if the number of polls before it follows.
std::string packed(std::span<const StatementId> made_by, std::span<const Position> positions) {
  std::string bytes;
  Position expected = positions.front();
  pack_number(bytes, expected);
  for (std::size_t step = 0; step < made_by.size(); ++step) {
    const Position polls = positions[step] - std::exchange(expected, positions[step] + 1);
    pack_number(bytes, index(made_by[step]) * 2 + (polls > 0 ? 1 : 0));
    if (polls > 0) pack_number(bytes, polls);
  }
  return bytes;
}

}  // namespace

ThreadSteps::ThreadSteps(const Trace& trace, Statements& statements, EventRef begin, Position end)
    : events_(&trace[begin.thread].events),
      statements_(&statements),
      begin_(begin),
      cut_short_(end == events_->size() && mpirewind::is_cut_short(trace, begin.thread)) {
  for (Position position = begin.position; position < end; ++position) {
    const Call& call = events_->call(position);
    if (call.outcome == Outcome::empty) continue;
    last_.made_by.push_back(statements.of(call));
    last_.positions.push_back(position);
    if (last_.made_by.size() < block_steps) continue;
    packed_.push_back(packed(last_.made_by, last_.positions));
    last_.made_by.clear();
    last_.positions.clear();
  }
  last_.number = packed_.size();
}

const ThreadSteps::Block& ThreadSteps::turn_to(std::size_t number) const {
  auto* const kept = std::ranges::find(recent_, number, &Block::number);
  auto* const taken = std::min(kept, recent_.end() - 1);
  std::rotate(recent_.begin(), taken, taken + 1);
  Block& block = recent_.front();
  if (std::exchange(block.number, number) == number) return block;
  block.made_by.resize(block_steps);
  block.positions.resize(block_steps);
  std::string buffer;
  Unpacker in(packed_.read(number, buffer));
  Position position = in.number();
  for (std::size_t step = 0; step < block_steps; ++step, ++position) {
    const std::uint64_t head = in.number();
    if (head % 2 == 1) position += in.number();
    block.made_by[step] = as<StatementId>(head / 2);
    block.positions[step] = position;
  }
  return block;
}

LoopSource ThreadSteps::source_of(std::size_t step, std::size_t level) const {
  if (path(step).empty()) return {};
  const Nesting& nesting = path(step)[std::min(level, path(step).size() - 1)];
  const Frame& frame = statements_->frame_of((*this)[step], nesting);
  return {frame.file, nesting.kind == Nesting::Kind::loop ? static_cast<std::uint32_t>(nesting.line) : frame.line,
          nesting.depth, nesting.in_users_code, nesting.count > 0};
}

Loop ThreadSteps::loop_of(const Marks& starts, LoopSource source) const {
  std::vector<Position> positions;
  positions.reserve(starts.size());
  // Failed polls go with the step that ends them.
  for (const std::size_t step : starts) positions.push_back(step == 0 ? begin_.position : position_of(step - 1) + 1);
  return {begin_.thread, std::move(positions), std::move(source)};
}

}  // namespace mpirewind
