#include "tools/report/timeline.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "replay/retrace.hpp"
#include "sim/machine.hpp"
#include "tools/report/groups.hpp"

namespace mpirewind {
namespace timeline {
namespace {

constexpr std::size_t lanes_max = 6;
constexpr std::size_t paired_lanes_max = 4;  // two timelines share the page's width
constexpr std::size_t changes_max = 2;
constexpr Position calls_before_site = 4;
constexpr Position calls_after_site = 2;
constexpr Position completion_distance_max = 64;

using Mark = Timeline::Mark;

// The events to draw, and the lanes that they need.
struct Focus {
  std::size_t lanes_max = 0;
  std::set<ThreadId> threads;
  std::set<EventRef> events;
  std::map<EventRef, Mark> sites;
  std::set<EventRef> changed;

  bool add(EventRef event, Position before, Position after) {
    if (!threads.contains(event.thread) && threads.size() == lanes_max) return false;
    threads.insert(event.thread);
    for (Position at = event.position - std::min(event.position, before); at <= event.position + after; ++at) {
      events.insert({event.thread, at});
    }
    return true;
  }
};

// For each wildcard receive, and each receive of a thread in focus, the send that it met.
class MatchLog : public Observer {
 public:
  explicit MatchLog(const Focus& focus) : focus_(focus) {}

  void matched(const Machine& machine, OperationId send, OperationId receive) override {
    const EventRef event = machine[receive].origin;
    if (machine[send].internal || machine[receive].part > 1) return;
    if (focus_.events.contains(event) || machine.program().call(event).receive.peer == Rank::any) {
      matches.emplace_back(event, machine[send].origin);
    }
  }

  std::vector<std::pair<EventRef, EventRef>> matches;  // receive and send, in the order of the run

 private:
  const Focus& focus_;
};

class Sketcher : public Observer {
 public:
  struct Message {
    ProcessId receiver = ProcessId::none;
    std::optional<EventRef> receive;
  };

  explicit Sketcher(const Focus& focus) : focus_(focus) {}

  void entered(const Machine& /*machine*/, EventRef event, const Call& call) override {
    if (focus_.events.contains(event)) boxes[event] = {.event = event, .call = call, .returned = false};
  }
  void left(const Machine& /*machine*/, EventRef event, const Call& /*call*/) override {
    if (const auto box = boxes.find(event); box != boxes.end()) box->second.returned = true;
  }
  void sent(const Machine& machine, OperationId send) override {
    if (Message* const message = message_of(machine[send])) message->receiver = machine[send].peer;
  }
  void matched(const Machine& machine, OperationId send, OperationId receive) override {
    if (Message* const message = message_of(machine[send])) message->receive = machine[receive].origin;
  }

  std::map<EventRef, Timeline::Box> boxes;
  std::map<std::pair<EventRef, std::uint32_t>, Message> messages;

 private:
  Message* message_of(const Operation& send) {
    return !send.internal && focus_.events.contains(send.origin) ? &messages[{send.origin, send.part}] : nullptr;
  }

