#include "replay/search/unknowns.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "traces/census.hpp"
#include "traces/formats/otf2.hpp"

namespace mpirewind {
namespace {

struct PollHistory {
  std::optional<EventRef> first_success;  // that could have been a failure
  bool succeeded = false;
  bool failed = false;
  bool only_waits = true;  // each success ended a loop that polls nothing else
};

// What a process has been told already. MPI lets a poll fail only if its success would be news (MPI 3.1, sections 3.7.3
// and 3.8.1), so no other may be forced to.
class KnownCompletions {
 public:
  bool may_fail(const Trace& trace, const Call& poll) const {
    if (poll.items == ListId::none) return !probed_ && poll.receive.peer != Rank::null;
    const List& items = trace.lists[poll.items];
    const auto is_open = [this](std::int64_t request) { return request < 0 || open_.contains(as<Handle>(request)); };
    return std::all_of(items.begin(), items.end(), is_open) &&
           std::any_of(items.begin(), items.end(), [](std::int64_t request) { return request >= 0; });
  }

  void read(const Trace& trace, const Call& call) {
    if (call.outcome != Outcome::returned) return;
    const Semantics& meaning = semantics(call.function);
    if (meaning.action == Action::probe || meaning.action == Action::receive) probed_ = meaning.action == Action::probe;
    if (meaning.form == Form::immediate && call.send.peer != Rank::null && call.receive.peer != Rank::null)
      open_.insert(call.request);
    if (meaning.action == Action::start) {
      for (const std::int64_t request : trace.lists[call.items]) open_.insert(as<Handle>(request));
    } else if (meaning.action == Action::complete || meaning.action == Action::inspect) {
      for (const std::int64_t request : trace.lists[call.items]) open_.erase(as<Handle>(request));
    }
  }

 private:
  bool probed_ = false;
  std::unordered_set<Handle> open_;  // requests that it knows nothing of
};

struct SiteSurvey {
  std::map<std::uint64_t, PollHistory> polls;
  std::set<std::uint64_t> batches;
  std::set<std::uint64_t> cancels;
  std::set<std::uint64_t> locks;

  void read(const Program& program, EventRef event, const KnownCompletions& known) {
    const Call call = program.call(event);
    const Semantics& meaning = semantics(call.function);
    if (meaning.action == Action::cancel) cancels.insert(site_key(call));
    if (meaning.action == Action::window_lock && call.value == 1) locks.insert(site_key(call));
    if (meaning.quantifier == Quantifier::some && call.results != ListId::none && !program.drains(event))
      batches.insert(site_key(call));
    if (meaning.form != Form::poll) return;
    PollHistory& history = polls[site_key(call)];
    history.failed |= call.outcome == Outcome::empty;
    if (call.outcome != Outcome::returned) return;
    history.succeeded = true;
    if (!history.first_success && known.may_fail(program.trace(), call)) history.first_success = event;
    history.only_waits &= program.loop_start(event).value_or(0) + 1 >= event.position && program.loop_start(event);
  }
};

}  // namespace

Unknowns unknowns_of(const Program& program) {
  const Trace& trace = program.trace();
  SiteSurvey survey;
  const bool polls = calls_any(trace, [](const Semantics& meaning) { return meaning.form == Form::poll; });
  const bool worth_reading = program.reacts() || trace.census.functions[index(Function::Win_lock)];
  for (std::size_t thread = 0; worth_reading && thread < trace.threads.size(); ++thread) {
    KnownCompletions known;
    for (EventRef event{as<ThreadId>(thread), 0}; event.position < program.length(event.thread); ++event.position) {
      survey.read(program, event, known);
      if (polls) known.read(trace, program.call(event));
    }
  }
  Unknowns unknowns;
  std::erase_if(survey.polls, [](const auto& site) { return site.second.succeeded && site.second.only_waits; });
  for (const auto& [site, history] : survey.polls) {
    if (!history.failed && history.first_success) unknowns.lucky_polls.push_back(*history.first_success);
  }
  const auto note = [&](std::size_t count, Coverage::Unknown kind) {
    unknowns.count += count;
    if (count > 0) unknowns.kinds.emplace_back(kind);
  };
  note(survey.polls.size(), Coverage::Unknown::polls);
  note(survey.batches.size(), Coverage::Unknown::batches);
  note(survey.cancels.size(), Coverage::Unknown::cancels);
  note(survey.locks.size(), Coverage::Unknown::locks);
  note(trace.threads.size() > trace.processes.size() ? 1 : 0, Coverage::Unknown::threads);
  note(static_cast<std::size_t>(std::ranges::count(trace.blind_spots, otf2_hides_choices)),
       Coverage::Unknown::hidden_choices);
  note(has_unmodelled_calls(trace) ? 1 : 0, Coverage::Unknown::unmodelled_calls);
  const auto was_cut_off = [](const Process& process) { return process.ending.fate != Fate::exited; };
  note(std::ranges::any_of(trace.processes, was_cut_off) ? 1 : 0, Coverage::Unknown::after_the_end);
  return unknowns;
}

}  // namespace mpirewind
