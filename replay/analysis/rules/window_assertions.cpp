// What one process asserts about the calls of others on a window (MPI 4.1, section 12.5.5), and what it must not do to
// its own (12.5.3). Only the Machine knows which handles name one window, so these rules watch a run. They pair the
// calls by counting, so the order in which it steps the processes does not matter.
#include <algorithm>
#include <map>
#include <optional>

#include "replay/analysis/rules/checks.hpp"
#include "sim/run/happens_before.hpp"
#include "traces/census.hpp"
#include "traces/first_calls.hpp"

namespace mpirewind {
namespace {

class WindowAssertions {
 public:
  WindowAssertions(const Trace& trace, const Communicator& window, HappensBefore* order)
      : trace_(trace), order_(order), members_(window.members.size()) {
    for (std::size_t member = 0; member < members_.size(); ++member) ranks_[window.members[member]] = as<Rank>(member);
  }

  void follow(EventRef event, const Call& call, BrokenRules& broken) {
    const Semantics& meaning = semantics(call.function);
    const bool opens_for_group = meaning.action == Action::window_start || meaning.action == Action::window_post;
    // After either of these the calls cannot be counted.
    lost_ |= call.outcome == Outcome::rejected || (opens_for_group && call.items == ListId::none && !call.empty_group);
    if (lost_) return;
    const Rank rank = ranks_.at(trace_[event.thread].process);
    Member& member = members_[index(rank)];
    if (meaning.variant == Variant::fence) return fence(event, call, rank, broken);
    const bool locks_itself = call.send.peer == rank || call.send.peer == Rank::any;
    switch (meaning.action) {
      case Action::window_start: return start(event, call, rank, broken);
      case Action::window_complete: return complete(rank);
      case Action::window_post: return post(event, call, rank, broken);
      case Action::window_wait: member.post = {}; return;
      case Action::window_lock:
        ++member.locks;
        if (locks_itself) member.own_lock = event;
        if (locks_itself && exists(member.post)) broken.add(Rule::locked_and_exposed, event, member.post);
        return;
      case Action::window_unlock:
        --member.locks;
        if (locks_itself) member.own_lock = {};
        return;
      case Action::window_access: return access(event, call, rank, broken);
      default: return;
    }
  }

 private:
  struct Member {
    std::uint64_t fences = 0;
    std::int64_t locks = 0;
    EventRef own_lock;
    EventRef post;
    std::optional<ListId> targets;  // of the start whose epoch is open
  };

  // One target's side of an epoch.
  struct Exposure {
    EventRef noput;   // the fence or post that opened it, if that asserts MPI_MODE_NOPUT
    EventRef update;  // the first

    void check(BrokenRules& broken) const {
      if (exists(noput) && exists(update)) broken.add(Rule::noput_untrue, noput, update);
    }
  };

  struct FenceEpoch {
    std::map<Rank, Exposure> targets;
    std::size_t closed_by = 0;  // members
  };

  // An origin's nth start for a target matches that target's nth post for the origin (section 12.5.2).
  struct GroupEpoch {
    EventRef start;
    EventRef post;
    HappensBefore::Clock started;
    HappensBefore::Clock posted;
    bool completed = false;
    Exposure exposure;
  };

  struct Link {
    std::uint64_t starts = 0;
    std::uint64_t posts = 0;
    std::map<std::uint64_t, GroupEpoch> epochs;
  };

  void fence(EventRef event, const Call& call, Rank rank, BrokenRules& broken) {
    std::uint64_t& fences = members_[index(rank)].fences;
    if (++fence_epochs_[fences].closed_by == members_.size()) fence_epochs_.erase(fences);
    ++fences;
    if (!call.assertions.has(Assertion::noput)) return;
    Exposure& exposure = fence_epochs_[fences].targets[rank];
    exposure.noput = event;
    exposure.check(broken);
  }

  void start(EventRef event, const Call& call, Rank origin, BrokenRules& broken) {
    members_[index(origin)].targets = call.items;
    for (const std::int64_t target : trace_.lists[call.items]) {
      Link& link = links_[{origin, as<Rank>(target)}];
      GroupEpoch& epoch = link.epochs[++link.starts];
      epoch.start = event;
      epoch.started = order_->mark(event.thread);
      check_nocheck(epoch, broken);
    }
  }

  void complete(Rank origin) {
    const std::optional<ListId> targets = std::exchange(members_[index(origin)].targets, std::nullopt);
    for (const std::int64_t target : trace_.lists[targets.value_or(ListId::none)]) {
      Link& link = links_[{origin, as<Rank>(target)}];
      link.epochs[link.starts].completed = true;
      if (link.posts >= link.starts) link.epochs.erase(link.starts);
    }
  }

  void post(EventRef event, const Call& call, Rank target, BrokenRules& broken) {
    Member& member = members_[index(target)];
    member.post = event;
    if (exists(member.own_lock)) broken.add(Rule::locked_and_exposed, event, member.own_lock);
    for (const std::int64_t origin : trace_.lists[call.items]) {
      Link& link = links_[{as<Rank>(origin), target}];
      GroupEpoch& epoch = link.epochs[++link.posts];
      epoch.post = event;
      if (order_ != nullptr) epoch.posted = order_->mark(event.thread);
      if (call.assertions.has(Assertion::noput)) epoch.exposure.noput = event;
      check_nocheck(epoch, broken);
      epoch.exposure.check(broken);
      if (epoch.completed) link.epochs.erase(link.posts);
    }
  }

