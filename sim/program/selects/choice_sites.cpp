#include "sim/program/selects/choice_sites.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "sim/program/loops/statements.hpp"
#include "sim/program/objects.hpp"
#include "sim/program/selects/serial_threads.hpp"
#include "traces/census.hpp"
#include "traces/merged_events.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

// What a process has been told already. MPI lets a poll fail only if its success would be news (MPI 3.1, sections 3.7.3
// and 3.8.1), so no other may be forced to.
class PollNews {
 public:
  explicit PollNews(const Trace& trace) : trace_(trace) {}

  bool may_fail(ThreadId thread, const Call& poll) {
    if (poll.items == ListId::none) return !probed_.contains(thread) && poll.receive.peer != Rank::null;
    bool has_request = false;
    for (const std::int64_t item : trace_.lists[poll.items]) {
      const Request* request = objects_.request(as<Handle>(item));
      if (item >= 0 && (request == nullptr || !request->is_news || request->started.thread != thread)) return false;
      has_request |= item >= 0;
    }
    return has_request;
  }

  bool is_send(Handle handle) {
    const Request* request = objects_.request(handle);
    return request != nullptr && request->meaning().action == Action::send;
  }

  void read(EventRef event, const Call& call) {
    if (call.outcome != Outcome::returned) return;
    const Action action = semantics(call.function).action;
    if (action == Action::probe) probed_.insert(event.thread);
    if (action == Action::receive) probed_.erase(event.thread);
    if (asks_for_completion(action))
      objects_.for_each_used(trace_, call, [](Request& named) { named.is_news = false; });
    objects_.follow(trace_, event, call, [&](ObjectChange change, Request& request) {
      if (change == ObjectChange::started)
        request.is_news = call.send.peer != Rank::null && call.receive.peer != Rank::null;
    });
  }

 private:
  struct Request : LiveObject {
    bool is_news = false;
  };

  const Trace& trace_;
  LiveObjects<Request> objects_;
  std::set<ThreadId> probed_;  // those that have yet to receive what they found
};

class SiteSurvey {
 public:
  explicit SiteSurvey(const Program& program) : program_(program), statements_(program.trace()) {}

  void read(EventRef event, const Call& call, PollNews& news) {
    const Semantics& meaning = semantics(call.function);
    if (call.send.tag != Tag::none) sent_tags_.insert(call.send.tag);
    if (meaning.action == Action::cancel && news.is_send(call.handle)) cancels_.try_emplace(site_key(call), event);
    if (meaning.quantifier == Quantifier::some && call.outcome == Outcome::returned) read_batch(event, call);
    if (meaning.action == Action::window_lock) {
      locks_.try_emplace({event.thread, site_key(call)}, event);
      has_exclusive_lock_ |= locks_exclusively(call);
    }
    if (meaning.form != Form::poll) return;
    Poll& poll = polls_[site_key(call)];
    if (call.outcome == Outcome::empty && !poll.failure) poll.failure = event;
    if (call.outcome != Outcome::returned) return;
    poll.succeeded = true;
    const EventLoop* loop = program_.event_loop_at(event);
    if (raw(call.status.source) >= 0 && !program_.presumed_first_poll(event) &&
        (loop == nullptr || !loop->ends_on_collective) &&
        (!poll.latest_message || time_since_start(program_, event) > time_since_start(program_, *poll.latest_message)))
      poll.latest_message = event;
    if (poll.unknown_failure || !news.may_fail(event.thread, call)) return;
    const Select select = program_.select(event);
    if (select.first_poll && has_fixed_attempts(call)) poll.unknown_failure = event;
    if (select.first_poll && loop == nullptr && !poll.last_attempt) poll.last_attempt = event;
    if (select.first_poll) return;
    if (!poll.success) poll.success = event;
    if (!select.later_wait && loop == nullptr && !program_.presumed_first_poll(event)) poll.unknown_failure = event;
  }

  void add_to(ChoiceSites& sites) const {
    for (const auto& [site, poll] : polls_) {
      if (const auto success = poll.failure ? poll.unknown_failure : poll.success)
        sites.unfailed_polls.push_back(*success);
      if (poll.last_attempt && !poll.unknown_failure) sites.retried_polls.push_back(*poll.last_attempt);
      if (poll.latest_message) sites.impatient_probes.push_back(*poll.latest_message);
      if (poll.succeeded || !poll.failure || program_.event_loops().polled_together.contains(site)) continue;
      const Tag tag = program_.call(*poll.failure).receive.tag;
      if (raw(tag) < 0 || sent_tags_.contains(tag)) sites.unmet_polls.push_back(*poll.failure);
    }
    for (const auto& [site, cancel] : cancels_) sites.cancelled_sends.push_back(cancel);
    for (const auto& [site, batches] : batches_) {
      if (batches.single && !batches.several) sites.single_batches.push_back(*batches.single);
    }
    if (!has_exclusive_lock_ || locks_.begin()->first.first == locks_.rbegin()->first.first) return;
    for (const auto& [site, lock] : locks_) {
      sites.first_locks.push_back(lock);
      sites.places.insert(place_key(program_.trace(), lock));
    }
  }

