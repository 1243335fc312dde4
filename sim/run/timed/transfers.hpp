// Takes messages across the network, past the injected faults, and remembers those that will never arrive.
#pragma once

#include <functional>
#include <vector>

#include "sim/run/timed/event_queue.hpp"
#include "sim/run/timed/injector.hpp"

namespace mpirewind {

struct UndeliveredTransfer {
  TimedMessage message;
  std::size_t fault = 0;
};

class Transfers {
 public:
  // Is told which fault has stopped something for good.
  using Stopped = std::function<void(std::size_t fault)>;

  Transfers(EventQueue& events, Injector& injector, const std::vector<Lane>& lanes)
      : events_(&events), injector_(&injector), lanes_(&lanes), dead_(lanes.size()) {}

  // Puts a new message before the faults, once. The answer is what move() takes.
  FinishTime clear(const TimedMessage& message) { return injector_->departure(message, events_->now()); }
  // When the announcement of a message whose data waits at the sender can leave.
  std::optional<Duration> start_of_announcement(const FinishTime& clearance) const;
  // When the receiver can first learn of such a message, if its announcement takes no time.
  std::optional<Duration> announcement(const TimedMessage& message, const FinishTime& clearance);
  void move(const TimedMessage& message, const FinishTime& clearance, EventQueue::Task on_arrival);
  // A control message that belongs to another. Links and pauses hold it up, but the faults of messages pass it by.
  void signal(const TimedMessage& control, EventQueue::Task on_arrival, Stopped on_stop);
  void strand(const TimedMessage& message, std::size_t fault) { stranded_.push_back({message, fault}); }

  // Nothing reaches a dead process, and what needs its help stops.
  void bury(ProcessId process) { dead_[index(process)] = true; }
  bool is_dead(ProcessId process) const { return dead_[index(process)]; }

  const std::vector<UndeliveredTransfer>& undelivered() const { return stranded_; }

 private:
  void cross(const TimedMessage& message, EventQueue::Task on_arrival);
  void land(const TimedMessage& message, Duration start, const EventQueue::Task& on_arrival, const Stopped& on_stop);

  EventQueue* events_;
  Injector* injector_;
  const std::vector<Lane>* lanes_;
  std::vector<bool> dead_;
  std::vector<UndeliveredTransfer> stranded_;
};

}  // namespace mpirewind
