#include "sim/run/timed/transfers.hpp"

namespace mpirewind {

std::optional<Duration> Transfers::start_of_announcement(const FinishTime& clearance) const {
  if (clearance.time) return clearance.time;
  // A stuck transfer is announced as usual. It is the data that never comes.
  if (injector_->faults()[clearance.fault].kind() == FaultKind::stuck_transfer) return events_->now();
  return std::nullopt;
}

std::optional<Duration> Transfers::announcement(const TimedMessage& message, const FinishTime& clearance) {
  if (!clearance.time) return start_of_announcement(clearance);
  return injector_->arrival(message, *clearance.time, *clearance.time).time;
}

void Transfers::move(const TimedMessage& message, const FinishTime& clearance, EventQueue::Task on_arrival) {
  if (injector_->faults().empty()) return cross(message, std::move(on_arrival));
  // An eager message that a process sent before it died is on its way, but the dead send no more.
  if (is_dead(message.from) && (message.attended || message.tag == Tag::none)) return;
  if (!clearance.time) return strand(message, clearance.fault);
  events_->at(*clearance.time, [this, message, on_arrival = std::move(on_arrival)] {
    signal(message, on_arrival, [this, message](std::size_t fault) { strand(message, fault); });
  });
}

void Transfers::signal(const TimedMessage& control, EventQueue::Task on_arrival, Stopped on_stop) {
  if (injector_->faults().empty()) return cross(control, std::move(on_arrival));
  cross(control, [this, control, start = events_->now(), on_arrival = std::move(on_arrival),
                  on_stop = std::move(on_stop)] { land(control, start, on_arrival, on_stop); });
}

void Transfers::cross(const TimedMessage& message, EventQueue::Task on_arrival) {
  events_->transfer((*lanes_)[index(message.from)], (*lanes_)[index(message.to)], message.size, std::move(on_arrival));
}

void Transfers::land(const TimedMessage& message, Duration start, const EventQueue::Task& on_arrival,
                     const Stopped& on_stop) {
  const FinishTime outlet = injector_->arrival(message, start, events_->now());
  if (!outlet.time) return on_stop(outlet.fault);
  events_->at(*outlet.time, [this, message, on_arrival] {
    if (!is_dead(message.to) && !(message.attended && is_dead(message.from))) on_arrival();
  });
}

}  // namespace mpirewind
