// The few primitives to which the table in functions.def lowers every MPI function. Code asks a function's Semantics
// what it does, and does not compare function names.
#pragma once

#include <cstdint>

#include "traces/units.hpp"

namespace mpirewind {

// The comment on each action names the fields of a Call that it uses. Every Immediate or Persistent form also sets
// `request`.
enum class Action : std::uint8_t {
  init,             // value: the thread level provided, 0 (single) to 3 (multiple)
  finalize,         //
  abort,            // comm, value: the error code
  send,             // comm, send
  receive,          // comm, receive, status if a wildcard was used
  send_receive,     // comm, send, receive, status if a wildcard was used
  probe,            // comm, receive.peer, receive.tag, status
  matched_probe,    // as probe, and made: the message (null for MPI_PROC_NULL)
  matched_receive,  // handle: the message, receive.count, receive.type
  start,            // items: the persistent requests
  complete,         // items: the requests, null ones included; results: see Completion
  inspect,          // as complete, but the request stays (MPI_Request_get_status)
  cancel,           // handle: the request
  attach_buffer,    // value: its size in bytes; base; comm, or handle: the communicator or session that owns it
  detach_buffer,    // comm, or handle, likewise
  collective,       // comm, root, reduction, send, receive; `made` if it makes; releases comm if it frees.
                    // value of a persistent one: its number among those on comm, negated if it was made before the
                    // trace begins
  derive_comm,      // collective on comm. made: the new communicator, null for a process left out; items: its members
                    // as ranks of comm, none if all in order; results: likewise its remote group
  group_comm,       // collective on items alone, ranks of comm; send.tag; made
  bridge_comms,  // collective on comm. root: the local leader; handle, send.peer, send.tag: the leader's bridge; made
  merge_comm,    // collective on comm. value: 1 if this side came second in the result, else 0; made
  spawn,         // collective on comm. root; made; at the root items: the process count of each command as passed,
                 // text: the commands, one a line, value: the JobId started or -1 if it was not recorded,
                 // receive.count: the room for error codes if that is known, else -1
  get_parent,    // made: the communicator to the parents, on the first call of a spawned process only
  accept,        // collective on comm. root; made; at the root text: the port, and value: a number above 0 that it
                 // shares with the connect that it took, 0 if it took none, -1 if that peer was not recorded
  connect,       // as accept
  join,          // text: a name that both ends of the socket share; value as for accept; made
  window_post,   // comm: the window; items: the group, as ranks of the window; value: 1 under MPI_MODE_NOCHECK;
                 // assertions
  window_start,  // as window_post
  window_complete,      // comm
  window_wait,          // comm
  window_lock,          // comm; send.peer: the target, or any for all; value: 1 if exclusive; assertions
  window_unlock,        // comm; send.peer
  window_access,        // comm; send.peer; base, send.count and send.type: the local buffer, or the one for the result;
                        // receive.count, receive.type: the target's, if the call has them; reduction
  partitioned_send,     // comm; send, with the count of all partitions together; value: how many there are;
                        // items: how many such requests the process has made for this peer and tag, if that is known
  partitioned_receive,  // likewise with receive
  generalised,          // value: 1, since a version 1 trace lacks the call that completes the request
  mark_ready,           // handle: a generalised request, or a partitioned send; items: its partitions
  acquire,              // made: the new object; text: the name of a port
  release,              // handle: the object released; comm instead for a communicator
  local,                // nothing waits for it; text: the service name of the name-publishing calls
  unmodelled,           // may wait in a way that the model lacks
};

enum class Form : std::uint8_t {
  blocking,
  immediate,   // returns a request
  persistent,  // returns an inactive request
  poll,        // returns at once, with or without success
};

enum class SendMode : std::uint8_t { standard, buffered, synchronous, ready };

// How many of its requests a completion call needs.
enum class Quantifier : std::uint8_t { all, any, some };

// How data flows in a collective.
enum class Pattern : std::uint8_t {
  none,
  barrier,  // nobody leaves before all have entered
  loose,    // no data, and the library may or may not wait, as in collective file calls
  bcast,
  gather,
  scatter,
  allgather,
  alltoall,
  reduce,
  allreduce,
  reduce_scatter,
  scan,
  exscan,
  neighbour_allgather,
  neighbour_alltoall,
};

enum class Object : std::uint8_t { none, communicator, window, file, request, datatype, group, port, op };

// What sets a function apart from the others of its action, and the fields of a Call that it uses besides.
enum class Variant : std::uint8_t {
  none,
  fence,           // assertions
  flush,           // needs a passive target epoch; send.peer: the target, any for all, none if it was not recorded
  flush_buffer,    // waits as a detach does, but the buffer stays attached
  hints,           // sets an info object
  split_begin,     // of a split collective file access
  split_end,       // see begin_of()
  given_memory,    // base, value: the window's size in bytes
  given_group,     // send.peers: the group that was passed, as ranks of comm; empty_group
  given_edges,     // send.peers, receive.peers: the destinations and sources that were passed; empty_group
  tag_bound,       // value: MPI_TAG_UB
  one_partition,   // it finds a part of the message complete
  opens_session,   // handle: the session's number
  closes_session,  // handle: the session; value: how many sessions stay open, with the World Model as one
  from_groups,     // comm: the world, whose ranks name the members; text: the tag; results: any remote group;
                   // handle: the groups' session, null for the World Model
};

struct Semantics {
  Action action = Action::unmodelled;
  Form form = Form::blocking;
  SendMode mode = SendMode::standard;
  Quantifier quantifier = Quantifier::all;
  Pattern pattern = Pattern::none;
  Object makes = Object::none;
  Object frees = Object::none;
  Variant variant = Variant::none;

