#include "sim/run/timed/transfers.hpp"

namespace mpirewind {

std::optional<Duration> Transfers::announcement(const TimedMessage& message, const FinishTime& clearance) {
  if (clearance.time) return injector_->arrival(message, *clearance.time, *clearance.time).time;
  // A stuck transfer is announced as usual. It is the data that never comes.
  if (injector_->faults()[clearance.fault].kind() == FaultKind::stuck_transfer) return events_->now();
  return std::nullopt;
}

void Transfers::move(const TimedMessage& message, const FinishTime& clearance, EventQueue::Task on_arrival) {
  if (injector_->faults().empty()) return cross(message, std::move(on_arrival));
  // An eager message that a process sent before it died is on its way, but the dead send no more.
  if (is_dead(message.from) && (message.attended || message.tag == Tag::none)) return;
  if (!clearance.time) return stranded_.push_back({message, clearance.fault});
  events_->at(*clearance.time, [this, message, on_arrival = std::move(on_arrival)] {
    cross(message, [this, message, on_arrival, start = events_->now()] { land(message, start, on_arrival); });
  });
}

void Transfers::cross(const TimedMessage& message, EventQueue::Task on_arrival) {
  events_->transfer((*lanes_)[index(message.from)], (*lanes_)[index(message.to)], message.size, std::move(on_arrival));
}

void Transfers::land(const TimedMessage& message, Duration start, const EventQueue::Task& on_arrival) {
  const FinishTime outlet = injector_->arrival(message, start, events_->now());
  if (!outlet.time) return stranded_.push_back({message, outlet.fault});
  events_->at(*outlet.time, [this, message, on_arrival] {
    if (!is_dead(message.to) && !(message.attended && is_dead(message.from))) on_arrival();
  });
}

}  // namespace mpirewind
