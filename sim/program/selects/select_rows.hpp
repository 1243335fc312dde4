// The first step towards event loops: which selects of a thread stand in one loop.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "sim/program/program.hpp"

namespace mpirewind {

// What all threads show of how call sites stand to each other.
class SelectSites {
 public:
  explicit SelectSites(const Program& program);

  // Whether each failure of this poll is followed by other polls, and then by itself again.
  bool is_polled_with_others(std::uint64_t site) const { return groups_.contains(site); }
  // Whether one line polls several things in turn.
  bool polls_several(std::uint64_t site) const { return spans_.contains({site, site}); }
  // The same for all polls of one loop.
  std::uint64_t group_of(std::uint64_t site) const;
  const std::set<std::uint64_t>& repeated() const { return repeated_; }

 private:
  void read_polls(const Sequence& events);
  void read_repeats(const Trace& trace, const Sequence& events);

  // The second was tried between a failure of the first and its next attempt.
  std::set<std::pair<std::uint64_t, std::uint64_t>> spans_;
  std::map<std::uint64_t, std::uint64_t> groups_;
  std::set<std::uint64_t> walked_past_;
  std::set<std::uint64_t> repeated_;
  std::map<std::uint64_t, Call> probes_;  // the first of each call site that polls
};

// Selects that follow each other with nothing between them that would end a loop.
struct SelectRow {
  // A call names a request, or makes it.
  struct Touch {
    Position position = 0;
    EventRef made;
    NamedRequest request;
    std::uint32_t number = 0;  // of the request, among all that are touched
    bool is_persistent = false;
  };

  struct Turn {
    Slice<Touch> awaited;
    std::uint64_t kind = 0;  // equal where the same code has got the same sort of thing
    Position limit = 0;      // of the calls that may belong to it
    bool awaits_collective = false;
    bool has_older_rival = false;  // its request is new since the select before, and another in its array is not
  };

  ThreadId thread = ThreadId::none;
  Slice<EventLoop::Branch> branches;  // without their handlers
  Slice<Turn> turns;                  // one for each
  Slice<Touch> touches;               // of the calls between the selects, in order
  bool last_ends_it = false;

  Slice<Touch> touches_in(Position first, Position end) const {
    return touches.part(touches.count_before(first, &Touch::position), touches.count_before(end, &Touch::position));
  }
};

// Those with more than one turn, by thread. A thread that shares its handles with others has none.
struct SelectRows {
  SelectRows(const Program& program, const SelectSites& sites, EventLoopTables& tables);

  SpillVector<SelectRow> rows;
  SpillVector<SelectRow::Turn> turns;
  SpillVector<SelectRow::Touch> awaited;
  SpillVector<SelectRow::Touch> touches;
  std::uint32_t requests = 0;  // that are touched
};

// Gives the branches their handlers and sequels, and finds the rows whose last branch ends their loop.
void delimit_handlers(const Program& program, Slice<SelectRow> rows);

// What a probe or a wildcard receive asks for.
inline auto envelope_asked_by(const Call& call) { return std::tuple(call.comm, call.receive.peer, call.receive.tag); }

}  // namespace mpirewind