 private:
  struct Batches {
    std::optional<EventRef> single;  // the first that left a request
    bool several = false;
  };

  bool has_fixed_attempts(const Call& poll) {
    if (program_.trace().sources.empty()) return false;
    const NestingPath& path = statements_.path_of(statements_.of(poll));
    const auto loop = std::ranges::find(path.rbegin(), path.rend(), Nesting::Kind::loop, &Nesting::kind);
    return loop != path.rend() && loop->count != 0;
  }

  void read_batch(EventRef event, const Call& call) {
    Batches& batches = batches_[site_key(call)];
    if (batches.several) return;
    batches.several = program_.trace().completions(call).size() > 1;
    const auto active =
        std::ranges::count_if(program_.trace().lists[call.items], [](std::int64_t one) { return one >= 0; });
    if (!batches.single && active > 1) batches.single = event;
  }

  // The first of each.
  struct Poll {
    std::optional<EventRef> failure;
    std::optional<EventRef> success;          // that could have been a failure, and did not end a loop of failures
    std::optional<EventRef> unknown_failure;  // such a success, where the Program does not say what a failure leads to
    std::optional<EventRef> latest_message;   // that a probe found which is also given up on
    std::optional<EventRef> last_attempt;     // the success that ended a loop of failures
    bool succeeded = false;
  };

  const Program& program_;
  Statements statements_;
  std::map<std::uint64_t, Poll> polls_;
  std::map<std::uint64_t, EventRef> cancels_;
  std::map<std::uint64_t, Batches> batches_;
  std::map<std::pair<ThreadId, std::uint64_t>, EventRef> locks_;
  bool has_exclusive_lock_ = false;
  std::set<Tag> sent_tags_;
};

bool has_freedom(const Semantics& meaning) {
  return meaning.form == Form::poll || meaning.quantifier != Quantifier::all || meaning.action == Action::cancel ||
         meaning.action == Action::accept;
}

std::set<std::string> places_with_freedom(const Program& program) {
  const Trace& trace = program.trace();
  std::set<std::uint64_t> sites;
  std::set<std::string> places;
  const auto add = [&](const Call& call) {
    if (sites.insert(site_key(call)).second)
      places.insert(place_key(function_name(trace, call), trace.sites[call.site]));
  };
  if (trace.census.wildcards || calls_any(trace, has_freedom)) {
    for (const Thread& thread : trace.threads) {
      thread.events.visit_distinct([&](const Call& call, Position /*chunk*/) {
        if (call.receive.peer == Rank::any || has_freedom(semantics(call.function))) add(call);
      });
    }
  }
  for (const auto& [start, rivals] : program.orders().starts) add(program.call(start));
  for (const auto& [event, turn] : program.thread_turns()) add(program.call(event));
  return places;
}

}  // namespace

Duration time_since_start(const Program& program, EventRef event) {
  const ThreadId first = program.trace()[program.process_of(event.thread)].threads.front();
  return program.timing(event).start - (program.length(first) > 0 ? program.timing({first, 0}).end() : Duration{});
}

ChoiceSites find_choice_sites(const Program& program) {
  const Trace& trace = program.trace();
  ChoiceSites sites{places_with_freedom(program)};
  sites.serial_threads = find_serial_threads(trace);
  for (const auto& pairs : sites.serial_threads) sites.places.insert(place_key(trace, pairs.front().later));
  const auto needs_survey = [](const Semantics& one) {
    return one.form == Form::poll || one.quantifier == Quantifier::some || one.action == Action::cancel;
  };
  if (!calls_any(trace, needs_survey) && !trace.census.functions[index(Function::Win_lock)]) return sites;
  program.event_loops();  // which reads the trace, so not in the middle of that
  SiteSurvey survey(program);
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    PollNews news(trace);
    for_each_call_of(trace, as<ProcessId>(process), [&](EventRef event, const Call call) {
      survey.read(event, call, news);
      news.read(event, call);
    });
  }
  survey.add_to(sites);
  return sites;
}

}  // namespace mpirewind
