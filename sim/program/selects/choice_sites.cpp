#include "sim/program/selects/choice_sites.hpp"

#include <map>
#include <optional>
#include <set>

#include "sim/program/objects.hpp"
#include "traces/census.hpp"
#include "traces/merged_events.hpp"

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

struct SiteSurvey {
  struct Poll {
    std::optional<EventRef> first_success;  // that could have been a failure
    bool succeeded = false;
    bool failed = false;
    bool only_waits = true;  // each success ended a loop that polls nothing else
  };

  std::map<std::uint64_t, Poll> polls;
  // The polls of a thread that have failed since they last succeeded, each with the first success of any other since.
  std::map<ThreadId, std::map<std::uint64_t, std::map<std::uint64_t, EventRef>>> failing;
  std::map<std::pair<std::uint64_t, std::uint64_t>, PollRace> races;
  std::set<std::uint64_t> batches;
  std::set<std::uint64_t> cancels;
  std::map<std::uint64_t, EventRef> full_batches;

  void note_races(const Program& program, EventRef success, std::uint64_t site, bool may_fail) {
    auto& open = failing[success.thread];
    if (const auto own = open.extract(site)) {
      for (const auto& [other, winner] : own.mapped()) {
        if (!races.contains({other, site}))
          races[{other, site}] = {winner, program.timing(success).end() - program.timing(winner).start};
      }
    }
    if (!may_fail) return;
    for (auto& [other, winners] : open) winners.try_emplace(site, success);
  }

  void read(const Program& program, EventRef event, const Call& call, PollNews& news) {
    const Semantics& meaning = semantics(call.function);
    if (meaning.action == Action::cancel) cancels.insert(site_key(call));
    if (meaning.quantifier == Quantifier::some && !full_batches.contains(site_key(call)) &&
        program.trace().completions(call).size() > 1 && news.may_fail(event.thread, call))
      full_batches[site_key(call)] = event;
    if (meaning.quantifier == Quantifier::some && call.results != ListId::none && !program.select(event).completes_all)
      batches.insert(site_key(call));
    if (meaning.form != Form::poll) return;
    Poll& poll = polls[site_key(call)];
    poll.failed |= call.outcome == Outcome::empty;
    if (call.outcome == Outcome::empty) failing[event.thread].try_emplace(site_key(call));
    if (call.outcome != Outcome::returned) return;
    poll.succeeded = true;
    const bool may_fail = news.may_fail(event.thread, call);
    if ((!poll.first_success || event < *poll.first_success) && may_fail) poll.first_success = event;
    note_races(program, event, site_key(call), may_fail);
    const std::optional<Position> first = program.select(event).first_poll;
    poll.only_waits &= first && *first + 1 >= event.position;
  }
};

// A probe does not take its message out of the queue, as a matched probe does (MPI 4.1, section 3.8.2).
class ProbeRaceFinder {
 public:
  explicit ProbeRaceFinder(std::map<std::pair<std::uint64_t, std::uint64_t>, ProbeRace>& races) : races_(&races) {}

  // Takes the calls of one process.
  void read(EventRef event, const Call& call) {
    const Action action = semantics(call.function).action;
    if (call.outcome != Outcome::returned) return;
    if (const auto own = probes_.find(event.thread); action == Action::receive && own != probes_.end()) {
      if (own->second.receive.thread == ThreadId::none && own->second.probe.comm == call.comm)
        own->second.receive = event;
    }
    if (action != Action::probe) return;
    for (const auto& [thread, earlier] : probes_) {
      if (thread != event.thread && earlier.receive.thread != ThreadId::none && overlap(earlier.probe, call))
        races_->try_emplace({site_key(earlier.probe), site_key(call)}, ProbeRace{earlier.receive, event});
    }
    probes_[event.thread] = {call};
  }

 private:
  struct Probed {
    Call probe;
    EventRef receive;
  };

  static bool overlap(const Call& one, const Call& other) {
    const Side& ours = one.receive;
    const Side& theirs = other.receive;
    return one.comm == other.comm && (ours.peer == theirs.peer || ours.peer == Rank::any || theirs.peer == Rank::any) &&
           (ours.tag == theirs.tag || ours.tag == Tag::any || theirs.tag == Tag::any);
  }

  std::map<std::pair<std::uint64_t, std::uint64_t>, ProbeRace>* races_;
  std::map<ThreadId, Probed> probes_;  // the latest of each
};

}  // namespace

ChoiceSites find_choice_sites(const Program& program) {
  const Trace& trace = program.trace();
  if (!program.reacts() && trace.threads.size() == trace.processes.size()) return {};
  const bool polls = calls_any(trace, [](const Semantics& meaning) {
    return meaning.form == Form::poll || meaning.quantifier == Quantifier::some;
  });
  SiteSurvey survey;
  std::map<std::pair<std::uint64_t, std::uint64_t>, ProbeRace> probe_races;
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    PollNews news(trace);
    ProbeRaceFinder probes(probe_races);
    for_each_call_of(trace, as<ProcessId>(process), [&](EventRef event, const Call call) {
      survey.read(program, event, call, news);
      if (polls) news.read(event, call);
      probes.read(event, call);
    });
  }
  std::erase_if(survey.polls, [](const auto& site) { return site.second.succeeded && site.second.only_waits; });
  ChoiceSites sites{survey.polls.size(), survey.batches.size(), survey.cancels.size()};
  for (const auto& [site, poll] : survey.polls) {
    if (!poll.failed && poll.first_success) sites.unfailed_polls.push_back(*poll.first_success);
  }
  for (const auto& [pair, race] : survey.races) sites.poll_races.push_back(race);
  for (const auto& [pair, race] : probe_races) sites.probe_races.push_back(race);
  for (const auto& [site, batch] : survey.full_batches) sites.full_batches.push_back(batch);
  return sites;
}

}  // namespace mpirewind