  const Focus& focus_;
};

// A site of an extended trace, or of another recording, may name an event that is another call here.
bool is_in_trace(const Trace& trace, const Site& site) {
  const EventRef event = site.event;
  return index(event.thread) < trace.threads.size() && event.position < trace[event.thread].events.size() &&
         trace.name_of(trace[event.thread].process) == site.process;
}

// One site of each group before the second of any, so that the lanes show as many different things as they can.
void focus_on_sites(Focus& focus, const Trace& trace, std::span<const SiteGroup> groups, std::size_t per_group,
                    Position after) {
  for (std::size_t member = 0; member < per_group; ++member) {
    for (const SiteGroup& group : groups) {
      if (member >= group.sites.size() || !is_in_trace(trace, *group.sites[member])) continue;
      const EventRef event = group.sites[member]->event;
      if (focus.add(event, calls_before_site, after))
        focus.sites[event] = group.victim() ? Mark::victim : Mark::culprit;
    }
  }
}

void focus_on_changes(Focus& focus, const Trace& trace, std::string_view witness) {
  MatchLog before(focus);
  MatchLog after(focus);
  retrace(trace, {}, before);
  retrace(trace, witness, after);
  const std::map<EventRef, EventRef> recorded_send(before.matches.begin(), before.matches.end());
  for (const auto& [receive, send] : after.matches) {
    const auto other = recorded_send.find(receive);
    if (other == recorded_send.end() || other->second == send || !focus.add(receive, 1, 1)) continue;
    focus.changed.insert(receive);
    focus.add(send, 1, 1);
    focus.add(other->second, 1, 1);
    if (focus.changed.size() == changes_max) return;
  }
}

// A nonblocking receive has its message only once a later call completes it, so the arrow ends there.
std::size_t box_that_completes(const Trace& trace, const Timeline& timeline, std::size_t posted) {
  const Timeline::Box& post = timeline.boxes[posted];
  if (semantics(post.call.function).form != Form::immediate) return posted;
  for (std::size_t at = posted + 1; at < timeline.boxes.size() && at - posted < completion_distance_max; ++at) {
    const Timeline::Box& box = timeline.boxes[at];
    const Semantics& does = semantics(box.call.function);
    if (box.lane != post.lane || box.skipped > 0) break;
    if (does.action != Action::complete || box.call.outcome == Outcome::empty) continue;
    const List& requests = trace.lists[box.call.items];
    if (std::ranges::find(requests, raw(post.call.request)) == requests.end()) continue;
    return does.quantifier == Quantifier::all ? at : posted;
  }
  return posted;
}

void add_boxes(Timeline& timeline, const Focus& focus, const Sketcher& sketch, bool shows_failure) {
  for (const auto& [event, sketched] : sketch.boxes) {
    Timeline::Box box = sketched;
    const bool follows = !timeline.boxes.empty() && timeline.boxes.back().event.thread == event.thread;
    box.skipped = event.position - (follows ? timeline.boxes.back().event.position + 1 : 0);
    box.lane = std::ranges::find(timeline.lanes, event.thread) - timeline.lanes.begin();
    if (focus.changed.contains(event)) box.mark = Mark::changed;
    if (shows_failure && focus.sites.contains(event)) box.mark = focus.sites.at(event);
    timeline.boxes.push_back(box);
  }
}

void add_arrows(Timeline& timeline, const Trace& trace, const Focus& focus, const Sketcher& sketch) {
  const auto box_of = [&](EventRef event) -> std::size_t {
    return std::ranges::find(timeline.boxes, event, &Timeline::Box::event) - timeline.boxes.begin();
  };
  for (const auto& [send, message] : sketch.messages) {
    const std::size_t from = box_of(send.first);
    if (from == timeline.boxes.size()) continue;
    if (!message.receive) {
      for (std::size_t lane = 0; lane < timeline.lanes.size(); ++lane) {
        if (trace[timeline.lanes[lane]].process != message.receiver) continue;
        timeline.arrows.push_back({from, lane});
        break;
      }
    } else if (const std::size_t to = box_of(*message.receive); to < timeline.boxes.size()) {
      timeline.arrows.push_back({from, timeline.boxes[to].lane, box_that_completes(trace, timeline, to),
                                 focus.changed.contains(*message.receive)});
    }
  }
}

// Pushes each box below the one before it and below the sends that it takes. The rounds are bounded, since an arrow
// that ends where a receive was posted can point backwards.
void assign_rows(Timeline& timeline) {
  std::vector<Timeline::Box>& boxes = timeline.boxes;
  for (std::size_t round = 0; round < boxes.size(); ++round) {
    for (std::size_t at = 0; at < boxes.size(); ++at) {
      const std::size_t free_row = at > 0 && boxes[at - 1].lane == boxes[at].lane ? boxes[at - 1].row + 1 : 0;
      boxes[at].row = std::max(boxes[at].row, free_row + (boxes[at].skipped > 0 ? 1 : 0));
    }
    for (const Timeline::Arrow& arrow : timeline.arrows) {
      const Semantics* const taker = arrow.to ? &semantics(boxes[*arrow.to].call.function) : nullptr;
      if (taker == nullptr || taker->form == Form::immediate || taker->action == Action::start) continue;
      const bool abreast = semantics(boxes[arrow.from].call.function).action == Action::send_receive;
      boxes[*arrow.to].row = std::max(boxes[*arrow.to].row, boxes[arrow.from].row + (abreast ? 0 : 1));
    }
  }
  // Calls that never return stand side by side at the bottom, since they wait at the same time.
  std::size_t bottom = 0;
  for (const Timeline::Box& box : boxes) bottom = std::max(bottom, box.row);
  for (std::size_t at = 0; at < boxes.size(); ++at) {
    if (!boxes[at].returned && (at + 1 == boxes.size() || boxes[at + 1].lane != boxes[at].lane)) boxes[at].row = bottom;
  }
}

Timeline draw(const Trace& trace, const Focus& focus, std::string_view witness, bool shows_failure) {
  Sketcher sketch(focus);
  retrace(trace, witness, sketch);
  Timeline timeline{.lanes = {focus.threads.begin(), focus.threads.end()}};
  add_boxes(timeline, focus, sketch, shows_failure);
  add_arrows(timeline, trace, focus, sketch);
  assign_rows(timeline);
  return timeline;
}

}  // namespace
}  // namespace timeline

std::vector<Timeline> timelines_of(const Trace& trace, const Finding& finding) {
  using namespace timeline;
  const std::vector<SiteGroup> groups = group_sites(finding);
  const auto victims = std::ranges::find_if(groups, &SiteGroup::victim);
  const bool failing = finding.evidence != Evidence::observed && !finding.witness_text.empty();
  const Position after = failing ? calls_after_site : 0;
  Focus focus{.lanes_max = failing ? paired_lanes_max : lanes_max};
  focus_on_sites(focus, trace, {groups.begin(), victims}, 1, after);
  if (focus.sites.empty()) return {};
  if (failing && trace.census.wildcards) focus_on_changes(focus, trace, finding.witness_text);
  focus_on_sites(focus, trace, {groups.begin(), victims}, paired_lanes_max, after);
  focus_on_sites(focus, trace, {victims, groups.end()}, 2, after);
  if (!failing) return {draw(trace, focus, {}, true)};
  return {draw(trace, focus, {}, false), draw(trace, focus, finding.witness_text, true)};
}

}  // namespace mpirewind
