// From rows of selects to event loops: which calls belong to which select, and what keeps the branches in order.
#include "sim/program/selects/event_loop.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "sim/program/hash.hpp"
#include "sim/program/selects/conversations.hpp"
#include "sim/program/selects/select_rows.hpp"
#include "traces/last_calls.hpp"
#include "traces/requests.hpp"

namespace mpirewind {
namespace {

using Number = EventLoop::Number;

bool is_local(const Call& call) {
  const Semantics& meaning = semantics(call.function);
  return call.outcome == Outcome::empty || meaning.action == Action::local || meaning.action == Action::acquire ||
         (meaning.action == Action::release && meaning.frees != Object::request);
}

std::span<const SelectRow::Touch> touches_in(const SelectRow& row, Position first, Position end) {
  constexpr auto position = &SelectRow::Touch::position;
  return {std::ranges::lower_bound(row.touches, first, {}, position),
          std::ranges::lower_bound(row.touches, end, {}, position)};
}

// Tells where each handler ends. A call belongs to it if it deals with the select's peer, or with a request of the
// handler's own, or if it follows every select of that kind.
class HandlerFinder {
 public:
  HandlerFinder(const Program& program, std::vector<SelectRow>& rows) : program_(program) {
    for (const SelectRow& row : rows) {
      for (std::size_t turn = 0; turn + 1 < row.turns.size(); ++turn) learn(row, turn);
    }
    // The last handler of a row runs on into other code, so it is held to the lines that the others have shown.
    for (const bool last : {false, true}) {
      for (SelectRow& row : rows) {
        for (std::size_t turn = last ? row.turns.size() - 1 : 0; turn < row.turns.size() - (last ? 0 : 1); ++turn)
          delimit(row, turn);
      }
    }
  }

  // Where one line gets another sort of thing in each turn, the last one's says nothing.
  bool ends_its_loop(const SelectRow& row) const {
    const SelectRow::Turn& last = row.turns.back();
    std::set<std::uint64_t> kinds;
    const auto is_told_apart = [&](const SelectRow::Turn& turn) {
      return site_of(row, turn) != site_of(row, last) || !kinds.insert(turn.kind).second;
    };
    return last.awaits_collective || (!kinds_.contains(last.kind) && std::ranges::any_of(row.turns, is_told_apart));
  }

 private:
  struct Kind {
    std::size_t count = 0;
    std::vector<std::uint64_t> opening;  // the call sites with which all of them go on
  };

  std::uint64_t site_of(const SelectRow& row, const SelectRow::Turn& turn) const {
    return site_key(program_.call({row.thread, turn.branch.select}));
  }

  static bool is_in_batch(const SelectRow& row, std::size_t turn) {
    const Position select = row.turns[turn].branch.select;
    return (turn > 0 && row.turns[turn - 1].branch.select == select) ||
           (turn + 1 < row.turns.size() && row.turns[turn + 1].branch.select == select);
  }

  void learn(const SelectRow& row, std::size_t number) {
    const SelectRow::Turn& turn = row.turns[number];
    std::vector<std::uint64_t> sites;
    for (Position at = turn.branch.select + 1; at < turn.limit && !is_in_batch(row, number); ++at) {
      if (const Call& call = program_.call({row.thread, at}); !is_local(call)) sites.push_back(site_key(call));
    }
    Kind& kind = kinds_[turn.kind];
    if (kind.count++ == 0) kind.opening = sites;
    kind.opening.erase(std::ranges::mismatch(kind.opening, sites).in1, kind.opening.end());
  }

  void delimit(SelectRow& row, std::size_t number) {
    SelectRow::Turn& turn = row.turns[number];
    EventLoop::Branch& branch = turn.branch;
    const bool is_last = number + 1 == row.turns.size();
    const bool shares_select = number > 0 && row.turns[number - 1].branch.select == branch.select;
    const Position first = shares_select ? row.turns[number - 1].branch.handler.end : branch.select + 1;
    const auto kind = kinds_.find(turn.kind);
    // One occurrence is no evidence: what followed it may have been due anyway.
    const bool is_known = kind != kinds_.end() && !is_in_batch(row, number) && kind->second.count > 1;
    const std::span<const std::uint64_t> opening = is_known ? kind->second.opening : std::span<const std::uint64_t>();
    branch.handler = {first, first};
    std::size_t nth = 0;
    for (EventRef event{row.thread, first}; event.position < turn.limit; ++event.position) {
      const Call call = program_.call(event);
      if (is_local(call)) continue;
      const std::uint64_t site = site_key(call);
      const bool takes_probed = nth == 0 && branch.wanted && call.send.peer == Rank::none;
      // What a message leads to depends on all that came before, so none alone starts a collective.
      if (branch.wanted && semantics(call.function).pattern != Pattern::none) break;
      const bool is_usual = nth < opening.size() && opening[nth] == site;
      const bool may_belong = !is_last || takes_probed || handler_sites_.contains(site);
      if (!is_usual && !(may_belong && serves(row, branch, event, call))) break;
      handler_sites_.insert(site);
      branch.handler.end = event.position + 1;
      ++nth;
    }
    const bool has_sequel = !is_last && row.turns[number + 1].branch.select != branch.select;
    branch.sequel = {branch.handler.end, has_sequel ? turn.limit : branch.handler.end};
  }

