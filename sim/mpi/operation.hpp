// The things that the Machine keeps between steps, as drivers and analyses see them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "models/transport.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// Operations and collectives are numbered from a pool, so a number means nothing once its object is over.
enum class OperationId : std::uint32_t { none = UINT32_MAX };
enum class CollectiveId : std::uint32_t { none = UINT32_MAX };
enum class CommId : std::uint32_t { none = UINT32_MAX };

// A communicator, a window or a file.
struct Communicator {
  std::vector<ProcessId> members;  // for an intercommunicator, one group and then the other
  std::uint32_t split = 0;         // the size of the first group; all of `members` in an intracommunicator
  EventRef origin;                 // a call that made it; no thread for the predefined ones
  std::uint64_t key = 0;           // the same in every run of the program
  CommId base = CommId::none;      // for a context of partitioned messages or of a session's end: the program's own

  // Consecutive members.
  struct Span {
    std::uint32_t first = 0;
    std::uint32_t size = 0;
  };

  bool is_inter() const { return split < members.size(); }
  Span second_group() const { return {split, static_cast<std::uint32_t>(members.size()) - split}; }
  Span group_of(std::uint32_t member) const { return member < split ? Span{0, split} : second_group(); }
  // The group whose ranks this member names in its calls (MPI 3.1, section 6.6).
  Span peers_of(std::uint32_t member) const { return is_inter() && member < split ? second_group() : Span{0, split}; }
  Rank rank_of(std::uint32_t member) const { return as<Rank>(member - group_of(member).first); }

  // The member that another one means by `rank`, if there is one.
  std::optional<std::uint32_t> peer_of(std::uint32_t member, Rank rank) const {
    const Span peers = peers_of(member);
    if (raw(rank) < 0 || index(rank) >= peers.size) return std::nullopt;
    return peers.first + static_cast<std::uint32_t>(rank);
  }
  // Its process, or none.
  ProcessId process_of(std::uint32_t member, Rank rank) const {
    const std::optional<std::uint32_t> peer = peer_of(member, rank);
    return peer ? members[*peer] : ProcessId::none;
  }
  std::span<const ProcessId> peer_processes(std::uint32_t member) const {
    const Span peers = peers_of(member);
    return std::span(members).subspan(peers.first, peers.size);
  }
};

enum class Role : std::uint8_t {
  send,
  receive,
  probe,
  participant,  // a member's part in a collective
  lock,         // the wait for a window lock
  transfer,     // traffic that a driver carries for a call, such as a Put's data; its partner names those messages
  local,        // a request that needs no other process; until it is complete, its peer is its owner
};

// Something that a call started and that some call may wait for. A send is also its message.
struct Operation {
  Role role = Role::local;
  SendMode mode = SendMode::standard;
  Sending sending = Sending::blocking;
  bool complete = false;  // its owner need not wait any longer
  bool matched = false;
  bool arrived = false;      // a send's data has reached the receiver
  bool claimed = false;      // the receive of an MPI_Mprobe, until its MPI_Mrecv
  bool cancelling = false;   // MPI_Cancel was called on it
  bool internal = false;     // stands for window synchronisation, and is no message of the program's
  bool wildcard = false;     // a receive or probe whose source or tag was left open
  bool undecided = false;    // a posted receive whose match is the driver's to choose
  bool cancellable = false;  // so is whether it is matched at all, before its MPI_Cancel
  bool other_fate = false;   // it was cancelled when recorded and is matched now, or the other way round
  bool opaque = false;       // the request of a call that the model lacks, taken to be complete
  bool flushes = false;      // it is complete, but whoever waits for it waits for a buffer's earlier messages too
  bool held = true;          // a handle or a call still refers to it
  bool pending = false;      // a queue, a transfer or a collective still refers to it
  std::uint16_t turn = 0;    // its place among rivals, in MPI_Startall or of other threads, which nothing else shows
  ProcessId owner = ProcessId::none;
  ProcessId peer = ProcessId::none;  // none for an unmatched wildcard
  CommId comm = CommId::none;
  std::uint32_t member = 0;  // the owner's place in comm
  Rank source = Rank::none;  // the sender's rank, as the receiver would name it
  Tag tag = Tag::none;
  TypeId type = TypeId::none;
  SiteId site = SiteId::none;
  Bytes size;              // of a receive: its room, and once matched the message's size
  Bytes recorded_size;     // before scaling
  EventRef origin;         // the call that started it
  std::uint32_t part = 0;  // tells apart the operations of one call
  OperationId partner = OperationId::none;
  CollectiveId collective = CollectiveId::none;
  ThreadId waiter = ThreadId::none;

  bool receives() const { return role == Role::receive || role == Role::probe; }
  // A receive or probe has met this message.
  void take_envelope_of(const Operation& message) {
    matched = true;
    peer = message.owner;
    source = message.source;
    tag = message.tag;
    size = message.size;
    recorded_size = message.recorded_size;
  }
};

struct Participant {
  EventRef event;                             // the call with its arguments; no thread until the member has entered
  OperationId operation = OperationId::none;  // none again once it may leave
  EventRef start;                             // the same, or the start of a persistent collective
  bool conducted = false;                     // the driver will dismiss it
  bool dismissed = false;

  bool entered() const { return event.thread != ThreadId::none; }
};

// A call's number among the blocking broadcasts and reductions with data on its communicator, and that of the last
// one of its own kind. Libraries change their ways after a few.
struct RootedCount {
  std::uint32_t nth = 0;
  std::uint32_t last_alike = 0;
};

// One instance of a collective call, which includes making communicators and MPI_Finalize.
struct CollectiveInstance {
  CommId comm = CommId::none;
  std::uint64_t ordinal = 0;  // among the collectives on `comm`
  std::uint64_t round = 0;    // of a persistent collective, which is initialised in round 0
  RootedCount rooted;
  std::vector<Participant> participants;  // one for each of the communicator's members
  std::uint32_t entered = 0;
  std::uint32_t left = 0;
  Call first;                      // the call of the member that came first
  std::uint32_t first_member = 0;  // that member
  bool broken = false;             // the members disagree, so nobody more leaves
  bool uneven = false;             // its calls have to be compared once all are there
  bool unpaired = false;           // it still waits for the other side, as an accept for its connect
  bool in_use = false;             // by a step under way, so it stays even if all have left

  bool only_initialises() const { return round == 0 && semantics(first.function).form == Form::persistent; }
  bool full() const { return entered == participants.size(); }
  // The member that speaks for the others to another group.
  std::uint32_t leader_in(const Communicator& its_comm) const { return its_comm.peer_of(0, first.root).value_or(0); }
};

}  // namespace mpirewind
