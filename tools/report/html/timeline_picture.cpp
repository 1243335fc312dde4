#include <fmt/core.h>

#include <algorithm>

#include "tools/report/html/figures.hpp"
#include "tools/report/html/svg.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace timeline_picture {
namespace {

constexpr Point box_size{128, 34};
constexpr Point cell_size{164, 46};
constexpr double header_height = 30;
constexpr std::size_t box_letters_max = 19;
constexpr std::size_t lane_letters_max = 24;

double lane_middle(std::size_t lane) { return (static_cast<double>(lane) + 0.5) * cell_size.x; }

Point centre_of(const Timeline::Box& box) {
  return {lane_middle(box.lane), header_height + (static_cast<double>(box.row) + 0.5) * cell_size.y};
}

std::string lane_title(const Trace& trace, ThreadId thread) {
  const ProcessId process = trace[thread].process;
  const std::vector<ThreadId>& threads = trace[process].threads;
  const std::string name = "rank " + trace.name_of(process);
  return threads.size() == 1 ? name
                             : fmt::format("{}, thread {}", name, std::ranges::find(threads, thread) - threads.begin());
}

// Such as "Recv from any #7", where 7 is the tag.
std::string short_call(const Call& call) {
  std::string name(name_of(call.function).substr(4));
  const auto peer = [](const Side& side) {
    const std::string rank = side.peer == Rank::any ? "any" : side.peer == Rank::null ? "null" : describe(side.peer);
    return raw(side.tag) > 0 ? rank + " #" + describe(side.tag) : rank;
  };
  switch (semantics(call.function).action) {
    case Action::send: return name + " to " + peer(call.send);
    case Action::receive:
    case Action::probe:
    case Action::matched_probe: return name + " from " + peer(call.receive);
    default: return name;
  }
}

void draw_box(Svg& svg, const Trace& trace, const Timeline::Box& box) {
  constexpr std::array<std::string_view, 4> classes = {"plain", "changed", "victim", "culprit"};
  const Point centre = centre_of(box);
  const Stack& stack = trace.sites[box.call.site];
  const Frame* const frame = shown_frame(stack);
  svg.box({centre.x - box_size.x / 2, centre.y - box_size.y / 2}, box_size, classes.at(index(box.mark)),
          describe(trace, box.call) + ' ' + describe(stack));
  svg.text({centre.x, centre.y + (frame == nullptr ? 4 : -2)}, short_call(box.call), "small strong", box_letters_max);
  if (frame != nullptr) svg.text({centre.x, centre.y + 11}, place_of(*frame), "small faint", box_letters_max);
  if (box.skipped > 0)
    svg.text({centre.x, centre.y - cell_size.y + 12}, "… " + format_count(box.skipped, "call") + " …",
             "small faint halo");
  svg.text({centre.x, centre.y + box_size.y / 2 + 15}, box.epitaph, "small alarm halo", lane_letters_max);
}

void draw_message(Svg& svg, const Timeline& timeline, const Timeline::Arrow& arrow) {
  const Point source = centre_of(timeline.boxes[arrow.from]);
  const Point target = arrow.to ? centre_of(timeline.boxes[*arrow.to]) : Point{lane_middle(arrow.lane), source.y};
  const double side = target.x < source.x ? -1 : 1;
  const double shift = -side * 6;  // keeps two opposite arrows apart
  const Point from{source.x + side * box_size.x / 2, source.y + shift};
  const Point to{target.x + (target.x == source.x ? 1 : -side) * box_size.x / 2, target.y + shift};
  const std::string_view classes = !arrow.to ? "culprit dashed thin" : arrow.changed ? "changed" : "message thin";
  if (target.x == source.x) {
    svg.arrow(from, {from.x + 30, (from.y + to.y) / 2}, {to.x, to.y + 12}, classes);
  } else if (std::abs(target.x - source.x) > cell_size.x) {  // between two rows, clear of the boxes on the way
    const double gap = source.y + (target.y > source.y ? 1 : -1) * cell_size.y / 2;
    const double turn = to.x - side * 20;
    svg.route({from, {from.x + side * 8, gap}, {turn, gap}, {turn, to.y}, to}, classes);
  } else {
    svg.arrow(from, to, classes);
  }
}

}  // namespace
}  // namespace timeline_picture

std::string draw_timeline(const Trace& trace, const Timeline& timeline) {
  using namespace timeline_picture;
  if (timeline.boxes.empty()) return "";
  const double height = centre_of(std::ranges::max(timeline.boxes, {}, &Timeline::Box::row)).y + cell_size.y;
  Svg svg;
  for (std::size_t lane = 0; lane < timeline.lanes.size(); ++lane) {
    svg.text({lane_middle(lane), 18}, lane_title(trace, timeline.lanes[lane]), "name");
    svg.line({lane_middle(lane), header_height}, {lane_middle(lane), height - cell_size.y / 2}, "grid");
  }
  for (const Timeline::Arrow& arrow : timeline.arrows) draw_message(svg, timeline, arrow);
  for (const Timeline::Box& box : timeline.boxes) draw_box(svg, trace, box);
  return svg.finish(static_cast<double>(timeline.lanes.size()) * cell_size.x, "the last calls and their messages");
}

}  // namespace mpirewind
