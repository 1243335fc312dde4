#include "sim/program/loops/loop.hpp"

#include <algorithm>
#include <numeric>

namespace mpirewind {

Loop Loop::repeated(const Repetition& repetition, EventRef begin) const {
  Loop loop(begin.thread, starts_, source_);
  for (Position& start : loop.starts_) start += begin.position - starts_.front();
  loop.repetition_ = repetition;
  return loop;
}

Position Loop::start_of_repeated(std::size_t cycle) const {
  const CycleRange period = repetition_.period;
  if (cycle <= period.first) return starts_[cycle];
  const std::uint64_t repeated = std::min<std::uint64_t>(cycle - period.first, repetition_.cycles);
  const std::size_t later = cycle - period.first - repeated;
  const Position round_length = starts_[period.end] - starts_[period.first];
  return starts_[period.first + repeated % period.size()] + repeated / period.size() * round_length +
         (starts_[period.end + later] - starts_[period.end]);
}

std::size_t Loop::cycle_at(Position position) const {
  if (repetition_.added() == 0)
    return static_cast<std::size_t>(std::upper_bound(starts_.begin() + 1, starts_.end() - 1, position) -
                                    starts_.begin()) -
           1;
  std::size_t cycle = 0;
  for (std::size_t beyond = cycles(); cycle + 1 < beyond;) {
    const std::size_t middle = std::midpoint(cycle, beyond);
    (start(middle) <= position ? cycle : beyond) = middle;
  }
  return cycle;
}

bool is_work(const Semantics& meaning) {
  switch (meaning.action) {
    case Action::send:
    case Action::receive:
    case Action::send_receive:
    case Action::matched_receive: return meaning.form != Form::persistent;
    case Action::collective: return meaning.frees == Object::none && meaning.form != Form::persistent;
    case Action::start:
    case Action::window_access: return true;
    default: return meaning.makes == Object::communicator;
  }
}

}  // namespace mpirewind
