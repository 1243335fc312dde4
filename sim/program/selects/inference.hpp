// The tables of selects and bindings, and the passes that fill them. Only the Program reads them.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "sim/program/loops/statements.hpp"
#include "sim/program/selects/select.hpp"
#include "traces/spill_vector.hpp"

namespace mpirewind {

// The handlers that were seen at one call site of one thread.
struct Dispatch {
  std::set<std::pair<Rank, std::uint64_t>> messages_by_source;
  std::set<std::pair<Tag, std::uint64_t>> continuations_by_tag;
  bool messages_vary = false;
  bool continuations_vary = false;
  // Each source came once and got the same reply, so the calls that vary may go with the turn and not with the source.
  bool may_vary_by_turn = false;
};

// What followed the failures of the poll at one call site, in all threads.
struct PollSite {
  bool moves_on = false;     // the thread went on without its success, or was ready to
  bool retried = false;      // it came back from other calls and tried again, until it succeeded
  bool with_others = false;  // other call sites were polled between two attempts
  std::set<Tag> received;    // between two attempts; any, if the tags vary or the thread started requests
};
using PollSites = std::map<std::uint64_t, PollSite>;

template <typename Fact>
struct OfCall {
  Position position = 0;
  Fact fact;
};

struct ThreadSelects {
  // Both in the order of their calls' positions.
  Slice<OfCall<Select>> selects;
  Slice<OfCall<Binding>> bindings;
  std::map<std::uint64_t, Dispatch> dispatches;  // by call site
  std::set<std::uint64_t> counted_peers;         // call sites whose peer equalled a status's source only by chance

  const Select* find(Position position) const {
    const OfCall<Select>* found = selects.find(position, &OfCall<Select>::position);
    return found == nullptr ? nullptr : &found->fact;
  }
  // For a call that is listed.
  Select& at(Position position) { return selects[selects.count_before(position, &OfCall<Select>::position)].fact; }
  Slice<OfCall<Binding>> bindings_of(Position position) const {
    const std::size_t first = bindings.count_before(position, &OfCall<Binding>::position);
    std::size_t end = first;
    while (end < bindings.size() && bindings[end].position == position) ++end;
    return bindings.part(first, end);
  }
};

struct StartedRequest {
  EventRef started;
  std::uint32_t part = 0;
  RequestOutcome outcome;

  std::pair<EventRef, std::uint32_t> key() const { return {started, part}; }
};

struct Selects {
  explicit Selects(const Trace& trace);

  // Null unless a Wait or Test told of it, or it was cancelled.
  const RequestOutcome* outcome_of(EventRef started, std::uint32_t part) const;

  SpillVector<OfCall<Select>> all_selects;
  SpillVector<OfCall<Binding>> all_bindings;
  SpillVector<StartedRequest> all_requests;

  std::vector<ThreadSelects> threads;  // none if no call of the trace could react to a result
  Slice<StartedRequest> requests;      // by their keys
  PollSites polls;
};

// The passes, in their order.
void find_polling_loops(const Sequence& events, ThreadSelects& found, PollSites& sites);
void follow_requests(const Trace& trace, ProcessId process, Statements& statements, Selects& found);
void bind_arguments(const Trace& trace, ThreadId thread, Selects& found);
void compare_handlers(const Sequence& events, ThreadSelects& found);

}  // namespace mpirewind