  void check_nocheck(const GroupEpoch& epoch, BrokenRules& broken) {
    if (!exists(epoch.start) || !exists(epoch.post)) return;
    const bool at_start = trace_.call(epoch.start).value == 1;
    if (at_start != (trace_.call(epoch.post).value == 1))
      return broken.add(Rule::nocheck_on_one_side, at_start ? epoch.start : epoch.post,
                        at_start ? epoch.post : epoch.start);
    if (!at_start || epoch.posted.precedes(epoch.started)) return;
    broken.add(epoch.started.precedes(epoch.posted) ? Rule::nocheck_untrue : Rule::nocheck_unordered, epoch.start,
               epoch.post);
  }

  void access(EventRef event, const Call& call, Rank origin, BrokenRules& broken) {
    const Member& member = members_[index(origin)];
    const Rank target = call.send.peer;
    if (member.locks > 0 || raw(target) < 0 || !updates_window(call) || call.send.count <= 0) return;
    Link* link = member.targets ? &links_[{origin, target}] : nullptr;
    Exposure& exposure =
        link != nullptr ? link->epochs[link->starts].exposure : fence_epochs_[member.fences].targets[target];
    if (exists(exposure.update)) return;
    exposure.update = event;
    exposure.check(broken);
  }

  const Trace& trace_;
  HappensBefore* order_;
  std::vector<Member> members_;
  std::map<ProcessId, Rank> ranks_;
  bool lost_ = false;
  std::map<std::uint64_t, FenceEpoch> fence_epochs_;  // by the number of fences before
  std::map<std::pair<Rank, Rank>, Link> links_;       // by origin and target
};

class WindowWatch : public WindowRules {
 public:
  WindowWatch(const Trace& trace, RecordedRun& recorded)
      : trace_(trace),
        order_(trace.census.functions[index(Function::Win_start)] ? &recorded.order(HappensBefore::Unit::process)
                                                                  : nullptr),
        broken_(trace) {
    recorded.observe(*this);
  }

  void entered(const Machine& machine, EventRef event, const Call& call) override {
    if (call.outcome == Outcome::empty || object_called_on(call.function) != Object::window) return;
    const ProcessId process = trace_[event.thread].process;
    const CommId window = machine.comm_of(process, call.comm);
    if (window == CommId::none || (trace_[process].threads.size() > 1 && lacks_start(trace_, event, call))) return;
    // A recording that has dropped its early calls stands in for the maker, and lacks the start of the count.
    const EventRef maker = machine[window].origin;
    if (!exists(maker) || semantics(trace_.call(maker).function).makes != Object::window) return;
    windows_.try_emplace(window, trace_, machine[window], order_).first->second.follow(event, call, broken_);
  }

  void check(RecordedRun& recorded, BrokenRules& broken) const override {
    // Where a fence is missing, the others are out of step. The clocks hold for threads only in their recorded order.
    const Machine& machine = recorded.machine();
    if (!machine.anomalies().mismatches().empty() || machine.fidelity() != Fidelity::exact) return;
    // Processes may also signal through memory that they share or lock.
    const bool shares_memory =
        trace_.census.functions[index(Function::Win_allocate_shared)] ||
        calls_any(trace_, [](const Semantics& meaning) { return meaning.action == Action::window_lock; });
    const bool doubts_count = machine.finished() && recorded.sees_all_order() && !shares_memory &&
                              std::ranges::count(broken_.all(), Rule::nocheck_untrue, &BrokenRule::rule) == 0;
    for (const BrokenRule& one : broken_.all()) {
      if (one.rule != Rule::nocheck_unordered || doubts_count) broken.add(one.rule, one.call, one.other);
    }
  }

 private:
  const Trace& trace_;
  HappensBefore* order_;  // null if nothing starts an epoch
  BrokenRules broken_;
  std::map<CommId, WindowAssertions> windows_;
};

bool may_break_assertions(const Trace& trace) {
  if (!calls_any(trace, takes_assertions) || trace.census.functions[index(Function::Other)]) return false;
  const auto asserts_about_others = [](ThreadId /*thread*/, const Call& call) {
    return call.assertions.has(Assertion::noput) || call.assertions.has(Assertion::nocheck) ||
           (takes_assertions(semantics(call.function)) && call.value == 1);
  };
  const bool posts = trace.census.functions[index(Function::Win_post)];
  if (posts && calls_any(trace, [](const Semantics& meaning) { return meaning.action == Action::window_lock; }))
    return true;
  return (posts || trace.census.functions[index(Function::Win_fence)]) &&
         !first_calls_where(trace, asserts_about_others).empty();
}

}  // namespace

std::unique_ptr<WindowRules> observe_windows(const Trace& trace, RecordedRun& recorded) {
  return may_break_assertions(trace) ? std::make_unique<WindowWatch>(trace, recorded) : nullptr;
}

}  // namespace mpirewind
