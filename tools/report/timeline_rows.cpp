#include <algorithm>
#include <map>
#include <set>

#include "tools/report/timeline.hpp"

namespace mpirewind {
namespace {

using Boxes = std::vector<Timeline::Box>;

void push_below_earlier_calls(Boxes& boxes) {
  for (std::size_t at = 0; at < boxes.size(); ++at) {
    const std::size_t free_row = at > 0 && boxes[at - 1].lane == boxes[at].lane ? boxes[at - 1].row + 1 : 0;
    boxes[at].row = std::max(boxes[at].row, free_row + (boxes[at].skipped > 0 ? 1 : 0));
  }
}

void push_below_sends(Boxes& boxes, const std::vector<Timeline::Arrow>& arrows) {
  for (const Timeline::Arrow& arrow : arrows) {
    const Semantics* const taker = arrow.to ? &semantics(boxes[*arrow.to].call.function) : nullptr;
    if (taker == nullptr || taker->form == Form::immediate || taker->action == Action::start) continue;
    const bool abreast = semantics(boxes[arrow.from].call.function).action == Action::send_receive;
    boxes[*arrow.to].row = std::max(boxes[*arrow.to].row, boxes[arrow.from].row + (abreast ? 0 : 1));
  }
}

void level_collectives(Boxes& boxes) {
  std::map<std::size_t, std::size_t> lowest;
  for (const Timeline::Box& box : boxes) lowest[box.collective] = std::max(lowest[box.collective], box.row);
  for (Timeline::Box& box : boxes) {
    if (box.collective != 0) box.row = lowest[box.collective];
  }
}

// Calls that never return stand side by side at the bottom, since they wait at the same time.
void level_endless_waits(Boxes& boxes) {
  std::size_t bottom = 0;
  for (const Timeline::Box& box : boxes) bottom = std::max(bottom, box.row);
  for (std::size_t at = 0; at < boxes.size(); ++at) {
    if (!boxes[at].returned && (at + 1 == boxes.size() || boxes[at + 1].lane != boxes[at].lane)) boxes[at].row = bottom;
  }
}

// A box that nothing ties to its row stays close to what its thread does next.
void close_gaps(Boxes& boxes, const std::vector<Timeline::Arrow>& arrows) {
  std::set<std::size_t> tied;
  for (const Timeline::Arrow& arrow : arrows) {
    if (arrow.to) tied.insert({arrow.from, *arrow.to});
  }
  for (std::size_t next = boxes.size(); next-- > 1;) {
    Timeline::Box& box = boxes[next - 1];
    if (box.lane == boxes[next].lane && boxes[next].skipped == 0 && box.collective == 0 && !tied.contains(next - 1))
      box.row = boxes[next].row - 1;
  }
}

void drop_empty_rows(Boxes& boxes) {
  std::set<std::size_t> used;
  for (const Timeline::Box& box : boxes) used.insert({box.row, box.row - (box.skipped > 0 ? 1 : 0)});
  for (Timeline::Box& box : boxes) box.row = std::distance(used.begin(), used.find(box.row));
}

}  // namespace

// The rounds are bounded, since an arrow that ends where a receive was posted can point backwards.
void assign_rows(Timeline& timeline) {
  for (std::size_t round = 0; round < timeline.boxes.size(); ++round) {
    push_below_sends(timeline.boxes, timeline.arrows);
    level_collectives(timeline.boxes);
    push_below_earlier_calls(timeline.boxes);
  }
  level_endless_waits(timeline.boxes);
  close_gaps(timeline.boxes, timeline.arrows);
  drop_empty_rows(timeline.boxes);
}

}  // namespace mpirewind
