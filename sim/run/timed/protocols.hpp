// How a library gets a two-sided message across, be it the program's own or part of a collective.
//
// An eager message leaves at once, and lies in a queue of its pair until it has arrived and its receiver is inside MPI.
// A send that finds no room there returns when there is, and at the latest when its own message has been taken. It thus
// never waits for a matching receive, and so makes no deadlock.
//
// A rendezvous is announced to the receiver, which asks for the data once it has a matching receive.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "models/library.hpp"
#include "sim/run/timed/presence.hpp"

namespace mpirewind {

class Protocols {
 private:
  struct Handshake;

 public:
  using Task = EventQueue::Task;

  // A message whose data waits at its sender.
  struct Offer {
    FinishTime clearance;
    std::optional<Duration> known_at;  // to the receiver, unless a handshake has to show that
    std::shared_ptr<Handshake> handshake;
  };

  Protocols(EventQueue& events, Transfers& transfers, Presence& presence, const Library& library,
            const Placement& placement, const Fabric& fabric)
      : events_(&events),
        transfers_(&transfers),
        presence_(&presence),
        library_(&library),
        placement_(&placement),
        fabric_(&fabric) {}

  // True if the sender may go on now, as it always may without `on_room`. Otherwise that follows.
  bool send_eagerly(TimedMessage message, Task on_arrival, Task on_room);

  // `on_known` follows if the receiver learns of the message only later.
  Offer offer(const TimedMessage& message, Protocol protocol, Task on_known);
  // It has been matched.
  void fetch(const TimedMessage& message, const Offer& offer, Task on_arrival);

 private:
  struct Overflow {
    std::uint64_t cells = 0;
    Task on_room;
  };

  struct Queue {
    std::uint64_t used = 0;
    std::map<std::uint64_t, Overflow> overflow;  // by the number of its message
  };

  const Channel& channel_of(const TimedMessage& message) const {
    return library_->channel(placement_->transport(message.from, message.to));
  }
  void move_and_take(const TimedMessage& message, Task on_arrival, Task on_taken);
  void take_from_queue(std::uint64_t pair, std::uint64_t number, std::uint64_t cells, std::uint64_t room);
  bool has_measured_time(const TimedMessage& message) const;
  void announce(const std::shared_ptr<Handshake>& handshake, Task on_known);
  void ask_for_data(const std::shared_ptr<Handshake>& handshake);

  EventQueue* events_;
  Transfers* transfers_;
  Presence* presence_;
  const Library* library_;
  const Placement* placement_;
  const Fabric* fabric_;
  std::unordered_map<std::uint64_t, Queue> queues_;  // of the pairs that have messages under way
  std::uint64_t queued_ = 0;                         // messages so far
};

}  // namespace mpirewind
