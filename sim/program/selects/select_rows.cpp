#include "sim/program/selects/select_rows.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "sim/program/hash.hpp"
#include "sim/program/objects.hpp"

namespace mpirewind {
namespace {

bool is_blocking_collective(const Semantics& meaning) {
  return meaning.action == Action::finalize || (meaning.pattern != Pattern::none && meaning.form == Form::blocking);
}

bool looks_for_message(const Semantics& meaning) {
  return meaning.action == Action::probe || meaning.action == Action::matched_probe;
}

// Whether the call can stand between two selects of one loop.
bool fits_in_loop(const Call& call) {
  const Semantics& meaning = semantics(call.function);
  if (call.outcome != Outcome::returned || meaning.form == Form::poll || meaning.form == Form::persistent ||
      meaning.quantifier != Quantifier::all || (meaning.form == Form::blocking && call.receive.peer == Rank::any))
    return false;
  switch (meaning.action) {
    case Action::send:
    case Action::receive:
    case Action::send_receive:
    case Action::probe:
    case Action::matched_probe:
    case Action::matched_receive:
    case Action::start:
    case Action::complete:
    case Action::cancel:
    case Action::acquire: return true;
    case Action::collective: return meaning.form == Form::immediate;
    case Action::release: return meaning.frees != Object::communicator;
    case Action::local: return meaning.variant != Variant::flush;
    default: return false;
  }
}

class RowFinder {
 public:
  RowFinder(const Program& program, const SelectSites& sites, ThreadId thread, SelectRows& found,
            EventLoopTables& tables)
      : program_(program), trace_(program.trace()), sites_(sites), found_(found), tables_(tables), row_{thread} {}

  void find() && {
    for (EventRef event{row_.thread, 0}; event.position < program_.length(event.thread); ++event.position) {
      const Call call = program_.call(event);
      if (call.outcome == Outcome::empty) {
        probes_ |= looks_for_message(semantics(call.function)) && sites_.is_polled_with_others(site_key(call));
        continue;
      }
      const std::vector<Got> turns = turns_of(event, call);
      const bool is_select = !turns.empty();
      if (is_select) {
        add(event, call, turns);
      } else if (!fits_in_loop(call)) {
        close(event.position);
      }
      follow(event, call, !is_select && !row_.turns.empty());
    }
    close(program_.length(row_.thread));
  }

 private:
  struct Request : LiveObject {
    Rank peer = Rank::none;
    std::uint64_t site = 0;
    std::optional<std::uint32_t> number;
  };

  // One of the things that a select returned.
  struct Got {
    EventLoop::Branch branch;
    SelectRow::Turn turn;
  };

  SelectRow::Touch touch_of(Position position, Handle handle, Request& request) {
    if (!request.number) request.number = found_.requests++;
    const EventRef started = request.is_message() ? request.made : request.started;
    return {position, request.made, {handle, started, request.part}, *request.number, request.is_persistent()};
  }

  void follow(EventRef event, const Call& call, bool in_row) {
    const auto touch = [&](HandleRange range, Handle handle) {
      Request* request = in_row && range == HandleRange::requests ? objects_.request(handle) : nullptr;
      if (request != nullptr) found_.touches.extend(row_.touches, touch_of(event.position, handle, *request));
    };
    for_each_handle_passed(trace_, call, touch);
    objects_.follow(trace_, event, call, [&](ObjectChange change, Request& request) {
      if (change != ObjectChange::made) return;
      request.peer = call.receive.peer != Rank::none ? call.receive.peer : call.send.peer;
      request.site = site_key(call);
    });
    touch(HandleRange::requests, call.request);
    if (semantics(call.function).action == Action::matched_probe) touch(HandleRange::requests, call.made);
  }

  // Empty unless the call is a select whose handler goes with what it got.
  std::vector<Got> turns_of(EventRef event, const Call& call) {
    const Semantics& meaning = semantics(call.function);
    const bool receives = meaning.action == Action::receive && meaning.form == Form::blocking;
    if (call.outcome != Outcome::returned ||
        !(receives || looks_for_message(meaning) || meaning.action == Action::complete))
      return {};
    const std::uint64_t site = site_key(call);
    const bool with_others = sites_.is_polled_with_others(site);
    if (!with_others && meaning.quantifier == Quantifier::all && call.receive.peer != Rank::any) return {};
    const Select select = program_.select(event);
    if (meaning.action != Action::complete) {
      if (raw(call.status.source) < 0 || !(with_others || (select.handler && select.handler->follows_source)))
        return {};
      const Tag kind = call.receive.tag == Tag::any ? call.status.tag : Tag::none;
      return {Got{{.select = event.position, .wanted = 0, .taken = call.status}, {.kind = hash_of(site, kind)}}};
    }
    const List& items = trace_.lists[call.items];
    if (call.items != all_known_ && std::ranges::count(items, raw(Handle::unknown)) > 0) return {};
    all_known_ = call.items;
    if (meaning.quantifier == Quantifier::all)
      return select.later_wait ? std::vector<Got>() : std::vector{turn_for(event, site, items)};
    std::vector<Got> turns;
    const bool is_waitall = select.completes_all && (row_.turns.empty() || group_ != site);
    if (!with_others && (is_waitall || !sites_.repeated().contains(site))) return turns;
    for (const Completion& done : trace_.completions(call)) {
      if (done.position >= items.size()) return {};
      turns.push_back(turn_for(event, site, {items[done.position]}));
      turns.back().branch.index = done.position;
      turns.back().turn.has_older_rival =
          !predates_latest_select(items[done.position]) &&
          std::ranges::any_of(items, [&](std::int64_t item) { return predates_latest_select(item); });
    }
    return turns;
  }

