#include "sim/run/timed/protocols.hpp"

#include <utility>

namespace mpirewind {

struct Protocols::Handshake {
  TimedMessage message;
  FinishTime clearance;  // has no time once it is known that the data will never come
  bool is_being_announced = false;
  Task on_arrival;  // once it is matched
};

bool Protocols::send_eagerly(TimedMessage message, Task on_arrival, Task on_room) {
  const Channel& channel = channel_of(message);
  const bool is_inline = message.size <= channel.inline_limit;
  if (on_room && !is_inline && presence_->is_away(message.to)) {
    message.holds_sender = true;
    move_and_take(message, std::move(on_arrival), std::move(on_room));
    return false;
  }
  if (!is_inline || !channel.queue.cells) {
    transfers_->move(message, transfers_->clear(message), std::move(on_arrival));
    return true;
  }
  const std::uint64_t pair = std::uint64_t{raw(message.from)} << 32U | raw(message.to);
  const std::uint64_t number = queued_++;
  const std::uint64_t cells = channel.queue.cells_for(message.size);
  const std::uint64_t room = *channel.queue.cells;
  Queue& queue = queues_[pair];
  message.holds_sender = on_room && (!queue.overflow.empty() || queue.used + cells > room);
  if (message.holds_sender) {
    queue.overflow.emplace(number, Overflow{cells, std::move(on_room)});
  } else {
    queue.used += cells;
  }
  move_and_take(message, std::move(on_arrival), [=, this] { take_from_queue(pair, number, cells, room); });
  return !message.holds_sender;
}

void Protocols::move_and_take(const TimedMessage& message, Task on_arrival, Task on_taken) {
  transfers_->move(message, transfers_->clear(message),
                   [this, message, on_arrival = std::move(on_arrival), on_taken = std::move(on_taken)] {
                     on_arrival();
                     presence_->when_inside(message.to, on_taken, [this, &message](std::size_t fault) {
                       if (message.holds_sender) transfers_->strand(message, fault);
                     });
                   });
}

void Protocols::take_from_queue(std::uint64_t pair, std::uint64_t number, std::uint64_t cells, std::uint64_t room) {
  Queue& queue = queues_.at(pair);
  if (const auto own = queue.overflow.extract(number)) {
    own.mapped().on_room();
  } else {
    queue.used -= cells;
  }
  while (!queue.overflow.empty() && queue.used + queue.overflow.begin()->second.cells <= room) {
    const auto next = queue.overflow.extract(queue.overflow.begin());
    queue.used += next.mapped().cells;
    next.mapped().on_room();
  }
  if (queue.used == 0 && queue.overflow.empty()) queues_.erase(pair);
}

// Such a time holds the messages of the handshake already.
bool Protocols::has_measured_time(const TimedMessage& message) const {
  const bool on_one_node = placement_->node_of(message.from) == placement_->node_of(message.to);
  return !(on_one_node ? fabric_->memory : fabric_->network).measured.empty();
}

Protocols::Offer Protocols::offer(const TimedMessage& message, Protocol protocol, Task on_known) {
  Offer offer{transfers_->clear(message)};
  if (protocol == Protocol::rendezvous && channel_of(message).handshakes)
    offer.handshake = std::make_shared<Handshake>(Handshake{message, offer.clearance});
  if (offer.handshake && !has_measured_time(message)) {
    announce(offer.handshake, std::move(on_known));
  } else if (on_known) {
    offer.known_at = transfers_->announcement(message, offer.clearance);
    if (offer.known_at > events_->now()) events_->at(*offer.known_at, std::move(on_known));
  }
  return offer;
}

void Protocols::announce(const std::shared_ptr<Handshake>& handshake, Task on_known) {
  const std::optional<Duration> start = transfers_->start_of_announcement(handshake->clearance);
  if (!start) return;
  handshake->is_being_announced = true;
  const auto arrived = [this, handshake, on_known = std::move(on_known)] {
    if (on_known) on_known();
    handshake->is_being_announced = false;
    ask_for_data(handshake);
  };
  const auto stopped = [this, handshake](std::size_t fault) {
    if (handshake->clearance.time) handshake->clearance = {std::nullopt, fault};
    handshake->is_being_announced = false;
    ask_for_data(handshake);
  };
  events_->at(*start, [this, from = handshake->message.from, to = handshake->message.to, arrived, stopped] {
    transfers_->signal({from, to}, arrived, stopped);
  });
}

void Protocols::fetch(const TimedMessage& message, const Offer& offer, Task on_arrival) {
  if (!offer.handshake) return transfers_->move(message, offer.clearance, std::move(on_arrival));
  offer.handshake->on_arrival = std::move(on_arrival);
  ask_for_data(offer.handshake);
}

void Protocols::ask_for_data(const std::shared_ptr<Handshake>& handshake) {
  if (handshake->is_being_announced || !handshake->on_arrival) return;
  const auto move = [this, handshake] {
    transfers_->move(handshake->message, handshake->clearance, std::move(handshake->on_arrival));
  };
  if (!handshake->clearance.time) return move();
  const TimedMessage& message = handshake->message;
  const auto stopped = [this, handshake](std::size_t fault) { transfers_->strand(handshake->message, fault); };
  const auto ask = [this, handshake, move, stopped] {
    const TimedMessage& data = handshake->message;
    if (has_measured_time(data)) return move();
    if (!transfers_->is_dead(data.to)) transfers_->signal({data.to, data.from}, move, stopped);
  };
  channel_of(message).offloaded ? ask() : presence_->when_inside(message.to, ask, stopped);
}

}  // namespace mpirewind
