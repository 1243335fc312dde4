#include "traces/sequence.hpp"

namespace mpirewind {

void Sequence::append(const Event& event) {
  events_.push_back(event);
  ++size_;
}
void Sequence::seal() { events_.shrink_to_fit(); }
const Call& Sequence::call(Position position) const { return events_[position].call; }
Timing Sequence::timing(Position position) const { return events_[position].timing; }

}  // namespace mpirewind