  bool predates_latest_select(std::int64_t handle) {
    const Request* request = row_.turns.empty() ? nullptr : objects_.request(as<Handle>(handle));
    return request != nullptr && request->state != RequestState::inactive &&
           request->started.position < row_.branches.back().select;
  }

  Got turn_for(EventRef event, std::uint64_t site, const List& handles) {
    EventLoop::Branch branch{.select = event.position};
    SelectRow::Turn turn{.kind = site};
    for (const std::int64_t handle : handles) {
      Request* request = objects_.request(as<Handle>(handle));
      if (request == nullptr || request->state == RequestState::inactive) continue;
      found_.awaited.extend(turn.awaited, touch_of(event.position, as<Handle>(handle), *request));
      tables_.requests.extend(branch.awaited, turn.awaited.back().request);
      turn.awaits_collective |= request->meaning().pattern != Pattern::none;
      if (handles.size() > 1) continue;
      turn.kind = hash_of(site, request->site);
      const std::optional<Status> status = program_.outcome(request->started, request->part).status;
      branch.taken.source = status ? status->source : request->peer;
    }
    return {branch, turn};
  }

  void add(EventRef event, const Call& call, const std::vector<Got>& turns) {
    const std::uint64_t site = site_key(call);
    const bool for_message = turns.front().branch.wanted.has_value();
    const auto asked = asked_.find(site);
    // A line that asks for one thing at a time has begun another round.
    const bool asks_anew =
        asked != asked_.end() && asked->second != envelope_asked_by(call) && !sites_.polls_several(site);
    if (sites_.group_of(site) != group_ || asks_anew || (!row_.turns.empty() && row_.turns.back().awaits_collective))
      close(event.position);
    group_ = sites_.group_of(site);
    if (for_message) asked_[site] = envelope_asked_by(call);
    probes_ |= for_message;
    limit_open_turns(event.position);
    for (const auto& [branch, turn] : turns) {
      tables_.branches.extend(row_.branches, branch);
      found_.turns.extend(row_.turns, turn);
    }
  }

  void limit_open_turns(Position limit) {
    for (std::size_t turn = row_.turns.size(); turn-- > 0 && row_.turns[turn].limit == 0;)
      row_.turns[turn].limit = limit;
  }

  // A loop that waits only for requests is over where none of those that it is yet to wait for has been started.
  void close(Position limit) {
    if (row_.turns.empty()) return;
    limit_open_turns(limit);
    SpillVector<std::size_t> cuts;
    cuts.push_back(row_.turns.size());
    Position earliest = limit;
    for (std::size_t turn = row_.turns.size() - 1; turn > 0 && !probes_; --turn) {
      for (const NamedRequest& request : row_.branches[turn].awaited)
        earliest = std::min(earliest, request.started.position);
      if (earliest > row_.branches[turn - 1].select && !row_.turns[turn].has_older_rival) cuts.push_back(turn);
    }
    for (std::size_t first = 0; !cuts.empty(); cuts.pop_back()) keep(std::exchange(first, cuts.back()), cuts.back());
    row_ = {row_.thread};
    asked_.clear();
    probes_ = false;
  }

  void keep(std::size_t first, std::size_t end) {
    if (end - first < 2) return;
    found_.rows.push_back({row_.thread, row_.branches.part(first, end), row_.turns.part(first, end),
                           row_.touches_in(row_.branches[first].select, row_.turns[end - 1].limit)});
  }

