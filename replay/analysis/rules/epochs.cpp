// The epochs that one process opens on its windows (MPI 4.1, section 12.5). They belong to the process, whichever of
// its threads makes the calls.
#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "replay/analysis/rules/checks.hpp"
#include "traces/census.hpp"

namespace mpirewind {
namespace {

class WindowEpochs {
 public:
  WindowEpochs(const Trace& trace, BrokenRules& broken) : trace_(&trace), broken_(&broken) {}

  void follow(EventRef event, const Call& call) {
    if (call.outcome != Outcome::rejected) return apply(event, call);
    if (was_made_to_fail(call)) return;
    // A refused call changes nothing, but the program may go on as if it had.
    if (may_be_refused_for_its_epoch(call)) WindowEpochs(*this).apply(event, call);
    in_order_ = false;
  }

  void finish(EventRef deadline) {
    for (const auto& [target, lock] : locks_) {
      if (in_order_) broken_->add(Rule::epoch_left_open, lock, deadline);
    }
    if (exists(start_)) report(Rule::epoch_left_open, start_, deadline);
    if (exists(post_)) report(Rule::epoch_left_open, post_, deadline);
    if (exists(unfenced_)) report(Rule::access_not_fenced, unfenced_, deadline);
    in_order_ = false;
  }

 private:
  static bool may_be_refused_for_its_epoch(const Call& call) {
    return call.error < ErrorClass::buffer || call.error > ErrorClass::topology;
  }

  // One missing call puts many others out of place, so nothing more is said until the window is back in order.
  void report(Rule rule, EventRef call, EventRef other = {}) {
    if (std::exchange(in_order_, false)) broken_->add(rule, call, other);
  }

  void apply(EventRef event, const Call& call) {
    const Semantics& meaning = semantics(call.function);
    if (meaning.variant == Variant::fence) return fence(event, call);
    if (meaning.variant == Variant::flush) return flush(event, call);
    switch (meaning.action) {
      case Action::window_lock: return lock(event, call.send.peer);
      case Action::window_unlock: return unlock(event, call);
      case Action::window_start: return start(event, call);
      case Action::window_complete: return close(event, start_);
      case Action::window_post: return post(event);
      case Action::window_wait: return close(event, post_);
      case Action::window_access: return access(event, call);
      default:
        if (meaning.frees == Object::window) finish(event);
    }
  }

  EventRef open_access_epoch() const { return locks_.empty() ? start_ : locks_.begin()->second; }

  // The call that opens an epoch when none is open finds the window in order, whatever went before.
  void begin_afresh() {
    if (!exists(open_access_epoch()) && !exists(post_) && !exists(unfenced_)) in_order_ = true;
  }

  // A fence opens an epoch only if accesses and another fence follow, so a lock or a start may come after any fence.
  void leave_fences(EventRef event) {
    if (exists(unfenced_)) report(Rule::access_not_fenced, unfenced_, event);
    fence_ = unfenced_ = {};
  }

  void fence(EventRef event, const Call& call) {
    const EventRef completed = std::exchange(unfenced_, {});
    begin_afresh();
    const EventRef open = exists(post_) ? post_ : open_access_epoch();
    if (exists(open)) report(Rule::epochs_overlap, event, open);
    if (exists(completed) && call.assertions.has(Assertion::noprecede))
      report(Rule::noprecede_untrue, event, completed);
    fence_ = event;
    fence_is_last_ = call.assertions.has(Assertion::nosucceed);
  }

  void lock(EventRef event, Rank target) {
    if (target == Rank::null) {
      locks_nobody_ = true;
      return;
    }
    begin_afresh();
    leave_fences(event);
    const EventRef held = target == Rank::any || exists(start_) ? open_access_epoch() : lock_on(target);
    if (exists(held)) report(Rule::epochs_overlap, event, held);
    locks_.emplace(target, event);
  }

  void unlock(EventRef event, const Call& call) {
    const Rank target = call.send.peer;
    // Until it returns, another thread finds the epoch open.
    if (call.outcome == Outcome::unfinished && locks_.contains(target)) return;
    if (target == Rank::null) {
      locks_nobody_ = false;
    } else if (locks_.erase(target) == 0) {
      report(Rule::epoch_not_open, event);
    }
  }

  EventRef lock_on(Rank target) const {
    const auto found = locks_.find(locks_.contains(target) ? target : Rank::any);
    return found == locks_.end() ? EventRef() : found->second;
  }

  void start(EventRef event, const Call& call) {
    begin_afresh();
    leave_fences(event);
    if (exists(open_access_epoch())) report(Rule::epochs_overlap, event, open_access_epoch());
    start_ = event;
    targets_.reset();
    if (call.items == ListId::none && !call.empty_group) return;
    targets_ = trace_->lists[call.items];
    std::ranges::sort(*targets_);
  }

  void post(EventRef event) {
    begin_afresh();
    if (exists(post_)) report(Rule::epochs_overlap, event, post_);
    post_ = event;
  }

  void close(EventRef event, EventRef& opener) {
    if (!exists(std::exchange(opener, {}))) report(Rule::epoch_not_open, event);
  }

  // Some libraries offer MPI_Win_sync as a memory barrier at any time.
  void flush(EventRef event, const Call& call) {
    if (call.function == Function::Win_sync && call.outcome != Outcome::rejected) return;
    const Rank target = call.send.peer;
    if (target == Rank::null || (locks_nobody_ && raw(target) < 0)) return;
    if (locks_.empty()) return report(Rule::needs_passive_epoch, event);
    if (raw(target) >= 0 && !exists(lock_on(target))) report(Rule::target_outside_epoch, event, open_access_epoch());
  }

  void access(EventRef event, const Call& call) {
    const Rank target = call.send.peer;
    if (raw(target) < 0) return;
    if (!locks_.empty()) {
      if (!exists(lock_on(target))) report(Rule::target_outside_epoch, event, open_access_epoch());
    } else if (semantics(call.function).form == Form::immediate) {
      report(Rule::needs_passive_epoch, event);
    } else if (exists(start_)) {
      if (targets_ && !std::ranges::binary_search(*targets_, raw(target)))
        report(Rule::target_outside_epoch, event, start_);
    } else if (!exists(fence_)) {
      report(Rule::access_outside_epoch, event);
    } else if (fence_is_last_) {
      report(Rule::nosucceed_untrue, event, fence_);
    } else if (!exists(unfenced_)) {
      unfenced_ = event;
    }
  }

  const Trace* trace_;
  BrokenRules* broken_;
  bool in_order_ = true;
  std::map<Rank, EventRef> locks_;  // by target, with `any` for MPI_Win_lock_all
  bool locks_nobody_ = false;       // it has locked MPI_PROC_NULL
  EventRef start_;
  std::optional<List> targets_;  // of that start, if they are known
  EventRef post_;
  EventRef fence_;  // the latest, unless a lock or a start came after it
  bool fence_is_last_ = false;
  EventRef unfenced_;  // the first access since that fence
};

}  // namespace

void check_epochs(const Trace& trace, BrokenRules& broken) {
  if (calls_any(trace, [](const Semantics& meaning) { return meaning.makes == Object::window; }))
    follow_processes<EachObject<WindowEpochs, Object::window>>(trace, broken);
}

}  // namespace mpirewind
