#include "sim/program/open_orders.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <set>

#include "sim/program/objects.hpp"
#include "traces/first_calls.hpp"
#include "traces/merged_events.hpp"
#include "traces/thread_level.hpp"

namespace mpirewind {
namespace {

bool order_of_locks_matters(const Trace& trace) {
  bool exclusive = false;
  bool blocks = false;
  for (std::size_t process = 0; process < trace.processes.size() && !(exclusive && blocks); ++process) {
    std::int64_t held = 0;
    for_each_call_of(trace, as<ProcessId>(process), [&](EventRef /*event*/, const Call& call) {
      const Semantics& meaning = semantics(call.function);
      blocks |= held > 0 && may_wait_for_others(meaning);
      exclusive |= meaning.action == Action::window_lock && locks_exclusively(call);
      if (meaning.action == Action::window_lock) ++held;
      if (meaning.action == Action::window_unlock && held > 0) --held;
    });
  }
  return exclusive && blocks;
}

// MPI_Startall has the effect of MPI_Start on each request "in some arbitrary order" (MPI 4.1, section 3.9).
class RivalFinder {
 public:
  RivalFinder(const Trace& trace, bool any_tag) : trace_(trace), any_tag_(any_tag) {}

  // The call is a copy, since reading ahead may move the original.
  void read(EventRef event, const Call call, OpenOrders& orders) {
    const Semantics& meaning = semantics(call.function);
    objects_.follow(trace_, event, call);
    if (meaning.form == Form::persistent) known_.clear();
    if (meaning.action != Action::start || trace_.lists[call.items].size() < 2) return;
    const bool together = complete_together(event, call.items);
    const auto [entry, is_new] = known_.try_emplace({call.items, together});
    if (is_new) entry->second = rivals_among(trace_.lists[call.items], together);
    if (!entry->second.empty()) orders.starts.emplace(event, entry->second);
  }

 private:
  // Whether the first call that waits for any of them waits for all.
  bool complete_together(EventRef start, ListId items) const {
    const Sequence& events = trace_[start.thread].events;
    const List& started = trace_.lists[items];
    for (Position position = start.position + 1; position < events.size(); ++position) {
      const Call& call = events.call(position);
      const Semantics& meaning = semantics(call.function);
      if (!asks_for_completion(meaning.action)) continue;
      if (call.items == items) return meaning.quantifier == Quantifier::all;
      const std::set<std::int64_t> named(trace_.lists[call.items].begin(), trace_.lists[call.items].end());
      const auto count = std::ranges::count_if(started, [&](std::int64_t request) { return named.contains(request); });
      if (count > 0) return count == std::ssize(started) && meaning.quantifier == Quantifier::all;
    }
    return true;
  }

  bool compete(const Call& one, const Call& other) const {
    const Action action = semantics(one.function).action;
    if (one.comm != other.comm || action != semantics(other.function).action) return false;
    if (action == Action::send) {
      return one.send.peer == other.send.peer && one.send.peer != Rank::null &&
             (one.send.tag == other.send.tag || any_tag_);
    }
    const auto overlap = [](auto left, auto right, auto any) { return left == right || left == any || right == any; };
    return action == Action::receive && one.receive.peer != Rank::null && other.receive.peer != Rank::null &&
           overlap(one.receive.peer, other.receive.peer, Rank::any) &&
           overlap(one.receive.tag, other.receive.tag, Tag::any);
  }

