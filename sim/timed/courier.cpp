#include "sim/timed/courier.hpp"

namespace mpirewind {

std::optional<Duration> Courier::announcement(const Passage& passage, const Outlet& clearance) {
  if (clearance.time) return injector_->arrival(passage, *clearance.time, *clearance.time).time;
  // A stuck transfer is announced as usual. It is the data that never comes.
  if (injector_->faults()[clearance.fault].kind() == FaultKind::stuck_transfer) return agenda_->now();
  return std::nullopt;
}

void Courier::move(const Passage& passage, const Outlet& clearance, Agenda::Task on_arrival) {
  if (injector_->faults().empty()) return cross(passage, std::move(on_arrival));
  // An eager message that a process sent before it died is on its way, but the dead send no more.
  if (is_dead(passage.from) && (passage.attended || passage.tag == Tag::none)) return;
  if (!clearance.time) return stranded_.push_back({passage, clearance.fault});
  agenda_->at(*clearance.time, [this, passage, on_arrival = std::move(on_arrival)] {
    cross(passage, [this, passage, on_arrival, start = agenda_->now()] { land(passage, start, on_arrival); });
  });
}

void Courier::cross(const Passage& passage, Agenda::Task on_arrival) {
  agenda_->transfer((*lanes_)[index(passage.from)], (*lanes_)[index(passage.to)], passage.size, std::move(on_arrival));
}

void Courier::land(const Passage& passage, Duration start, const Agenda::Task& on_arrival) {
  const Outlet outlet = injector_->arrival(passage, start, agenda_->now());
  if (!outlet.time) return stranded_.push_back({passage, outlet.fault});
  agenda_->at(*outlet.time, [this, passage, on_arrival] {
    if (!is_dead(passage.to) && !(passage.attended && is_dead(passage.from))) on_arrival();
  });
}

}  // namespace mpirewind
