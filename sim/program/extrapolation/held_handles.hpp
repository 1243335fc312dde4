// The requests and communicators that one process holds, as its calls are read or written.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <vector>

#include "sim/program/extrapolation/situation.hpp"
#include "sim/program/handle_table.hpp"
#include "traces/trace.hpp"

namespace mpirewind::laws {

class HeldHandles {
 public:
  struct Group {
    Member own;
    std::shared_ptr<const List> ranks;  // in MPI_COMM_WORLD; null for all of them, in order
    std::uint64_t name = 0;             // the same for all members

    std::int64_t world_rank(std::int64_t rank) const { return ranks ? (*ranks)[rank] : rank; }
  };

  explicit HeldHandles(Member world);

  void follow(const Trace& trace, const Call& call);

  // That of MPI_COMM_WORLD stands for any that is not held.
  const Group& group_of(Handle comm) const;
  Member member_of(Handle comm) const { return group_of(comm).own; }

  // A matched message counts as a request. Places count from the oldest, and a negative one is a handle that names
  // none.
  std::int64_t open_requests() const { return std::ssize(requests_); }
  std::int64_t place_of(Handle request) const;
  Handle request_at(std::int64_t place) const { return place < 0 ? as<Handle>(place) : requests_[place].handle; }
  bool is_persistent(std::int64_t place) const { return place >= 0 && requests_[place].persistent; }
  // The lowest free number, as the recorder would give it.
  Handle next_request() const { return released_.empty() ? as<Handle>(requests_.size()) : *released_.begin(); }

 private:
  struct Request {
    Handle handle = Handle::none;
    bool persistent = false;
  };

  void acquire(Request request);
  void release(Handle request, bool even_if_persistent);
  void derive(const List& members, const Call& call);

  HandleTable<Group> groups_;
  std::vector<Request> requests_;
  std::set<Handle> released_;
};

// Whether it makes a communicator that reaches beyond the group of the one that it is called on.
bool makes_intercommunicator(Function function);

}  // namespace mpirewind::laws