  bool serves(const SelectRow& row, const EventLoop::Branch& branch, EventRef event, const Call& call) const {
    const Rank peer = branch.taken.source;
    if (call.send.peer != Rank::none || call.receive.peer != Rank::none)
      return semantics(call.function).pattern == Pattern::none && (call.send.peer == peer || call.receive.peer == peer);
    const auto is_own = [&](const SelectRow::Touch& touch) {
      const auto was_awaited = [&](const NamedRequest& awaited) { return awaited.handle == touch.request.handle; };
      return touch.request.started.position >= branch.handler.first || touch.made.position == branch.select ||
             (touch.is_persistent && std::ranges::any_of(branch.awaited, was_awaited));
    };
    if (semantics(call.function).action == Action::matched_receive) return true;
    const std::span touches = touches_in(row, event.position, event.position + 1);
    return semantics(call.function).pattern == Pattern::none && !touches.empty() &&
           std::ranges::all_of(touches, is_own);
  }

  const Program& program_;
  std::map<std::uint64_t, Kind> kinds_;  // of the selects that were not the last of their rows
  std::set<std::uint64_t> handler_sites_;
};

// Finds since when the loop has been asking for each thing: a branch cannot run at a point where the loop was seen to
// wait without it.
class AttemptReader {
 public:
  AttemptReader(const Program& program, const SelectSites& sites, EventLoop& loop)
      : program_(program), sites_(sites), loop_(loop) {}

  void read() {
    EventRef event{loop_.thread, loop_.begin()};
    const std::uint64_t group = sites_.group_of(site_key(program_.call(event)));
    event.position = start_of_failed_polls(program_.trace(), event);
    for (Number turn = 0; turn < loop_.size(); ++turn) {
      EventLoop::Branch& branch = loop_.branches[turn];
      bool waits = false;
      for (; event.position <= branch.select; ++event.position) {
        const Call call = program_.call(event);
        const bool failed = call.outcome == Outcome::empty;
        if (event.position < branch.select && !(failed && sites_.group_of(site_key(call)) == group)) continue;
        waits |= failed ? program_.timing(event).repeats > 1 : semantics(call.function).form == Form::blocking;
        attempt(event, call, turn);
      }
      const Call select = program_.call({loop_.thread, branch.select});
      if (branch.wanted) {
        branch.wanted = wanted_.at(envelope_asked_by(select));
        loop_.wanted[*branch.wanted].branches.push_back(turn);
        branch.since = asked_.at(subject_of(select)).since;
      }
      for (const NamedRequest& request : branch.awaited)
        branch.since = std::max(branch.since, asked_[raw(request.handle)].since);
      if (waits) after_wait_ = turn + 1;
    }
  }

 private:
  struct Asked {
    Number since = 0;
    Number until = 0;  // the turn after that of its latest attempt
  };

  static std::uint64_t subject_of(const Call& call) { return hash_of(call.comm, call.receive.peer, call.receive.tag); }

  Number note(std::uint64_t subject, Number turn) {
    Asked& asked = asked_[subject];
    if (asked.until < after_wait_) asked.since = after_wait_;
    asked.until = turn + 1;
    return asked.since;
  }

  void attempt(EventRef event, const Call& call, Number turn) {
    const Action action = semantics(call.function).action;
    if (asks_for_completion(action)) {
      // One array that is passed in turn after turn changes nothing but how long it has been asked for.
      if (call.items != array_ || array_until_ < turn) {
        for (const std::int64_t handle : program_.trace().lists[array_]) asked_[handle].until = array_until_;
        for (const std::int64_t handle : program_.trace().lists[array_ = call.items]) note(handle, turn);
      }
      array_until_ = turn + 1;
      return;
    }
    if (action == Action::window_wait || call.receive.peer == Rank::null) return;
    const Number since = note(subject_of(call), turn);
    const auto [entry, is_new] = wanted_.try_emplace(envelope_asked_by(call), loop_.wanted.size());
    if (is_new) loop_.wanted.push_back({event.position, call.comm, call.receive.peer, call.receive.tag, since});
    loop_.wanted[entry->second].persists = loop_.last_ends_it || call.outcome == Outcome::empty;
  }

