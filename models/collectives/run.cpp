#include "models/collectives/run.hpp"

namespace mpirewind {
namespace {

std::uint64_t pair_key(Member from, Member to) { return (std::uint64_t{from} << 32U) | to; }

}  // namespace

void CollectiveRun::enter(Member member, Steps steps) {
  members_[member] = {std::move(steps)};
  ready_.push_back(member);
  advance_ready();
}

void CollectiveRun::arrive(MessageId message) {
  --in_flight_;
  land(message);
  advance_ready();
}

void CollectiveRun::advance_ready() {
  while (!ready_.empty()) {
    const Member member = ready_.back();
    ready_.pop_back();
    advance(member);
  }
}

void CollectiveRun::advance(Member member) {
  Progress& progress = members_[member];
  // Counts itself as awaited meanwhile, so that a message which completes at once does not list it as ready.
  ++progress.awaited;
  const Step* step = progress.steps.next();
  for (; step != nullptr; step = progress.steps.next()) {
    if (step->from != nobody) receive(step->from, member);
    if (step->to != nobody) send(member, step->to, step->size, step->sending());
    if (step->waits && progress.awaited > 1) break;
  }
  if (--progress.awaited > 0) return;
  ++finished_;
  carrier_->finished(member);
}

void CollectiveRun::send(Member from, Member to, Bytes size, Sending sending) {
  if (spare_.empty()) {
    spare_.push_back(static_cast<MessageId>(messages_.size()));
    messages_.emplace_back();
  }
  const MessageId message = spare_.back();
  spare_.pop_back();
  const Protocol protocol = carrier_->protocol(from, to, size, sending);
  messages_[message] = {from, to, size, protocol};
  if (protocol == Protocol::rendezvous) ++members_[from].awaited;
  protocol == Protocol::eager ? launch(message) : carrier_->offer(message, from, to, size, protocol);

  const auto entry = queues_.try_emplace(pair_key(from, to)).first;
  Queue& queue = entry->second;
  if (queue.receives == 0) {
    (queue.head == no_message ? queue.head : messages_[queue.tail].next) = message;
    queue.tail = message;
    return;
  }
  if (--queue.receives == 0) queues_.erase(entry);
  match(message);
}

void CollectiveRun::receive(Member from, Member to) {
  ++members_[to].awaited;
  const auto entry = queues_.try_emplace(pair_key(from, to)).first;
  Queue& queue = entry->second;
  const MessageId message = queue.head;
  if (message == no_message) {
    ++queue.receives;
    return;
  }
  queue.head = messages_[message].next;
  if (queue.head == no_message) queues_.erase(entry);
  match(message);
}

void CollectiveRun::match(MessageId message) {
  messages_[message].matched = true;
  if (messages_[message].arrived) {
    retire(message);
  } else if (messages_[message].protocol != Protocol::eager) {
    launch(message);
  }
}

void CollectiveRun::launch(MessageId message) {
  const Message& launched = messages_[message];
  if (carrier_->carry(message, launched.from, launched.to, launched.size, launched.protocol)) {
    land(message);
  } else {
    ++in_flight_;
  }
}

void CollectiveRun::land(MessageId message) {
  messages_[message].arrived = true;
  if (messages_[message].matched) retire(message);
}

void CollectiveRun::retire(MessageId message) {
  const Message& retired = messages_[message];
  release(retired.to);
  if (retired.protocol == Protocol::rendezvous) release(retired.from);
  spare_.push_back(message);
}

void CollectiveRun::release(Member member) {
  if (--members_[member].awaited == 0) ready_.push_back(member);
}

}  // namespace mpirewind
