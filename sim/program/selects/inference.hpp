// The tables of selects and bindings, and the passes that fill them. Only the Program reads them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "sim/program/loops/statements.hpp"
#include "sim/program/selects/select.hpp"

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

struct ThreadSelects {
  // Both in the order of their calls' positions.
  std::vector<std::pair<Position, Select>> selects;
  std::vector<std::pair<Position, Binding>> bindings;
  std::map<std::pair<Position, std::uint32_t>, RequestOutcome> requests;  // by the call and part that started it
  std::map<std::uint64_t, Dispatch> dispatches;                           // by call site
  std::set<std::uint64_t> counted_peers;  // call sites whose peer equalled a status's source only by chance

  const Select* find(Position position) const {
    const auto found = std::ranges::lower_bound(selects, position, {}, &std::pair<Position, Select>::first);
    return found != selects.end() && found->first == position ? &found->second : nullptr;
  }
  // For a call that is listed.
  Select& at(Position position) {
    return std::ranges::lower_bound(selects, position, {}, &std::pair<Position, Select>::first)->second;
  }
  std::span<const std::pair<Position, Binding>> bindings_of(Position position) const {
    constexpr auto key = &std::pair<Position, Binding>::first;
    return {std::ranges::lower_bound(bindings, position, {}, key),
            std::ranges::upper_bound(bindings, position, {}, key)};
  }
};

struct Selects {
  explicit Selects(const Trace& trace);

  std::vector<ThreadSelects> threads;  // none if no call of the trace could react to a result
  PollSites polls;
};

// The passes, in their order.
void find_polling_loops(const Sequence& events, ThreadSelects& found, PollSites& sites);
void follow_requests(const Trace& trace, ProcessId process, Statements& statements, Selects& found);
void bind_arguments(const Trace& trace, const Sequence& events, ThreadSelects& found);
void compare_handlers(const Sequence& events, ThreadSelects& found);

}  // namespace mpirewind
