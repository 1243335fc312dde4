// From rows of selects to event loops: which calls belong to which select, and what keeps the branches in order.
#include "sim/program/selects/event_loop.hpp"

#include <algorithm>
#include <map>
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

// Tells where each handler ends. A call belongs to it if it deals with the select's peer, or with a request of the
// handler's own, or if it follows every select of that kind.
class HandlerFinder {
 public:
  HandlerFinder(const Program& program, Slice<SelectRow> rows) : program_(program) {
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
    if (last.awaits_collective || kinds_.contains(last.kind)) return last.awaits_collective;
    std::set<std::uint64_t> kinds;
    const std::uint64_t last_site = site_of(row, row.turns.size() - 1);
    for (std::size_t turn = 0; turn < row.turns.size(); ++turn) {
      if (site_of(row, turn) != last_site || !kinds.insert(row.turns[turn].kind).second) return true;
    }
    return false;
  }

 private:
  struct Kind {
    std::size_t count = 0;
    std::vector<std::uint64_t> opening;  // the call sites with which all of them go on
  };

  std::uint64_t site_of(const SelectRow& row, std::size_t turn) const {
    return site_key(program_.call({row.thread, row.branches[turn].select}));
  }

  static bool is_in_batch(const SelectRow& row, std::size_t turn) {
    const Position select = row.branches[turn].select;
    return (turn > 0 && row.branches[turn - 1].select == select) ||
           (turn + 1 < row.turns.size() && row.branches[turn + 1].select == select);
  }

  void learn(const SelectRow& row, std::size_t number) {
    const SelectRow::Turn& turn = row.turns[number];
    std::vector<std::uint64_t> sites;
    for (Position at = row.branches[number].select + 1; at < turn.limit && !is_in_batch(row, number); ++at) {
      if (const Call& call = program_.call({row.thread, at}); !is_local(call)) sites.push_back(site_key(call));
    }
    Kind& kind = kinds_[turn.kind];
    if (kind.count++ == 0) kind.opening = sites;
    kind.opening.erase(std::ranges::mismatch(kind.opening, sites).in1, kind.opening.end());
  }

  void delimit(SelectRow& row, std::size_t number) {
    const SelectRow::Turn& turn = row.turns[number];
    EventLoop::Branch& branch = row.branches[number];
    const bool is_last = number + 1 == row.turns.size();
    const bool shares_select = number > 0 && row.branches[number - 1].select == branch.select;
    const Position first = shares_select ? row.branches[number - 1].handler.end : branch.select + 1;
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
    const bool has_sequel = !is_last && row.branches[number + 1].select != branch.select;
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
    const Slice<SelectRow::Touch> touches = row.touches_in(event.position, event.position + 1);
    return semantics(call.function).pattern == Pattern::none && !touches.empty() &&
           std::ranges::all_of(touches, is_own);
  }

  const Program& program_;
  std::map<std::uint64_t, Kind> kinds_;  // of the selects that were not the last of their rows
  std::set<std::uint64_t> handler_sites_;
};

// Sorts the branches of one loop into lists, which grow side by side and are then stored one after the other.
class BranchLists {
 public:
  void add(std::size_t list, Number branch) {
    if (list >= lists_.size()) lists_.resize(list + 1);
    lists_[list] = {lists_[list].size + 1, branch};
    entries_.push_back({static_cast<std::uint32_t>(list), branch});
  }
  std::size_t count() const { return lists_.size(); }
  Number last_of(std::size_t list) const { return lists_[list].last; }

  std::vector<Slice<Number>> store(SpillVector<Number>& numbers) && {
    std::vector<Slice<Number>> stored(lists_.size());
    for (std::size_t list = 0; list < lists_.size(); ++list) {
      for (; lists_[list].size > 0; --lists_[list].size) numbers.extend(stored[list], 0);
    }
    for (const auto [list, branch] : entries_.from(0)) stored[list][lists_[list].size++] = branch;
    return stored;
  }

 private:
  struct Listed {
    Number size = 0;
    Number last = 0;
  };
  struct Entry {
    std::uint32_t list = 0;
    Number branch = 0;
  };

  std::vector<Listed> lists_;
  SpillVector<Entry> entries_;
};

// Finds since when the loop has been asking for each thing: a branch cannot run at a point where the loop was seen to
// wait without it.
class AttemptReader {
 public:
  AttemptReader(const Program& program, const SelectSites& sites, EventLoop& loop, EventLoopTables& tables)
      : program_(program), sites_(sites), loop_(loop), tables_(tables) {}

  void read() {
    BranchLists lists;
    EventRef event{loop_.thread, loop_.begin};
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
        lists.add(*branch.wanted, turn);
        branch.since = asked_.at(subject_of(select)).since;
      }
      for (const NamedRequest& request : branch.awaited)
        branch.since = std::max(branch.since, asked_[raw(request.handle)].since);
      if (waits) after_wait_ = turn + 1;
    }
    const std::vector<Slice<Number>> stored = std::move(lists).store(tables_.numbers);
    for (std::size_t place = 0; place < stored.size(); ++place) loop_.wanted[place].branches = stored[place];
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
    if (is_new)
      tables_.wanted.extend(loop_.wanted, {event.position, call.comm, call.receive.peer, call.receive.tag, since});
    loop_.wanted[entry->second].persists = loop_.last_ends_it || call.outcome == Outcome::empty;
  }

  const Program& program_;
  const SelectSites& sites_;
  EventLoop& loop_;
  EventLoopTables& tables_;
  std::map<std::uint64_t, Asked> asked_;  // by envelope, or by the handle of a request
  std::map<std::tuple<Handle, Rank, Tag>, std::uint32_t> wanted_;
  Number after_wait_ = 0;
  ListId array_ = ListId::none;  // of the latest attempt at requests
  Number array_until_ = 0;
};

