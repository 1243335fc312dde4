// One collective call under way. It takes the members through their schedules as far as their messages allow, and
// leaves the moving of those messages to a Carrier, which may take simulated time or none.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "models/collectives/steps.hpp"
#include "models/library.hpp"

namespace mpirewind {

class CollectiveRun {
 public:
  using MessageId = std::uint32_t;

  class Carrier {
   public:
    virtual ~Carrier() = default;

    virtual Protocol protocol(Member from, Member to, Bytes size, Sending sending) = 0;
    // A message that is not eager has been started. carry() follows once it is matched.
    virtual void offer(MessageId /*message*/, Member /*from*/, Member /*to*/, Bytes /*size*/, Protocol /*protocol*/) {}
    // True if the message is there at once. Otherwise arrive() follows, unless it is lost.
    virtual bool carry(MessageId message, Member from, Member to, Bytes size, Protocol protocol) = 0;
    virtual void finished(Member member) = 0;
  };

  CollectiveRun(std::uint32_t members, Carrier& carrier) : members_(members), carrier_(&carrier) {}

  // A member that has finished may enter again, with further steps.
  void enter(Member member, Steps steps);
  void arrive(MessageId message);

  std::uint32_t in_flight() const { return in_flight_; }
  std::uint32_t finished() const { return finished_; }

 private:
  static constexpr MessageId no_message = UINT32_MAX;

  struct Progress {
    Steps steps;
    std::uint32_t awaited = 0;
  };

  struct Message {
    Member from = nobody;
    Member to = nobody;
    Bytes size;
    Protocol protocol = Protocol::eager;
    bool matched = false;
    bool arrived = false;
    MessageId next = no_message;
  };

  // What waits between one sender and one receiver: messages or receives, never both.
  struct Queue {
    MessageId head = no_message;
    MessageId tail = no_message;
    std::uint32_t receives = 0;
  };

  void advance_ready();
  void advance(Member member);
  void send(Member from, Member to, Bytes size, Sending sending);
  void receive(Member from, Member to);
  void match(MessageId message);
  void launch(MessageId message);
  void land(MessageId message);
  void retire(MessageId message);
  void release(Member member);

  std::vector<Progress> members_;
  Carrier* carrier_;
  std::vector<Message> messages_;
  std::vector<MessageId> spare_;
  std::unordered_map<std::uint64_t, Queue> queues_;
  std::vector<Member> ready_;
  std::uint32_t in_flight_ = 0;
  std::uint32_t finished_ = 0;
};

}  // namespace mpirewind
