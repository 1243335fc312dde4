#include "replay/confirm/lock_order.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "sim/run/run.hpp"
#include "sim/run/strategies/as_recorded.hpp"

namespace mpirewind {
namespace {

struct LockEpoch {
  Rank target = Rank::none;  // any for MPI_Win_lock_all
  bool exclusive = false;
  EventRef lock;
  EventRef last;  // its unlock, or else its lock; none if that never returned
  Duration held_at = Duration::max();
};

// Only the machine knows which handles of different processes name one window.
class LockEpochFinder : public Observer {
 public:
  void entered(const Machine& machine, EventRef event, const Call& call) override {
    const Action action = semantics(call.function).action;
    if (action != Action::window_lock && action != Action::window_unlock) return;
    const ProcessId process = machine.program().process_of(event.thread);
    const CommId window = machine.comm_of(process, call.comm);
    if (window == CommId::none || call.outcome == Outcome::rejected || call.send.peer == Rank::null) return;
    std::vector<LockEpoch>& epochs = by_window[window];
    const std::tuple key(process, window, call.send.peer);
    if (call.outcome == Outcome::unfinished) {
      if (action == Action::window_lock) epochs.push_back({call.send.peer, locks_exclusively(call), event});
    } else if (action == Action::window_lock) {
      open_[key] = epochs.size();
      epochs.push_back({call.send.peer, locks_exclusively(call), event, event, machine.program().timing(event).end()});
    } else if (const auto open = open_.extract(key)) {
      LockEpoch& epoch = epochs[open.mapped()];
      epoch.last = event;
      // The start of a quick call is not always measured, and the end of the one before it is.
      if (event.thread == epoch.lock.thread)
        epoch.held_at = machine.program().timing({event.thread, event.position - 1}).end();
    }
  }

  std::map<CommId, std::vector<LockEpoch>> by_window;

 private:
  std::map<std::tuple<ProcessId, CommId, Rank>, std::size_t> open_;
};

// The locks on one target so far.
class LockQueue {
 public:
  void add(const LockEpoch& epoch, std::vector<LockOrder>& orders) {
    const auto follow = [&](EventRef earlier) {
      if (earlier.thread != ThreadId::none && earlier.thread != epoch.lock.thread)
        orders.push_back({earlier, epoch.lock});
    };
    follow(exclusive_);
    if (epoch.exclusive) {
      for (const auto& [thread, last] : shared_) follow(last);
    }
    if (epoch.last.thread == ThreadId::none) return;
    if (epoch.exclusive) {
      shared_.clear();
      exclusive_ = epoch.last;
    } else {
      shared_[epoch.lock.thread] = epoch.last;
    }
  }

 private:
  EventRef exclusive_;                   // the last call of the latest exclusive epoch
  std::map<ThreadId, EventRef> shared_;  // the same of each thread's latest shared one since
};

void order_epochs(std::vector<LockEpoch>& epochs, std::vector<LockOrder>& orders) {
  std::ranges::stable_sort(epochs, {}, &LockEpoch::held_at);
  std::map<Rank, LockQueue> queues;  // where there is anything to order
  for (const LockEpoch& epoch : epochs) {
    if (epoch.exclusive) queues.try_emplace(epoch.target);
  }
  for (const LockEpoch& epoch : epochs) {
    auto [queue, end] =
        epoch.target == Rank::any ? std::pair(queues.begin(), queues.end()) : queues.equal_range(epoch.target);
    for (; queue != end; ++queue) queue->second.add(epoch, orders);
  }
}

}  // namespace

std::vector<LockOrder> recorded_lock_orders(const Program& program) {
  std::vector<LockOrder> orders;
  if (!program.trace().census.functions[index(Function::Win_lock)]) return orders;
  LockEpochFinder finder;
  AsRecorded as_recorded;
  run({program, as_recorded, LibraryBehaviour::buffers_all(), {&finder}});
  for (auto& [window, epochs] : finder.by_window) order_epochs(epochs, orders);
  return orders;
}

}  // namespace mpirewind