// The branch that named a request last.
struct RequestUser {
  Position loop = UINT64_MAX;  // where that begins
  Number branch = 0;
  bool in_sequel = false;
};

// Whoever names a request comes after the calls that named it before.
void order_by_requests(const SelectRow& row, EventLoop& loop, SpillVector<RequestUser>& users,
                       EventLoopTables& tables) {
  for (Number turn = 0; turn < loop.size(); ++turn) {
    EventLoop::Branch& branch = loop.branches[turn];
    Number since = 0;
    const auto use = [&](const SelectRow::Touch& touch, EventLoop::Calls& calls, bool in_sequel) {
      if (!touch.is_persistent && touch.made.position < calls.first)
        tables.requests.extend(calls.requests, touch.request);
      const RequestUser before = std::exchange(users[touch.number], {loop.begin, turn, in_sequel});
      if (before.loop != loop.begin || in_sequel || before.branch == turn) return;
      if (before.in_sequel) since = std::max(since, before.branch + 1);
      if (!before.in_sequel) tables.numbers.extend(branch.after, before.branch);
      // It was not asked for because it did not exist.
      if (touch.position == branch.select && before.branch + 1 >= branch.since) branch.since = 0;
    };
    for (const SelectRow::Touch& touch : row.turns[turn].awaited) use(touch, branch.handler, false);
    for (const SelectRow::Touch& touch : row.touches_in(branch.handler.first, branch.handler.end))
      use(touch, branch.handler, false);
    for (const SelectRow::Touch& touch : row.touches_in(branch.sequel.first, branch.sequel.end))
      use(touch, branch.sequel, true);
    branch.since = std::max(branch.since, since);
  }
}

void chain_branches(EventLoop& loop, EventLoopTables& tables) {
  std::map<std::tuple<std::uint32_t, Rank, Tag>, std::size_t> envelopes;
  // Whatever their tags, a source's messages for one entry of `wanted` come in order.
  std::map<std::pair<std::uint32_t, Rank>, Number> latest_messages;
  BranchLists of_messages;
  BranchLists of_requests;
  for (Number turn = 0; turn < loop.size(); ++turn) {
    const EventLoop::Branch& branch = loop.branches[turn];
    const auto comes_before = [&](Number last) {
      return last < branch.since || std::ranges::count(branch.after, last) > 0;
    };
    Number before = turn;
    if (branch.wanted) {
      const std::tuple envelope(*branch.wanted, branch.taken.source, branch.taken.tag);
      of_messages.add(envelopes.try_emplace(envelope, envelopes.size()).first->second, turn);
      before =
          std::exchange(latest_messages.try_emplace({*branch.wanted, branch.taken.source}, turn).first->second, turn);
    } else {
      std::size_t chain = 0;
      while (chain < of_requests.count() && !comes_before(of_requests.last_of(chain))) ++chain;
      if (chain < of_requests.count()) before = of_requests.last_of(chain);
      of_requests.add(chain, turn);
    }
    if (before != turn) loop.branches[before].has_successor = true;
  }
  const std::vector<Slice<Number>> stored = std::move(of_messages).store(tables.numbers);
  for (const auto& [envelope, chain] : envelopes) {
    const auto [wanted, source, tag] = envelope;
    tables.message_chains.extend(loop.message_chains, {wanted, source, tag, stored[chain]});
  }
  for (const Slice<Number> chain : std::move(of_requests).store(tables.numbers))
    tables.request_chains.extend(loop.request_chains, chain);
}

bool only_receives(const Program& program, const EventLoop& loop) {
  for (Position at = loop.begin; at < loop.end; ++at) {
    const Call& call = program.call({loop.thread, at});
    if (call.send.peer != Rank::none || call.receive.tag == Tag::any) return false;
  }
  return true;
}

}  // namespace

EventLoops find_event_loops(const Program& program) {
  if (!program.reacts()) return {};
  const SelectSites sites(program);
  EventLoops found{.tables = std::make_unique<EventLoopTables>(), .repeated = sites.repeated()};
  EventLoopTables& tables = *found.tables;
  SelectRows rows(program, sites, tables);
  if (rows.rows.empty()) return found;
  const HandlerFinder handlers(program, rows.rows.from(0));
  found.threads.resize(program.trace().threads.size());
  SpillVector<RequestUser> users;
  while (users.size() < rows.requests) users.push_back({});
  for (const SelectRow& row : rows.rows.from(0)) {
    EventLoop loop{row.thread, row.branches.front().select, row.branches.back().handler.end, row.branches};
    loop.last_ends_it = handlers.ends_its_loop(row);
    loop.ends_on_collective = row.turns.back().awaits_collective;
    loop.is_exchange = loop.ends_on_collective && only_receives(program, loop);
    AttemptReader(program, sites, loop, tables).read();
    order_by_requests(row, loop, users, tables);
    chain_branches(loop, tables);
    tables.loops.extend(found.threads[index(row.thread)], loop);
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
    for (EventLoop& loop : tables.loops.from(0)) {
      if (!loop.is_exchange) other_exits.insert(exit_of(loop));
      loop.is_exchange &= !applies || !other_exits.contains(exit_of(loop));
    }
  }
  follow_conversations(program, found);
  return found;
}

}  // namespace mpirewind