  const Program& program_;
  const Trace& trace_;
  const SelectSites& sites_;
  SelectRows& found_;
  EventLoopTables& tables_;
  LiveObjects<Request> objects_;
  SelectRow row_;
  ListId all_known_ = ListId::none;  // the last list without an unknown request
  std::uint64_t group_ = 0;
  std::map<std::uint64_t, std::tuple<Handle, Rank, Tag>> asked_;  // by call site, in this row
  bool probes_ = false;
};

}  // namespace

SelectSites::SelectSites(const Program& program) {
  for (const Thread& thread : program.trace().threads) {
    read_polls(thread.events);
    read_repeats(program.trace(), thread.events);
  }
  for (const auto& [one, other] : spans_) {
    if (!spans_.contains({other, one}) || walked_past_.contains(one) || walked_past_.contains(other)) continue;
    groups_.try_emplace(one, one);
    groups_.try_emplace(other, other);
    groups_[group_of(one)] = group_of(other);
  }
  // A routine that serves requests is polled from wherever the program has time.
  std::map<std::tuple<std::string, std::uint64_t, Handle, Rank, Tag>, std::set<std::uint64_t>> callers;
  for (const auto& [site, probe] : probes_) {
    const Stack& stack = program.trace().sites[probe.site];
    if (stack.empty()) continue;
    const Frame& frame = stack.front();
    callers[{frame.file, frame.line > 0 ? frame.line : frame.offset, probe.comm, probe.receive.peer, probe.receive.tag}]
        .insert(site);
  }
  for (const auto& [line, alike] : callers) {
    const auto member = std::ranges::find_if(alike, [&](std::uint64_t site) { return groups_.contains(site); });
    for (const std::uint64_t site : member == alike.end() ? std::set<std::uint64_t>() : alike) {
      groups_.try_emplace(site, site);
      groups_[group_of(site)] = group_of(*member);
    }
  }
}

std::uint64_t SelectSites::group_of(std::uint64_t site) const {
  for (auto link = groups_.find(site); link != groups_.end() && link->second != site; link = groups_.find(site))
    site = link->second;
  return site;
}

void SelectSites::read_polls(const Sequence& events) {
  std::map<std::pair<std::uint64_t, std::uint64_t>, Position> failures;  // by call site and what it asked
  std::map<std::uint64_t, Position> attempts;                            // the latest, by call site
  std::set<std::uint64_t> spinning;  // those that failed again and again, since the last call that did not fail
  std::set<std::uint64_t> failing;   // and those that failed at all
  const auto is_probe = [&](std::uint64_t site) { return probes_.contains(site); };
  for (Position position = 0; position < events.size(); ++position) {
    const Call& call = events.call(position);
    const Semantics& meaning = semantics(call.function);
    // Tests that only tidy up finished requests on the way are no loop.
    if (meaning.form != Form::poll && meaning.action != Action::local && std::ranges::none_of(failing, is_probe))
      walked_past_.insert(failing.begin(), failing.end());
    if (call.outcome != Outcome::empty) {
      spinning.clear();
      failing.clear();
    }
    if (is_blocking_collective(meaning)) failures.clear();
    if (meaning.form != Form::poll) continue;
    const std::uint64_t site = site_key(call);
    if (looks_for_message(meaning)) probes_.try_emplace(site, call);
    const ListId requests = meaning.quantifier == Quantifier::all ? call.items : ListId::none;
    const std::pair asked(site, hash_of(requests, call.comm, call.receive.peer, call.receive.tag));
    if (const auto failure = failures.extract(asked)) {
      for (const auto& [other, latest] : attempts) {
        if (latest > failure.mapped()) spans_.emplace(site, other);
      }
    }
    attempts[site] = position;
    if (call.outcome != Outcome::empty) continue;
    failures[asked] = position;
    failing.insert(site);
    if (events.timing(position).repeats == 1) continue;
    for (const std::uint64_t other : spinning) spans_.insert({{site, other}, {other, site}});
    spinning.insert(site);
  }
}

void SelectSites::read_repeats(const Trace& trace, const Sequence& events) {
  std::map<std::uint64_t, std::set<std::int64_t>> left;  // by call site: what its latest call did not return
  for (Position position = 0; position < events.size(); ++position) {
    const Call& call = events.call(position);
    const Semantics& meaning = semantics(call.function);
    if (raw(call.request) >= 0) {
      for (auto& [site, requests] : left) requests.erase(raw(call.request));
    }
    if (meaning.quantifier == Quantifier::all || call.outcome != Outcome::returned ||
        repeated_.contains(site_key(call)))
      continue;
    const List& items = trace.lists[call.items];
    std::set<std::int64_t>& rest = left[site_key(call)];
    if (std::ranges::any_of(items, [&](std::int64_t item) { return item >= 0 && rest.contains(item); }))
      repeated_.insert(site_key(call));
    rest = {items.begin(), items.end()};
    for_each_completed(trace, call, [&](Handle request) { rest.erase(raw(request)); });
  }
}

SelectRows::SelectRows(const Program& program, const SelectSites& sites, EventLoopTables& tables) {
  const Trace& trace = program.trace();
  for (std::size_t thread = 0; thread < trace.threads.size(); ++thread) {
    if (trace[trace.threads[thread].process].threads.size() == 1)
      RowFinder(program, sites, as<ThreadId>(thread), *this, tables).find();
  }
}

}  // namespace mpirewind