  std::vector<Rivals> rivals_among(const List& requests, bool together) {
    std::vector<std::optional<Call>> calls;
    for (const std::int64_t item : requests) {
      const LiveObject* request = objects_.request(as<Handle>(item));
      const bool is_known = request != nullptr && request->is_persistent();
      calls.push_back(is_known ? std::optional(trace_.call(request->made)) : std::nullopt);
    }
    const auto are_rivals = [&](std::size_t one, std::size_t other) {
      if (!calls[one] || !calls[other] || !compete(*calls[one], *calls[other])) return false;
      return !together || calls[one]->function != calls[other]->function || calls[one]->send != calls[other]->send ||
             calls[one]->receive != calls[other]->receive;
    };
    std::vector<Rivals> groups;
    std::vector<bool> placed(calls.size());
    for (std::uint32_t first = 0; first < calls.size(); ++first) {
      if (placed[first]) continue;
      placed[first] = true;
      Rivals group{first};
      for (std::size_t next = 0; next < group.size(); ++next) {
        for (std::uint32_t other = first + 1; other < calls.size(); ++other) {
          if (placed[other] || !are_rivals(group[next], other)) continue;
          placed[other] = true;
          group.push_back(other);
        }
      }
      std::ranges::sort(group);
      if (group.size() > 1) groups.push_back(std::move(group));
    }
    return groups;
  }

  const Trace& trace_;
  bool any_tag_;
  LiveObjects<> objects_;
  std::map<std::pair<ListId, bool>, std::vector<Rivals>> known_;
};

struct ThreadEnvelope {
  Handle comm = Handle::none;
  bool receives = false;
  Rank peer = Rank::none;
  Tag tag = Tag::none;

  friend auto operator<=>(const ThreadEnvelope&, const ThreadEnvelope&) = default;
};

// Calls of different threads are logically concurrent, so the rules on their order do not apply (MPI 4.1, section 3.5).
class TurnFinder {
 public:
  TurnFinder(const Trace& trace, ProcessId process, bool any_tag) : any_tag_(any_tag) {
    for_each_call_of(trace, process, [&](EventRef event, const Call& call) {
      for_each_envelope(call, [&](ThreadEnvelope envelope) {
        note(exact_, envelope, event.thread);
        for_each_widening(envelope, [&](const ThreadEnvelope& wider) { note(within_, wider, event.thread); });
      });
    });
  }

  std::optional<std::pair<Handle, bool>> queue_of(ThreadId thread, const Call& call) const {
    std::optional<std::pair<Handle, bool>> queue;
    const auto has_other = [&](const Users& users, const ThreadEnvelope& envelope) {
      const auto found = users.find(envelope);
      return found != users.end() && found->second != thread;
    };
    for_each_envelope(call, [&](ThreadEnvelope envelope) {
      bool competes = has_other(within_, envelope);
      for_each_widening(envelope, [&](const ThreadEnvelope& wider) { competes |= has_other(exact_, wider); });
      // Any source with one tag meets one source with any tag.
      if (envelope.peer == Rank::any) competes |= has_other(within_, {envelope.comm, true, Rank::none, Tag::any});
      if (envelope.tag == Tag::any && envelope.receives)
        competes |= has_other(within_, {envelope.comm, true, Rank::any, Tag::none});
      if (competes) queue = {envelope.comm, envelope.receives};
    });
    return queue;
  }

 private:
  using Users = std::map<ThreadEnvelope, ThreadId>;  // none if there are several

  static void note(Users& users, const ThreadEnvelope& envelope, ThreadId thread) {
    ThreadId& user = users.try_emplace(envelope, thread).first->second;
    if (user != thread) user = ThreadId::none;
  }

  void for_each_envelope(const Call& call, const std::function<void(ThreadEnvelope)>& visit) const {
    const Semantics& meaning = semantics(call.function);
    const bool matches = meaning.action >= Action::send && meaning.action <= Action::matched_probe;
    if (!matches || meaning.form == Form::persistent || call.outcome == Outcome::empty) return;
    if (raw(call.send.peer) >= 0) visit({call.comm, false, call.send.peer, any_tag_ ? Tag::any : call.send.tag});
    if (raw(call.receive.peer) >= 0 || call.receive.peer == Rank::any)
      visit({call.comm, true, call.receive.peer, call.receive.tag});
  }

