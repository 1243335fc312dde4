// What we believe about the calls that can react to a result, beyond what each says by itself. All of it is inferred
// from how the same call site behaved elsewhere in the trace.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// What became of a request, as a later Wait or Test call showed.
struct Resolution {
  std::optional<Status> status;  // of a wildcard receive
  bool cancelled = false;
  bool unsure = false;  // it is taken to be cancelled, but no status said so
  bool status_seen = false;
  bool cancel_tested = false;  // the program asked whether its cancel had succeeded
  EventRef cancel;             // the call that tried to cancel it, if any
};

// An argument that copies a field of the status that an earlier call of the same thread returned.
struct Binding {
  enum class Argument : std::uint8_t { send_peer, send_tag, send_size, receive_peer, receive_tag, receive_size };
  enum class Field : std::uint8_t { source, tag, size };

  Argument argument = Argument::send_peer;
  Field field = Field::source;
  Position result = 0;
};

// A call that returns one status to the program: a wildcard receive, a probe, or the completion of one request.
// For an any form, the status is the peer and tag of the request, which stand for its index.
struct Result {
  Status recorded;
  std::uint32_t habit = 0;       // in Beliefs::habits
  std::uint64_t reply = 0;       // a hash of the messages that follow, bound arguments left out
  std::uint64_t sequel = 0;      // likewise, with the call that comes after those
  Position last_use = 0;         // the last call with an argument bound to it
  bool steers_messages = false;  // the destination or tag of a send is bound to it
};

// How the results at one call site were followed.
struct Habit {
  std::set<std::pair<Rank, std::uint64_t>> replies;
  std::set<std::pair<Tag, std::uint64_t>> sequels;
  bool replies_vary = false;
  bool sequels_vary = false;
  bool serves_repeatedly = false;  // some source came more than once, as a worker does
};

// What followed the failures of the poll at one call site.
struct PollHabit {
  bool passed = false;        // the thread went on without its success, or was ready to
  std::size_t loop_size = 0;  // the most call sites that were polled by turns with it, its own included

  std::set<Tag> served;  // the tags that it received between two attempts; any, if they vary or it started requests

  void add(const PollHabit& more) {
    passed |= more.passed;
    loop_size = std::max(loop_size, more.loop_size);
    served.insert(more.served.begin(), more.served.end());
  }
};

struct ThreadBeliefs {
  std::map<std::pair<Position, std::uint32_t>, Resolution> resolutions;  // by the call and part that started it
  std::map<Position, std::vector<Binding>> bindings;
  std::map<Position, Result> results;
  std::vector<Habit> habits;
  // The successful polls that end a loop which does nothing else, each with the position of the loop's first poll.
  std::map<Position, Position> loops;
  std::map<std::uint64_t, PollHabit> polls;  // by call site
  // For a test that succeeded, the later wait in which the program would have finished its requests if it had failed.
  std::map<Position, Position> fallbacks;
  // The any and some calls of a run that completes all its requests with nothing in between, so that order is moot.
  std::set<Position> drains;
};

// One entry for each thread, or none if the trace has no call that could react.
std::vector<ThreadBeliefs> infer_beliefs(const Trace& trace);

// The parts of infer_beliefs(), in their order.
void resolve_requests(const Trace& trace, ProcessId process, std::vector<ThreadBeliefs>& beliefs);
void infer_bindings(const Trace& trace, const Sequence& events, ThreadBeliefs& beliefs);
void infer_habits(const Sequence& events, ThreadBeliefs& beliefs);
void infer_loops(const Sequence& events, ThreadBeliefs& beliefs);
void infer_poll_habits(const Trace& trace, const Sequence& events, ThreadBeliefs& beliefs);
void infer_drains(const Trace& trace, const Sequence& events, ThreadBeliefs& beliefs);

constexpr bool is_wildcard(const Side& receive) {
  return receive.peer == Rank::any || (receive.tag == Tag::any && receive.peer != Rank::null);
}

// Tells apart the places in a program that make calls.
constexpr std::uint64_t site_key(const Call& call) { return std::uint64_t{raw(call.site)} << 16U | raw(call.function); }

}  // namespace mpirewind
