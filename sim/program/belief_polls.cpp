// Learns what the program does when a poll fails, for the polls that succeeded without showing it.
#include <algorithm>
#include <unordered_map>

#include "sim/program/belief.hpp"

namespace mpirewind {
namespace {

// A wait for a request that a poll had already found complete is where the program would otherwise have finished it.
class FallbackFinder {
 public:
  explicit FallbackFinder(ThreadBeliefs& beliefs) : beliefs_(beliefs) {}

  void read(const Trace& trace, Position position, const Call& call) {
    const Semantics& meaning = semantics(call.function);
    const bool polls = meaning.form == Form::poll;
    tested_.erase(call.request);
    if (call.request != Handle::none) made_at_[call.request] = position;
    if (meaning.action != Action::complete && meaning.action != Action::inspect && meaning.action != Action::start)
      return;
    for (const std::int64_t item : trace.lists[call.items]) {
      const auto request = as<Handle>(item);
      if (meaning.action == Action::start) {
        tested_.erase(request);
      } else if (polls && request != Handle::null) {
        tested_[request] = {position, site_key(call)};
      } else if (!polls && tested_.contains(request)) {
        note(tested_[request], position, meaning);
        tested_.erase(request);
      } else if (!polls && request == Handle::null && !nulled_.empty() &&
                 was_in_use(trace.lists[call.items], nulled_.back().position)) {
        note(nulled_.back(), position, meaning);
        nulled_.pop_back();
      }
    }
    if (!polls || meaning.action != Action::complete) return;
    const List& items = trace.lists[call.items];
    const auto completed =
        meaning.quantifier == Quantifier::all
            ? static_cast<std::size_t>(std::ranges::count_if(items, [](auto one) { return one >= 0; }))
            : trace.completions(call).size();
    nulled_.insert(nulled_.end(), completed, {position, site_key(call)});
  }

 private:
  struct Poll {
    Position position = 0;
    std::uint64_t site = 0;
  };

  // An array whose requests were all made after the poll is another one, with null entries of its own.
  bool was_in_use(const List& requests, Position poll) const {
    bool has_later = false;
    for (const std::int64_t request : requests) {
      const auto made = made_at_.find(as<Handle>(request));
      if (made != made_at_.end() && made->second < poll) return true;
      has_later |= made != made_at_.end();
    }
    return !has_later;
  }

  void note(const Poll& poll, Position wait, const Semantics& meaning) {
    if (beliefs_.loops.contains(poll.position)) return;
    beliefs_.polls[poll.site].passed = true;
    if (meaning.quantifier == Quantifier::all) beliefs_.fallbacks[poll.position] = wait;
  }

  ThreadBeliefs& beliefs_;
  std::unordered_map<Handle, Position> made_at_;
  std::unordered_map<Handle, Poll> tested_;  // those that keep their handle: persistent ones, and those only inspected
  std::vector<Poll> nulled_;                 // one for each request whose handle became null
};

// Follows a thread from a failed poll to its next success at that site. If it asked the same each time, and the success
// leads to a call that the failures did not, the calls in between are the body of a loop that waits for the poll.
class RetryFinder {
 public:
  explicit RetryFinder(ThreadBeliefs& beliefs) : beliefs_(beliefs) {}

  void read(const Call& call) {
    const std::uint64_t site = site_key(call);
    const bool polls = semantics(call.function).form == Form::poll;
    if (ended_) beliefs_.polls[ended_->first].passed |= ended_->second.body.contains(site);
    ended_.reset();
    for (auto& [polled, retry] : open_) {
      if (polled != site) note_in_body(retry, call);
    }
    if (!polls) return;
    const auto retry = open_.find(site);
    if (retry == open_.end()) {
      if (call.outcome == Outcome::empty) open_.emplace(site, Retry{call});
      return;
    }
    const Call& first = retry->second.failed;
    PollHabit& habit = beliefs_.polls[site];
    habit.passed |= retry->second.left_polls && (call.items != first.items || call.receive != first.receive);
    if (call.outcome == Outcome::empty) return;
    if (retry->second.left_polls) {
      for (const auto& [receive, tag] : retry->second.received) habit.served.insert(tag);
      ended_ = *retry;
    }
    open_.erase(retry);
  }

  void finish() {
    for (const auto& [site, retry] : open_) beliefs_.polls[site].passed |= retry.left_polls;
  }

 private:
  struct Retry {
    Call failed;
    bool left_polls = false;  // it made a call that is no poll
    std::set<std::uint64_t> body;
    std::map<std::uint64_t, Tag> received;  // by call site
  };

  static void note_in_body(Retry& retry, const Call& call) {
    const Semantics& meaning = semantics(call.function);
    retry.left_polls |= meaning.form != Form::poll;
    retry.body.insert(site_key(call));
    const bool may_take_any = meaning.action == Action::start || meaning.action == Action::unmodelled;
    if (call.receive.tag == Tag::none && !may_take_any) return;
    Tag& tag = retry.received.try_emplace(site_key(call), call.receive.tag).first->second;
    if (may_take_any || tag != call.receive.tag) tag = Tag::any;
  }

  ThreadBeliefs& beliefs_;
  std::map<std::uint64_t, Retry> open_;                   // by the poll's call site
  std::optional<std::pair<std::uint64_t, Retry>> ended_;  // by the call before this one
};

}  // namespace

void infer_poll_habits(const Trace& trace, const Sequence& events, ThreadBeliefs& beliefs) {
  FallbackFinder fallbacks(beliefs);
  RetryFinder retries(beliefs);
  std::set<std::uint64_t> loop;
  for (Position position = 0; position < events.size(); ++position) {
    const Call& call = events.call(position);
    retries.read(call);
    if (semantics(call.function).form == Form::poll) loop.insert(site_key(call));
    if (call.outcome == Outcome::empty) continue;
    for (const std::uint64_t site : loop) beliefs.polls[site].add({.loop_size = loop.size()});
    loop.clear();
    fallbacks.read(trace, position, call);
  }
  retries.finish();
}

}  // namespace mpirewind
