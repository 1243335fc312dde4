// What the end of each request shows: what it matched, whether its cancel succeeded, which call handed its status to
// the program, and where the program would have waited for it if a poll had failed.
#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "sim/program/objects.hpp"
#include "sim/program/selects/inference.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

class RequestReader {
 public:
  RequestReader(const Trace& trace, Statements& statements, Selects& found)
      : trace_(trace), statements_(statements), found_(found) {}

  void read(EventRef event, const Call& call) {
    if (call.outcome == Outcome::empty) return;
    const Semantics& meaning = semantics(call.function);
    if (polled_items_ != ListId::none && (meaning.form != Form::poll || call.items != polled_items_)) mark_polled();
    if (asks_for_completion(meaning.action)) {
      if (call.outcome != Outcome::unfinished) read_completions(event, call);
      if (meaning.form == Form::poll) {
        note_poll({event, site_key(call)}, call);
      } else {
        find_earlier_polls(event, call, find_earlier_pick(event, call));
      }
    } else if (meaning.action == Action::cancel) {
      read_cancel(event, call);
    } else if (call.function == Function::Test_cancelled && !untested_.empty()) {
      found_.all_requests[untested_.back()].outcome.cancel_tested = true;
      untested_.pop_back();
    }
    objects_.follow(trace_, event, call, [&](ObjectChange change, Request& request) {
      if (change == ObjectChange::started) {
        request.polled.reset();
        request.outcome.reset();
      }
      if (change != ObjectChange::made) return;
      const bool receives = meaning.action == Action::receive || meaning.action == Action::send_receive;
      const Side& side = receives ? call.receive : call.send;
      request.peer = side.peer;
      request.tag = side.tag;
    });
  }

 private:
  struct Poll {
    EventRef event;
    std::uint64_t site = 0;
  };

  // A Waitany or Waitsome.
  struct Pick {
    EventRef event;
    ListId items = ListId::none;
    std::vector<Completion> returned;
  };

  struct Request : LiveObject {
    Rank peer = Rank::none;
    Tag tag = Tag::none;
    std::optional<Poll> polled;          // the last that succeeded since it was started
    std::optional<std::size_t> outcome;  // its place in the table, if anything is known since then
  };

  Select& select_at(EventRef event) { return found_.threads[index(event.thread)].at(event.position); }

  RequestOutcome* outcome_of(Request* request, bool add) {
    if (request == nullptr || request->started.thread == ThreadId::none) return nullptr;
    if (add && !request->outcome) {
      request->outcome = found_.all_requests.size();
      found_.all_requests.push_back({request->started, request->part});
    }
    return request->outcome ? &found_.all_requests[*request->outcome].outcome : nullptr;
  }

  // It succeeds until a status says otherwise: a cancelled request that is freed never shows one.
  void read_cancel(EventRef event, const Call& call) {
    RequestOutcome* outcome = outcome_of(objects_.request(call.handle), true);
    if (outcome == nullptr) return;
    outcome->cancelled = outcome->unsure = true;
    outcome->cancel = event;
    cancels_ = true;
  }

  // A completion lists every request that was cancelled, so one that it completes without saying so was not.
  void settle_cancel(Handle request, const Call& completion) {
    RequestOutcome* outcome = outcome_of(objects_.request(request), false);
    if (outcome == nullptr || !outcome->unsure) return;
    outcome->cancelled = outcome->unsure = false;
    outcome->status_seen = !completion.status_ignored;
    // A trace that was typed, and so names no library, need not spell out MPI_Test_cancelled.
    outcome->cancel_tested = outcome->status_seen && trace_.library.empty();
    if (outcome->status_seen) untested_.push_back(objects_.request(request)->outcome.value());
  }

  void read_completions(EventRef event, const Call& call) {
    if (cancels_) for_each_completed(trace_, call, [&](Handle request) { settle_cancel(request, call); });
    const List& items = trace_.lists[call.items];
    const bool takes_all = semantics(call.function).quantifier == Quantifier::all;
    const std::vector<Completion> completions = trace_.completions(call);
    for (auto [position, status, cancelled] : completions) {
      if (position >= items.size()) continue;
      Request* request = objects_.request(as<Handle>(items[position]));
      const bool matched = status.source != Rank::none && !cancelled;
      // The request's own tag may be bound to a counter.
      if (matched && request != nullptr && raw(request->tag) >= 0 && raw(status.source) >= 0) status.tag = request->tag;
      if (RequestOutcome* outcome = matched || cancelled ? outcome_of(request, true) : nullptr) {
        outcome->status = matched ? std::optional(status) : std::nullopt;
        outcome->cancelled = cancelled;
        outcome->unsure = false;
        outcome->status_seen = !call.status_ignored;
      }
      if (completions.size() > 1 || cancelled || (takes_all && (!matched || call.status_ignored))) continue;
      if (!matched) status = request == nullptr ? Status() : Status{request->peer, request->tag};
      select_at(event).handler = Handler{status, request == nullptr ? event : request->made};
    }
  }