  // Itself and each envelope that accepts all that it does, and a mark for each of its own wildcards.
  static void for_each_widening(const ThreadEnvelope& envelope, const std::function<void(ThreadEnvelope)>& visit) {
    for (const Rank peer : {envelope.peer, Rank::any}) {
      for (const Tag tag : {envelope.tag, Tag::any}) visit({envelope.comm, envelope.receives, peer, tag});
    }
    if (envelope.tag == Tag::any) visit({envelope.comm, envelope.receives, Rank::none, Tag::any});
    if (envelope.peer == Rank::any) visit({envelope.comm, envelope.receives, Rank::any, Tag::none});
  }

  bool any_tag_;
  Users exact_;
  Users within_;
};

bool has_any_tag(const Trace& trace) {
  const auto takes_any_tag = [](ThreadId /*thread*/, const Call& call) { return call.receive.tag == Tag::any; };
  return trace.census.wildcards && !first_calls_where(trace, takes_any_tag).empty();
}

std::optional<EventRef> first_unused_lock(const Trace& trace) {
  for (std::size_t number = 0; number < trace.threads.size(); ++number) {
    const Sequence& events = trace.threads[number].events;
    std::map<std::pair<Handle, Rank>, Position> unused;
    for (Position position = 0; position < events.size(); ++position) {
      const Call& call = events.call(position);
      const Semantics& meaning = semantics(call.function);
      std::erase_if(unused, [&](const auto& lock) {
        return lock.first.first == call.comm && needs_lock(meaning, call.send.peer, lock.first.second);
      });
      const bool is_noticed = may_wait_for_others(meaning) || meaning.form == Form::immediate ||
                              meaning.action == Action::start || meaning.action == Action::cancel;
      if (!unused.empty() && is_noticed) return EventRef{as<ThreadId>(number), unused.begin()->second};
      if (meaning.action == Action::window_lock && raw(call.send.peer) >= 0)
        unused[{call.comm, call.send.peer}] = position;
    }
  }
  return std::nullopt;
}

}  // namespace

bool may_wait_for_others(const Semantics& meaning) {
  using enum Action;
  constexpr std::array never{local, window_access, window_unlock, acquire, release, cancel, start, attach_buffer};
  return (meaning.form == Form::blocking || meaning.form == Form::poll) &&
         std::ranges::count(never, meaning.action) == 0;
}

std::map<EventRef, ThreadTurn> find_thread_turns(const Trace& trace) {
  std::map<EventRef, ThreadTurn> turns;
  if (trace.threads.size() == trace.processes.size()) return turns;
  const bool any_tag = has_any_tag(trace);
  std::uint32_t queue_count = 0;
  for (std::size_t number = 0; number < trace.processes.size(); ++number) {
    const std::vector<ThreadId>& threads = trace.processes[number].threads;
    if (threads.size() == 1 || granted_level(trace, {threads.front(), 0}) != ThreadLevel::multiple) continue;
    const TurnFinder finder(trace, as<ProcessId>(number), any_tag);
    std::map<std::pair<Handle, bool>, ThreadTurn> next;
    for_each_call_of(trace, as<ProcessId>(number), [&](EventRef event, const Call& call) {
      const auto queue = finder.queue_of(event.thread, call);
      if (!queue) return;
      const auto [entry, is_new] = next.try_emplace(*queue, ThreadTurn{queue_count});
      queue_count += is_new ? 1 : 0;
      turns.emplace(event, entry->second);
      ++entry->second.recorded;
    });
  }
  return turns;
}

OpenOrders find_open_orders(const Trace& trace) {
  OpenOrders orders{.locks = trace.census.functions[index(Function::Win_lock)] && order_of_locks_matters(trace)};
  if (orders.locks) orders.unused_lock = first_unused_lock(trace);
  if (!trace.census.functions[index(Function::Startall)]) return orders;
  const bool any_tag = has_any_tag(trace);
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    RivalFinder finder(trace, any_tag);
    for_each_call_of(trace, as<ProcessId>(process),
                     [&](EventRef event, const Call& call) { finder.read(event, call, orders); });
  }
  return orders;
}

}  // namespace mpirewind
