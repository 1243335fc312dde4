// The things that the Machine keeps between steps, as drivers and analyses see them.
#pragma once

#include <cstdint>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// Operations and meetings are numbered from a pool, so a number means nothing once its object is over.
enum class OperationId : std::uint32_t { none = UINT32_MAX };
enum class MeetingId : std::uint32_t { none = UINT32_MAX };
enum class CommId : std::uint32_t { none = UINT32_MAX };

// A communicator, a window or a file.
struct Communicator {
  std::vector<ProcessId> members;  // for an intercommunicator, one group and then the other
  std::uint32_t split = 0;         // the size of the first group; all of `members` in an intracommunicator
  EventRef origin;                 // a call that made it; no thread for the predefined ones
  std::uint64_t key = 0;           // the same in every run of the program

  bool is_inter() const { return split < members.size(); }
};

enum class Role : std::uint8_t {
  send,
  receive,
  probe,
  seat,   // a member's part in a meeting
  lock,   // the wait for a window lock
  local,  // a request that needs nobody else
};

// Something that a call started and that some call may wait for. A send is also its message.
struct Operation {
  Role role = Role::local;
  SendMode mode = SendMode::standard;
  bool complete = false;  // its owner need not wait any longer
  bool matched = false;
  bool arrived = false;     // a send's data has reached the receiver
  bool claimed = false;     // matched by MPI_Mprobe, and waiting for MPI_Mrecv
  bool cancelling = false;  // MPI_Cancel was called on it
  bool internal = false;    // stands for window synchronisation, and is no message of the program's
  bool held = true;         // a handle or a call still refers to it
  bool pending = false;     // a queue, a transfer or a meeting still refers to it
  ProcessId owner = ProcessId::none;
  ProcessId peer = ProcessId::none;  // none for an unmatched wildcard
  CommId comm = CommId::none;
  Rank source = Rank::none;  // the sender's rank, as the receiver would name it
  Tag tag = Tag::none;
  TypeId type = TypeId::none;
  Bytes size;
  EventRef origin;         // the call that started it
  std::uint32_t part = 0;  // tells apart the operations of one call; for a seat, the member's index
  OperationId partner = OperationId::none;
  MeetingId meeting = MeetingId::none;
  ThreadId waiter = ThreadId::none;
};

struct Seat {
  EventRef event;  // no thread until the member has entered
  OperationId operation = OperationId::none;
  bool dismissed = false;

  bool entered() const { return event.thread != ThreadId::none; }
};

// One instance of a collective call, which includes making communicators and MPI_Finalize.
struct Meeting {
  CommId comm = CommId::none;
  std::uint64_t ordinal = 0;  // among the collectives on `comm`
  std::vector<Seat> seats;    // one for each of the communicator's members
  std::uint32_t entered = 0;
  std::uint32_t left = 0;
  Call first;              // the call of the member that came first
  std::uint32_t host = 0;  // that member
  bool broken = false;     // the members disagree, so nobody more is let out
  bool unpaired = false;   // it still waits for the other side, as an accept for its connect

  bool full() const { return entered == seats.size(); }
};

}  // namespace mpirewind
