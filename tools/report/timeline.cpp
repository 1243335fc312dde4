#include "tools/report/timeline.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "sim/mpi/machine.hpp"
#include "tools/report/groups.hpp"
#include "tools/report/retrace.hpp"
#include "traces/describe.hpp"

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
  void left(const Machine& machine, EventRef event, const Call& call) override {
    if (!focus_.threads.contains(event.thread)) return;
    const std::optional<std::pair<CommId, std::uint64_t>> collective = count_collective(machine, event.thread, call);
    const auto box = boxes.find(event);
    if (box == boxes.end()) return;
    box->second.returned = call.outcome != Outcome::unfinished;
    if (collective)
      box->second.collective = collective_numbers_.emplace(*collective, collective_numbers_.size() + 1).first->second;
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

  std::optional<std::pair<CommId, std::uint64_t>> count_collective(const Machine& machine, ThreadId thread,
                                                                   const Call& call) {
    const Semantics& does = semantics(call.function);
    const bool waits_for_all = does.pattern == Pattern::barrier || does.pattern == Pattern::allreduce ||
                               does.pattern == Pattern::allgather || does.pattern == Pattern::alltoall;
    if (!waits_for_all || does.form != Form::blocking || machine.awaited(thread).empty()) return std::nullopt;
    const CommId comm = machine[machine.awaited(thread).front()].comm;
    return std::pair(comm, ++collectives_left_[{thread, comm}]);
  }

  const Focus& focus_;
  std::map<std::pair<ThreadId, CommId>, std::uint64_t> collectives_left_;
  std::map<std::pair<CommId, std::uint64_t>, std::size_t> collective_numbers_;
};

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

// Those that wait for a thread in focus come first, since only they can have arrows to it.
void prefer_neighbours(std::span<SiteGroup> groups, const Focus& focus, const Trace& trace) {
  std::vector<std::string> names;
  for (const ThreadId thread : focus.threads) names.push_back(trace.name_of(trace[thread].process));
  for (SiteGroup& group : groups) {
    std::stable_partition(group.sites.begin(), group.sites.end(), [&](const Site* site) {
      return std::ranges::find_first_of(site->waits_for, names) != site->waits_for.end();
    });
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

std::string epitaph_of(const Trace& trace, const Timeline::Box& box) {
  const Thread& thread = trace[box.event.thread];
  const Ending& ending = trace[thread.process].ending;
  const bool last = box.event.position + 1 == thread.events.size();
  if (last && ending.fate == Fate::signalled) return "dies of " + signal_name(ending.code);
  if (last && ending.fate == Fate::vanished) return "vanishes";
  if (!box.returned) return "never returns";
  if (!last || ends_mpi(box.call)) return "";
  if (box.call.outcome == Outcome::empty) return "polls in vain";
  return ending.fate == Fate::exited ? "exits" : "makes no further call";
}

void add_boxes(Timeline& timeline, const Trace& trace, const Focus& focus, const Sketcher& sketch, bool shows_failure) {
  for (const auto& [event, sketched] : sketch.boxes) {
    Timeline::Box box = sketched;
    const bool follows = !timeline.boxes.empty() && timeline.boxes.back().event.thread == event.thread;
    box.skipped = event.position - (follows ? timeline.boxes.back().event.position + 1 : 0);
    box.lane = std::ranges::find(timeline.lanes, event.thread) - timeline.lanes.begin();
    if (focus.changed.contains(event)) box.mark = Mark::changed;
    if (shows_failure && focus.sites.contains(event)) box.mark = focus.sites.at(event);
    box.epitaph = epitaph_of(trace, box);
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

Timeline draw(const Trace& trace, const Focus& focus, std::string_view witness, bool shows_failure) {
  Sketcher sketch(focus);
  retrace(trace, witness, sketch);
  Timeline timeline{.title = witness.empty() ? "As recorded" : "The order that fails",
                    .lanes = {focus.threads.begin(), focus.threads.end()}};
  add_boxes(timeline, trace, focus, sketch, shows_failure);
  add_arrows(timeline, trace, focus, sketch);
  assign_rows(timeline);
  return timeline;
}

Focus focus_of(const Trace& trace, const Finding& finding, std::string_view witness) {
  std::vector<SiteGroup> groups = group_sites(finding);
  const auto victims = std::ranges::find_if(groups, &SiteGroup::victim);
  const Position after = witness.empty() ? 0 : calls_after_site;
  Focus focus{.lanes_max = witness.empty() ? lanes_max : paired_lanes_max};
  focus_on_sites(focus, trace, {groups.begin(), victims}, 1, after);
  if (focus.sites.empty()) return focus;
  if (!witness.empty() && trace.census.wildcards) focus_on_changes(focus, trace, witness);
  focus_on_sites(focus, trace, {groups.begin(), victims}, paired_lanes_max, after);
  prefer_neighbours({victims, groups.end()}, focus, trace);
  focus_on_sites(focus, trace, {victims, groups.end()}, 2, after);
  return focus;
}

}  // namespace
}  // namespace timeline

bool is_in_trace(const Trace& trace, const Site& site) {
  const EventRef event = site.event;
  return index(event.thread) < trace.threads.size() && event.position < trace[event.thread].events.size() &&
         trace.name_of(trace[event.thread].process) == site.process;
}

std::vector<Timeline> timelines_of(const Trace& trace, const Finding& finding) {
  const bool observed = finding.evidence == Evidence::observed;
  // Retracing has no clock, so it injects no fault, and it knows no defect.
  const std::string witness =
      observed || (finding.blame != Blame::application && finding.dependency.empty()) ? "" : finding.witness_text;
  const timeline::Focus focus = timeline::focus_of(trace, finding, witness);
  if (focus.sites.empty()) return {};
  if (!witness.empty()) return {timeline::draw(trace, focus, {}, false), timeline::draw(trace, focus, witness, true)};
  Timeline recorded = timeline::draw(trace, focus, {}, true);
  if (!observed) recorded.title += ", up to the calls in which the other run fails";
  return {recorded};
}

}  // namespace mpirewind