  const Program& program_;
  const SelectSites& sites_;
  EventLoop& loop_;
  std::map<std::uint64_t, Asked> asked_;  // by envelope, or by the handle of a request
  std::map<std::tuple<Handle, Rank, Tag>, std::uint32_t> wanted_;
  Number after_wait_ = 0;
  ListId array_ = ListId::none;  // of the latest attempt at requests
  Number array_until_ = 0;
};

// Whoever names a request comes after the calls that named it before.
void order_by_requests(const SelectRow& row, EventLoop& loop) {
  struct User {
    Number branch = 0;
    bool in_sequel = false;
  };
  std::map<EventRef, User> users;  // the latest, by the call that made the request
  for (Number turn = 0; turn < loop.size(); ++turn) {
    EventLoop::Branch& branch = loop.branches[turn];
    Number since = 0;
    const auto use = [&](const SelectRow::Touch& touch, EventLoop::Calls& calls, bool in_sequel) {
      if (!touch.is_persistent && touch.made.position < calls.first) calls.requests.push_back(touch.request);
      const auto [entry, is_new] = users.try_emplace(touch.made);
      const User before = std::exchange(entry->second, User{turn, in_sequel});
      if (is_new || in_sequel || before.branch == turn) return;
      if (before.in_sequel) since = std::max(since, before.branch + 1);
      if (!before.in_sequel) branch.after.push_back(before.branch);
      // It was not asked for because it did not exist.
      if (touch.position == branch.select && before.branch + 1 >= branch.since) branch.since = 0;
    };
    for (const SelectRow::Touch& touch : row.turns[turn].awaited) use(touch, branch.handler, false);
    for (const SelectRow::Touch& touch : touches_in(row, branch.handler.first, branch.handler.end))
      use(touch, branch.handler, false);
    for (const SelectRow::Touch& touch : touches_in(row, branch.sequel.first, branch.sequel.end))
      use(touch, branch.sequel, true);
    branch.since = std::max(branch.since, since);
  }
}

void chain_branches(EventLoop& loop) {
  for (Number turn = 0; turn < loop.size(); ++turn) {
    const EventLoop::Branch& branch = loop.branches[turn];
    const auto comes_before = [&](const std::vector<Number>& chain) {
      return chain.back() < branch.since || std::ranges::count(branch.after, chain.back()) > 0;
    };
    std::vector<Number>* chain = nullptr;
    if (branch.wanted) {
      chain = &loop.message_chains[{*branch.wanted, branch.taken.source, branch.taken.tag}];
    } else {
      const auto found = std::ranges::find_if(loop.request_chains, comes_before);
      chain = found != loop.request_chains.end() ? &*found : &loop.request_chains.emplace_back();
    }
    if (!chain->empty()) loop.branches[chain->back()].has_successor = true;
    chain->push_back(turn);
  }
}

bool only_receives(const Program& program, const EventLoop& loop) {
  for (Position at = loop.begin(); at < loop.end(); ++at) {
    const Call& call = program.call({loop.thread, at});
    if (call.send.peer != Rank::none || call.receive.tag == Tag::any) return false;
  }
  return true;
}

}  // namespace

EventLoops find_event_loops(const Program& program) {
  if (!program.reacts()) return {};
  const SelectSites sites(program);
  EventLoops found{.repeated = sites.repeated()};
  std::vector<SelectRow> rows;
  for (std::size_t thread = 0; thread < program.trace().threads.size(); ++thread)
    std::ranges::move(find_select_rows(program, sites, as<ThreadId>(thread)), std::back_inserter(rows));
  if (rows.empty()) return found;
  const HandlerFinder handlers(program, rows);
  found.threads.resize(program.trace().threads.size());
  for (const SelectRow& row : rows) {
    EventLoop& loop = found.threads[index(row.thread)].emplace_back(EventLoop{row.thread});
    for (const SelectRow::Turn& turn : row.turns) loop.branches.push_back(turn.branch);
    loop.last_ends_it = handlers.ends_its_loop(row);
    loop.ends_on_collective = row.turns.back().awaits_collective;
    loop.is_exchange = loop.ends_on_collective && only_receives(program, loop);
    AttemptReader(program, sites, loop).read();
    order_by_requests(row, loop);
    chain_branches(loop);
    const auto note_poll = [&](Position position) {
      const std::uint64_t site = site_key(program.call({row.thread, position}));
      if (sites.is_polled_with_others(site)) found.polled_together.insert(site);
    };
    for (const EventLoop::Branch& branch : loop.branches) note_poll(branch.select);
    for (const EventLoop::Wanted& wanted : loop.wanted) note_poll(wanted.call);
  }
  // One rank may have had nothing to answer.
  std::set<std::uint64_t> other_exits;
  const auto exit_of = [&](const EventLoop& loop) {
    return site_key(program.call({loop.thread, loop.branches.back().select}));
  };
  for (const bool applies : {false, true}) {
    for (std::vector<EventLoop>& loops : found.threads) {
      for (EventLoop& loop : loops) {
        if (!loop.is_exchange) other_exits.insert(exit_of(loop));
        loop.is_exchange &= !applies || !other_exits.contains(exit_of(loop));
      }
    }
  }
  follow_conversations(program, found);
  return found;
}

}  // namespace mpirewind