  constexpr Semantics with(Variant its_variant) const {
    Semantics meaning = *this;
    meaning.variant = its_variant;
    return meaning;
  }
};

constexpr bool is_partitioned(Action action) {
  return action == Action::partitioned_send || action == Action::partitioned_receive;
}

constexpr bool starts_mpi(const Semantics& meaning) {
  return meaning.action == Action::init || meaning.variant == Variant::opens_session;
}

// Whether a call's `handle` may name a session.
constexpr bool names_session(const Semantics& meaning) {
  return meaning.variant == Variant::opens_session || meaning.variant == Variant::closes_session ||
         meaning.variant == Variant::from_groups || meaning.action == Action::attach_buffer ||
         meaning.action == Action::detach_buffer;
}

constexpr bool takes_assertions(const Semantics& meaning) {
  return meaning.variant == Variant::fence || meaning.action == Action::window_post ||
         meaning.action == Action::window_start || meaning.action == Action::window_lock;
}

// A loop of these that waits for a value in a window counts as polling, although each call succeeds.
constexpr bool can_poll_window(const Semantics& meaning) {
  return meaning.action == Action::window_access || meaning.action == Action::window_lock ||
         meaning.action == Action::window_unlock || meaning.variant == Variant::flush;
}

constexpr bool can_poll(const Semantics& meaning) { return meaning.form == Form::poll || can_poll_window(meaning); }

// Whether a call on a window needs the lock on target `locked`. Its own target is `peer`.
constexpr bool needs_lock(const Semantics& meaning, Rank peer, Rank locked) {
  const bool uses = meaning.action == Action::window_access || meaning.action == Action::window_unlock ||
                    meaning.variant == Variant::flush;
  return uses && (peer == locked || peer == Rank::any || peer == Rank::none);
}

constexpr bool is_rooted(Pattern pattern) {
  return pattern == Pattern::bcast || pattern == Pattern::gather || pattern == Pattern::scatter ||
         pattern == Pattern::reduce;
}

constexpr bool is_neighbourhood(Pattern pattern) {
  return pattern == Pattern::neighbour_allgather || pattern == Pattern::neighbour_alltoall;
}

}  // namespace mpirewind
