// An event loop waits for any of several things, and runs a handler for the one that it gets: a task farm's master, a
// loop of polls, a loop of MPI_Waitany. A recording shows its branches in one order. Each handler belongs to its
// message or request, so the same branches can run in another order, and each still runs once.
//
// A client thus gets its own recorded replies in any order. Where the real master would have given the work to another
// client that runs the same code, that is the same run with the two renamed, so interchangeable workers count once.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "traces/spill_vector.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// A request that a call names. Its handle may stand for another one while the branches are out of order.
struct NamedRequest {
  Handle handle = Handle::none;
  EventRef started;
  std::uint32_t part = 0;
};

struct EventLoop {
  using Number = std::uint32_t;  // of a branch, in recorded order

  // Consecutive calls, and the requests from before them that they name.
  struct Calls {
    Position first = 0;
    Position end = 0;
    Slice<NamedRequest> requests;
  };

  // An envelope that the loop probes for, or receives with.
  struct Wanted {
    Position call = 0;  // one that asks for it
    Handle comm = Handle::none;
    Rank source = Rank::none;
    Tag tag = Tag::none;
    Number since = 0;       // it is asked for once the branches before this one have run
    bool persists = false;  // also when none of its branches is left
    Slice<Number> branches;
  };

  struct Branch {
    Position select = 0;
    std::optional<std::uint32_t> wanted;  // for a message: its place in the loop's list
    Status taken;                         // of a request, only the peer
    Slice<NamedRequest> awaited;
    std::optional<std::uint32_t> index;  // that an any or some form gave back
    EventRef send;                       // of the message, if that is known
    Calls handler;
    // What follows the handler and is not seen to belong to it. It runs once this and all earlier branches have.
    Calls sequel;
    Number since = 0;            // all branches before this one must have run
    Slice<Number> after;         // and these, whose requests it uses
    bool has_successor = false;  // a later branch of its sort cannot run before it
  };

  struct MessageChain {
    std::uint32_t wanted = 0;
    Rank source = Rank::none;
    Tag tag = Tag::none;
    Slice<Number> branches;

    std::tuple<std::uint32_t, Rank, Tag> key() const { return {wanted, source, tag}; }
  };

  // A branch for requests, which cannot be ready before the latest of those that it comes after has run.
  struct Dependant {
    Number since = 0;  // the branch after that one, or 0
    Number branch = 0;

    friend auto operator<=>(const Dependant&, const Dependant&) = default;
  };

  ThreadId thread = ThreadId::none;
  Position begin = 0;  // the first select
  Position end = 0;    // of the last handler
  Slice<Branch> branches;
  Slice<Wanted> wanted;
  // Branches that can only run in their recorded order, sorted by the envelope that was asked for and the one that
  // came.
  Slice<MessageChain> message_chains;
  Slice<Dependant> dependants;  // sorted
  // One more message of each source, from the same line, that is received right after the loop.
  Slice<EventRef> interchangeable;

  bool ends_on_collective = false;
  bool last_ends_it = false;  // no loop was seen to go on after a branch like its last
  // It ends on a nonblocking collective, and only receives by tag: one round of a sparse exchange (Hoefler and others,
  // 2010).
  bool is_exchange = false;
  // No handler can wait for a third process or change what one sees, so all orders of its branches end alike.
  bool commutes = false;

  Number size() const { return static_cast<Number>(branches.size()); }
  // The branches for the messages with this envelope that come for this entry of `wanted`.
  Slice<Number> chain_for(std::uint32_t place, Rank source, Tag tag) const {
    const MessageChain* chain = message_chains.find(std::tuple(place, source, tag), &MessageChain::key);
    return chain == nullptr ? Slice<Number>() : chain->branches;
  }
  // The first branch whose select is not before this position.
  Number branch_from(Position position) const {
    return static_cast<Number>(branches.count_before(position, &Branch::select));
  }
};

// What the slices of all loops lie in.
struct EventLoopTables {
  SpillVector<EventLoop> loops;
  SpillVector<EventLoop::Branch> branches;
  SpillVector<EventLoop::Wanted> wanted;
  SpillVector<EventLoop::MessageChain> message_chains;
  SpillVector<EventLoop::Dependant> dependants;
  SpillVector<EventLoop::Number> numbers;
  SpillVector<NamedRequest> requests;
  SpillVector<EventRef> sends;
};

struct EventLoops {
  std::unique_ptr<EventLoopTables> tables;
  std::vector<Slice<EventLoop>> threads;    // in order; none at all if the trace has no such loop
  std::set<std::uint64_t> polled_together;  // the call sites whose failure goes on to another poll of the loop
  std::set<std::uint64_t> repeated;         // the any and some forms that were seen to be called again for the rest
};

class Program;

EventLoops find_event_loops(const Program& program);

}  // namespace mpirewind
