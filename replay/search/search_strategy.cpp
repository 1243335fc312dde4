#include "replay/search/search_strategy.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "replay/analysis/hangs/hangs.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/analysis/misfits/misfits.hpp"
#include "sim/mpi/waits.hpp"
#include "sim/program/hash.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

// Building the wait-for graph costs as much as this many calls of each thread.
constexpr std::uint64_t graph_cost = 16;

std::uint64_t sites_of(const Machine& machine, const std::vector<ThreadId>& threads) {
  std::set<std::uint64_t> sites;
  for (const ThreadId thread : threads) {
    if (const auto event = latest_call(machine, thread)) sites.insert(site_key(machine.program().call(*event)));
    for (const OperationId id : machine.awaited(thread)) {
      if (!machine[id].complete) sites.insert(site_key(machine.program().call(machine[id].origin)));
    }
  }
  std::uint64_t hash = 0;
  for (const std::uint64_t site : sites) hash = hash_of(hash, site);
  return hash;
}

}  // namespace

bool SearchStrategy::admit(Machine& /*machine*/, EventRef /*event*/) { return ++steps_ < steps_max_; }

bool SearchStrategy::is_settled(const SearchPath& path, const Question& question) const {
  if (question.freedom == Freedom::handler) {
    return std::ranges::any_of(path.settled_loops, [&](EventRef end) {
      return end.thread == question.event.thread && question.event.position < end.position;
    });
  }
  return question.freedom == Freedom::sender &&
         std::ranges::any_of(path.settled, [&](const SymmetricWildcards& wildcards) {
           return wildcards.contains(space_.program, question.event);
         });
}

void SearchStrategy::settle_if_closed(SearchPath& path, const Question& question) const {
  // A question with one option has shown no other answer that a rerun could try.
  if (question.freedom != Freedom::handler || question.options.size() < 2 || is_settled(path, question)) return;
  const Machine& machine = path.machine;
  const EventLoop& loop = machine.handlers().loop_of(question.event.thread);
  const auto gets_only_its_own = [&](const EventLoop::Wanted& wanted) {
    const Operation probe = mpi::Handlers::probe_for(wanted, loop.thread, machine.state());
    const std::optional<Inbox> inbox =
        probe.comm == CommId::none ? std::nullopt : space_.inboxes.of(machine, probe, probe.owner);
    return inbox && inbox->messages == wanted.branches.size();
  };
  if (loop.commutes && !loop.last_ends_it && std::ranges::all_of(loop.wanted, gets_only_its_own))
    path.settled_loops.push_back({loop.thread, loop.end});
}

std::optional<std::int64_t> SearchStrategy::insist(const Machine& machine, const Question& question) {
  if (!question.recorded) return std::nullopt;
  const bool keeps_order = traits_of(question.freedom).fixed_in_practice && !space_.library.portable;
  if (skipped_ > 0 || keeps_order || is_settled(*path_, question)) return question.recorded;
  if (question.freedom != Freedom::sender) return no_answer;
  const std::optional<Inbox> inbox = space_.inboxes.of(machine, machine[question.asker]);
  return inbox && inbox->senders == 1 ? *question.recorded : no_answer;
}

std::optional<std::int64_t> SearchStrategy::choose(const Machine& machine, const Question& question) {
  if (traits_of(question.freedom).takes_turns && skipped_ > 0) {
    --skipped_;
    path_->history = path_->history.then(question.first_choice());
    return question.options.front().answer;
  }
  const std::optional<std::int64_t> answer = insist(machine, question);
  if (!answer || !question.offers(*answer)) return std::nullopt;
  if (skipped_ > 0) --skipped_;
  return answer;
}

bool SearchStrategy::advance(SearchPath& path) {
  Machine& machine = path.machine;
  path_ = &path;
  runner_.run(machine);
  std::erase_if(path.settled, [&](const SymmetricWildcards& wildcards) {
    return machine.cursor(wildcards.first.thread).position > wildcards.over_at;
  });
  std::erase_if(path.settled_loops, [&](EventRef end) { return machine.cursor(end.thread) >= end; });
  bool goes_on = !is_out_of_steps();
  const mpi::Anomalies& anomalies = machine.anomalies();
  if (!anomalies.mismatches().empty() && !anomalies.matches_as_recorded() && machine.fidelity() != Fidelity::guessed) {
    for (const Mismatch& mismatch : anomalies.mismatches())
      note_failure(hash_of(mismatch.about, site_key(machine[mismatch.collective].first)), path, machine.fidelity());
    goes_on = false;
  }
  for (const Violation& violation : anomalies.violations()) {
    const bool fatal = violation.kind == Violation::Kind::truncation || violation.kind == Violation::Kind::wrong_type;
    if (violation.as_recorded || !fatal || violation.fidelity == Fidelity::guessed) continue;
    note_failure(hash_of(violation.kind, violation.sites), path, violation.fidelity);
    goes_on = false;
  }
  if (machine.fidelity() == Fidelity::guessed) {
    // That match is the way into the branch, so a rerun has to be forced as far as it.
    if (const std::optional<Choice>& match = anomalies.other_message()) note_choice(path, *match, std::nullopt);
    note_lead(path, path.latest);
    return false;
  }
  if (std::exchange(path.open_handlers, anomalies.open_handlers()) != anomalies.open_handlers())
    note_lead(path, path.latest);
  const std::optional<Crossing>& crossing = anomalies.crossing();
  if (crossing)
    note_failure(hash_of(crossing->is_early, site_key(space_.program.call(crossing->probe))), path, machine.fidelity());
  return goes_on && !crossing;
}

