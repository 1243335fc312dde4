// From rows of selects to event loops: what each asks for, and what keeps the branches in order.
#include "sim/program/selects/event_loop.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "sim/program/hash.hpp"
#include "sim/program/selects/conversations.hpp"
#include "sim/program/selects/select_rows.hpp"
#include "traces/last_calls.hpp"
#include "traces/requests.hpp"

namespace mpirewind {
namespace {

using Number = EventLoop::Number;

// Sorts the branches of one loop into lists, which grow side by side and are then stored one after the other.
class BranchLists {
 public:
  void add(std::size_t list, Number branch) {
    if (list >= sizes_.size()) sizes_.resize(list + 1);
    ++sizes_[list];
    entries_.push_back({static_cast<std::uint32_t>(list), branch});
  }

  std::vector<Slice<Number>> store(SpillVector<Number>& numbers) && {
    std::vector<Slice<Number>> stored(sizes_.size());
    for (std::size_t list = 0; list < sizes_.size(); ++list) {
      for (; sizes_[list] > 0; --sizes_[list]) numbers.extend(stored[list], 0);
    }
    for (const auto [list, branch] : entries_.from(0)) stored[list][sizes_[list]++] = branch;
    return stored;
  }

 private:
  struct Entry {
    std::uint32_t list = 0;
    Number branch = 0;
  };

  std::vector<Number> sizes_;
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

void chain_messages(EventLoop& loop, EventLoopTables& tables) {
  std::map<std::tuple<std::uint32_t, Rank, Tag>, std::size_t> envelopes;
  // Whatever their tags, a source's messages for one entry of `wanted` come in order.
  std::map<std::pair<std::uint32_t, Rank>, Number> latest_messages;
  BranchLists chains;
  for (Number turn = 0; turn < loop.size(); ++turn) {
    const EventLoop::Branch& branch = loop.branches[turn];
    if (!branch.wanted) continue;
    const std::tuple envelope(*branch.wanted, branch.taken.source, branch.taken.tag);
    chains.add(envelopes.try_emplace(envelope, envelopes.size()).first->second, turn);
    const auto [latest, is_first] = latest_messages.try_emplace({*branch.wanted, branch.taken.source}, turn);
    if (!is_first) loop.branches[std::exchange(latest->second, turn)].has_successor = true;
  }
  const std::vector<Slice<Number>> stored = std::move(chains).store(tables.numbers);
  for (const auto& [envelope, chain] : envelopes) {
    const auto [wanted, source, tag] = envelope;
    tables.message_chains.extend(loop.message_chains, {wanted, source, tag, stored[chain]});
  }
}

void list_dependants(EventLoop& loop, EventLoopTables& tables) {
  Number latest_since = 0;
  for (Number turn = loop.size(); turn-- > 0;) {
    EventLoop::Branch& branch = loop.branches[turn];
    if (branch.wanted) continue;
    branch.has_successor |= turn < latest_since;
    latest_since = std::max(latest_since, branch.since);
    Number since = branch.since;
    for (const Number before : branch.after) {
      since = std::max(since, before + 1);
      loop.branches[before].has_successor |= !loop.branches[before].wanted;
    }
    tables.dependants.extend(loop.dependants, {since, turn});
  }
  std::ranges::sort(loop.dependants);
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
  delimit_handlers(program, rows.rows.from(0));
  found.threads.resize(program.trace().threads.size());
  SpillVector<RequestUser> users;
  while (users.size() < rows.requests) users.push_back({});
  for (const SelectRow& row : rows.rows.from(0)) {
    EventLoop loop{row.thread, row.branches.front().select, row.branches.back().handler.end, row.branches};
    loop.last_ends_it = row.last_ends_it;
    loop.ends_on_collective = row.turns.back().awaits_collective;
    loop.is_exchange = loop.ends_on_collective && only_receives(program, loop);
    AttemptReader(program, sites, loop, tables).read();
    order_by_requests(row, loop, users, tables);
    chain_messages(loop, tables);
    list_dependants(loop, tables);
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