  // Of a row of polls of one array, only the last has to.
  void mark_polled() {
    for (const std::int64_t item : trace_.lists[std::exchange(polled_items_, ListId::none)]) {
      if (Request* request = objects_.request(as<Handle>(item))) request->polled = last_poll_;
    }
  }

  void note_poll(const Poll& poll, const Call& call) {
    last_poll_ = poll;
    polled_items_ = call.items;
    if (semantics(call.function).action != Action::complete) return;
    for_each_completed(trace_, call, [&](Handle request) {
      if (raw(request) >= 0) nulled_[poll.event.thread].push_back(poll);
    });
  }

  // Whether a loop of the source with no fixed count began for this poll and ended when it succeeded.
  bool has_own_loop(EventRef poll) {
    if (trace_.sources.empty()) return false;
    const Sequence& events = trace_[poll.thread].events;
    const NestingPath& path = statements_.path_of(statements_.of(events.call(poll.position)));
    const auto loop = std::ranges::find(path.rbegin(), path.rend(), Nesting::Kind::loop, &Nesting::kind);
    if (loop == path.rend() || loop->count != 0) return false;
    Position first = poll.position;
    Position end = poll.position + 1;
    while (first > 0 && events.call(first - 1).outcome == Outcome::empty) --first;
    while (end < events.size() && events.call(end).outcome == Outcome::empty) ++end;
    return statements_.lie_outside(events, first, end, {path.begin(), loop.base()});
  }

  // A wait for a request that a poll had already found complete is where the program would otherwise have finished it.
  void find_earlier_polls(EventRef wait, const Call& call, std::size_t explained_nulls) {
    if (!last_poll_) return;
    const List& items = trace_.lists[call.items];
    for (const std::int64_t item : items) {
      std::optional<Poll> poll;
      if (Request* request = objects_.request(as<Handle>(item))) {
        poll = std::exchange(request->polled, std::nullopt);
      } else if (explained_nulls > 0) {
        --explained_nulls;
      } else if (SpillVector<Poll>& nulled = nulled_[wait.thread];
                 as<Handle>(item) == Handle::null && !nulled.empty() && was_in_use(items, nulled.back().event)) {
        poll = nulled.back();
        nulled.pop_back();
      }
      if (!poll || poll->event.thread != wait.thread || select_at(poll->event).first_poll) continue;
      PollSite& site = found_.polls[poll->site];
      if (!site.moves_on && (site.retried || has_own_loop(poll->event))) continue;
      site.moves_on = true;
      if (semantics(call.function).quantifier == Quantifier::all) select_at(poll->event).later_wait = wait.position;
    }
  }

  // A Waitall on the array of the latest Waitany or Waitsome finishes whatever that call leaves. Returns how many of
  // its null entries are that call's doing.
  std::size_t find_earlier_pick(EventRef event, const Call& call) {
    const List& items = trace_.lists[call.items];
    if (semantics(call.function).quantifier != Quantifier::all) {
      if (call.outcome != Outcome::returned) return 0;
      picks_[event.thread] = {event, call.items, trace_.completions(call)};
      return 0;
    }
    const auto pick = picks_.find(event.thread);
    if (pick == picks_.end() || (items.size() == 1 && !leaves(pick->second, items))) return 0;
    const Pick earlier = picks_.extract(pick).mapped();
    if (!leaves(earlier, items)) return 0;
    select_at(earlier.event).later_wait = event.position;
    return earlier.returned.size();
  }

  // A long array still has the numbers of the requests that earlier calls on it have completed.
  bool leaves(const Pick& pick, const List& rest) {
    if (trace_.lists[pick.items].size() != rest.size()) return false;
    List given = trace_.lists[pick.items];
    for (const Completion& done : pick.returned) given.at(done.position) = raw(Handle::null);
    return std::ranges::equal(given, rest, [&](std::int64_t before, std::int64_t after) {
      return before == after || (as<Handle>(after) == Handle::null && objects_.request(as<Handle>(before)) == nullptr);
    });
  }

  // An array whose requests were all made after the poll is another one, with null entries of its own.
  bool was_in_use(const List& requests, EventRef poll) {
    bool has_later = false;
    for (const std::int64_t item : requests) {
      const Request* request = objects_.request(as<Handle>(item));
      if (request == nullptr || request->made.thread != poll.thread) continue;
      if (request->made < poll) return true;
      has_later = true;
    }
    return !has_later;
  }

  const Trace& trace_;
  Statements& statements_;
  Selects& found_;
  LiveObjects<Request> objects_;
  bool cancels_ = false;
  std::optional<Poll> last_poll_;
  ListId polled_items_ = ListId::none;            // of that one, until its requests know of it
  SpillVector<std::size_t> untested_;             // of cancels whose status the program has, newest last
  std::map<ThreadId, Pick> picks_;                // the latest of each
  std::map<ThreadId, SpillVector<Poll>> nulled_;  // one for each request whose handle a poll made null
};

}  // namespace

void follow_requests(const Trace& trace, ProcessId process, Statements& statements, Selects& found) {
  RequestReader reader(trace, statements, found);
  for_each_call_of(trace, process, [&](EventRef event, const Call& call) { reader.read(event, call); });
}

}  // namespace mpirewind