void SearchStrategy::note_choice(SearchPath& path, const Choice& choice, std::optional<std::int64_t> recorded) const {
  const bool other_answer = !is_relaxation(choice) && recorded != choice.answer;
  if (other_answer || is_relaxation(choice)) path.history = path.history.then(choice);
  if (!other_answer || !is_forcible(choice)) return;
  ++path.other_answers;
  path.latest = choice;
  path.changed_a_turn |= choice.freedom == Freedom::turn;
  path.changed_a_cancel |= choice.freedom == Freedom::cancel;
}

void SearchStrategy::take(SearchPath& path, const Choice& choice) {
  note_choice(path, choice, path.machine.recorded_answer(choice));
  path_ = &path;
  path.machine.drive_with(runner_);
  ensure(path.machine.take(choice), "a search takes only open choices");
}

bool SearchStrategy::pass_standstill(SearchPath& path) {
  Machine& machine = path.machine;
  if (machine.finished()) {
    // Only a cancel changes how many messages are received.
    for (const Diagnosis& left : path.changed_a_cancel ? unreceived_messages(machine) : std::vector<Diagnosis>())
      note_failure(hash_of(left.kind, site_key(space_.program.call(left.calls.front().event))), path,
                   machine.fidelity());
    return false;
  }
  if (let_earliest_overtake(machine)) return true;
  if (const std::optional<bool> goes_on = pass_deadlock(path)) return *goes_on;
  std::optional<Choice> branch = path.latest;
  for (const ThreadId thread : threads_in(machine, Phase::blocked)) {
    if (semantics(machine.state().call_of(thread).function).form != Form::poll) continue;
    branch = {Freedom::poll, machine.cursor(thread), 0, poll_fails};
    if (wait_of(machine, thread).caveat == Caveat::unknown) break;
  }
  note_lead(path, branch);
  return relax_towards_recording(path);
}

std::optional<bool> SearchStrategy::pass_deadlock(SearchPath& path) {
  Machine& machine = path.machine;
  charge(graph_cost * machine.thread_count());
  const std::vector<BlockedGroup> groups = deadlocked_groups(machine, predicted_statuses(machine));
  if (groups.empty()) return std::nullopt;
  std::vector<ThreadId> at_fault;
  for (const BlockedGroup& group : groups) {
    std::vector<ThreadId> threads = group.culprits;
    threads.insert(threads.end(), group.waiters.begin(), group.waiters.end());
    note_failure(sites_of(machine, threads), path, machine.fidelity());
    at_fault.insert(at_fault.end(), threads.begin(), threads.end());
  }
  return relax_deadlocked_sites(path, at_fault);
}

bool SearchStrategy::relax_deadlocked_sites(SearchPath& path, const std::vector<ThreadId>& threads) {
  std::set<std::uint64_t> sites;
  for (const ThreadId thread : threads) {
    for (Choice choice : path.machine.relaxations(thread)) {
      if (!sites.insert(site_key(space_.program.call(choice.event))).second) continue;
      choice.answer = whole_site;
      path.relaxed_sites.push_back(choice);
      path.history = path.history.then(choice);
    }
  }
  return !sites.empty();
}

// Nobody is surely stuck, as when a thread is in a poll that it might have walked past. Such threads get what they had
// in the recording, and only if that does not help do the others.
bool SearchStrategy::relax_towards_recording(SearchPath& path) {
  const std::vector<ThreadId> blocked = threads_in(path.machine, Phase::blocked);
  const std::vector<ThreadStatus> statuses = predicted_statuses(path.machine);
  for (const bool only_unsure : {true, false}) {
    bool moved = false;
    for (const ThreadId thread : blocked) {
      if (only_unsure && statuses[index(thread)].activity == Activity::waiting) continue;
      for (const Choice& choice : path.machine.needed_relaxations(thread)) {
        take(path, choice);
        moved = true;
      }
    }
    if (moved) return true;
  }
  return false;
}

void SearchStrategy::note_failure(std::uint64_t key, const SearchPath& path, Fidelity fidelity) {
  // Whether a probe sees a message before another thread receives it is no choice, so a witness cannot repeat that. The
  // same failure also comes of other turns, which a route with fewer changes must not displace.
  if (!space_.program.thread_turns().empty()) key = hash_of(key, path.changed_a_turn);
  sightings_.push_back({Sighting::Sort::failure, key, fidelity, path.other_answers, path.history});
}

std::uint64_t SearchStrategy::key_of(const Choice& branch) const {
  const bool selects = branch.freedom == Freedom::handler;
  const EventRef event = selects ? mpi::Handlers::select_of(space_.program, branch) : branch.event;
  return hash_of(site_key(space_.program.call(event)), branch.freedom, sort_of_answer(space_.program, branch));
}

void SearchStrategy::note_lead(const SearchPath& path, const std::optional<Choice>& branch) {
  sightings_.push_back({Sighting::Sort::lead, branch ? key_of(*branch) : 0, Fidelity::guessed, path.other_answers,
                        path.history, branch});
}

void SearchStrategy::note_variation(const SearchPath& path, const Choice& answer) {
  if (path.other_answers > 0 || !traits_of(answer.freedom).is_seen) return;
  sightings_.push_back({Sighting::Sort::variation, site_key(space_.program.call(answer.event)), Fidelity::changed, 1,
                        path.history.then(answer), answer});
}

}  // namespace mpirewind
