// Tags that a program counts down from MPI_TAG_UB, as PETSc does. On another library they start from that one's bound,
// so they are valid there too.
#pragma once

#include "traces/trace.hpp"

namespace mpirewind {

// A tag is relative if the program asked for the bound, and one thread's tags, in their order, lead down from there to
// this one in steps that fit into the least range which MPI allows. Any process may have asked, since it can pass the
// answer on.
class RelativeTags {
 public:
  explicit RelativeTags(const Trace& trace);

  bool bound_was_asked_for() const { return bound_ != Tag::none; }
  bool contains(Tag tag) const { return bound_was_asked_for() && tag >= lowest_ && tag <= bound_; }
  // The higher of the call's tags that would be the same on every library, or a negative number.
  std::int64_t highest_fixed_in(const Call& call) const;

 private:
  Tag bound_ = Tag::none;
  Tag lowest_ = Tag::none;
};

}  // namespace mpirewind
