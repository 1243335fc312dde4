// A select is a call at which a thread waits for any of several things, together with the handler that follows the one
// that it got: a wildcard receive or a probe, a Waitany or a Waitsome, or the successful poll of a polling loop. A
// recording shows one branch of each. What the others are is inferred from how the same call site behaved elsewhere.
#pragma once

#include <cstdint>
#include <optional>

#include "traces/trace.hpp"

namespace mpirewind {

// What a thread does with the one status that a select returned.
struct Handler {
  Status taken;                  // for an index, the peer and tag of that request
  EventRef operation;            // the call that asked for the message, or that sent it
  Position last_use = 0;         // the last call with an argument that is bound to the status, or 0
  bool chooses_peers = false;    // another status could change whom the thread talks to
  bool may_count_peers = false;  // a peer that is bound to the status would fit a loop's counter too
  // It picks the worker that is served next. How long each worker then goes on is in the payload.
  bool assigns_work = false;
  // Its call site serves the same sources again and again, each in a way that goes with its message.
  bool follows_source = false;
  std::uint64_t messages = 0;      // a hash of the messages that follow, bound arguments left out
  std::uint64_t continuation = 0;  // likewise, with the call that comes after those
};

// Whether the calls that followed a select's recorded status would also follow another.
enum class HandlerFit : std::uint8_t {
  known,
  open,   // the trace fits a program in which they would, and one in which they would not
  other,  // it shows that they go with the status
};

// Any other call has all of this empty.
struct Select {
  std::optional<Handler> handler;
  // If this poll is seen to end a loop that does nothing else, and so is a wait: the first of the loop's polls.
  std::optional<Position> first_poll;
  // The later wait in which the program would finish the requests of this call, had it not returned them.
  std::optional<Position> later_wait;
  // It is one of a row of any or some calls that complete all their requests, so it is part of a Waitall in effect.
  bool completes_all = false;
};

// An argument that copies a field of the status that an earlier select of the same thread returned.
struct Binding {
  enum class Argument : std::uint8_t { send_peer, send_tag, send_size, receive_peer, receive_tag, receive_size };
  enum class Field : std::uint8_t { source, tag, size };

  Argument argument = Argument::send_peer;
  Field field = Field::source;
  Position select = 0;
};

// What became of a receive or a request, as its own call or a later Wait or Test showed.
struct RequestOutcome {
  std::optional<Status> status;  // of a wildcard receive
  bool cancelled = false;
  bool unsure = false;  // it is taken to be cancelled, but no status said so
  bool status_seen = false;
  bool cancel_tested = false;  // the program asked whether its cancel had succeeded
  EventRef cancel;             // the call that tried to cancel it, if any
};

constexpr bool is_wildcard(const Side& receive) {
  return receive.peer == Rank::any || (receive.tag == Tag::any && receive.peer != Rank::null);
}

// Tells apart the places in a program that make calls.
constexpr std::uint64_t site_key(const Call& call) { return std::uint64_t{raw(call.site)} << 16U | raw(call.function); }

}  // namespace mpirewind
