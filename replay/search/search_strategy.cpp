#include "replay/search/search_strategy.hpp"

#include <algorithm>
#include <set>

#include "replay/analysis/hangs/hangs.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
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

HistoryId ChoiceTree::extend(HistoryId history, const Choice& choice) {
  links_.emplace_back(choice, history);
  return as<HistoryId>(links_.size() - 1);
}

std::vector<Choice> ChoiceTree::choices(HistoryId history) const {
  std::vector<Choice> choices;
  for (; history != HistoryId::start; history = links_[index(history)].second)
    choices.push_back(links_[index(history)].first);
  std::reverse(choices.begin(), choices.end());
  return choices;
}

bool SearchStrategy::admit(Machine& /*machine*/, EventRef /*event*/) { return ++steps_ < steps_max_; }

bool SearchStrategy::is_settled(const SearchPath& path, const Question& question) const {
  return question.freedom == Freedom::sender &&
         std::ranges::any_of(path.settled, [&](const SymmetricWildcards& wildcards) {
           return wildcards.contains(space_.program, question.event);
         });
}

std::optional<std::int64_t> SearchStrategy::insist(const Machine& machine, const Question& question) {
  if (!question.recorded) return std::nullopt;
  const bool keeps_order = traits_of(question.freedom).fixed_in_practice && !space_.library.portable;
  if (skipped_ > 0 || keeps_order || is_settled(*path_, question)) return question.recorded;
  if (question.freedom != Freedom::sender) return std::nullopt;
  const std::optional<Inbox> inbox = space_.inboxes.of(machine, machine[question.asker]);
  return inbox && inbox->senders == 1 ? *question.recorded : no_answer;
}

std::optional<std::int64_t> SearchStrategy::choose(const Machine& machine, const Question& question) {
  if (traits_of(question.freedom).takes_turns && skipped_ > 0) {
    --skipped_;
    path_->history = histories_.extend(path_->history, question.first_choice());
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
  bool goes_on = !is_out_of_steps();
  const mpi::Anomalies& anomalies = machine.anomalies();
  if (!anomalies.mismatches().empty() && !anomalies.matches_as_recorded() && machine.fidelity() != Fidelity::guessed) {
    for (const Mismatch& mismatch : anomalies.mismatches())
      mark(failures_, hash_of(mismatch.about, site_key(machine[mismatch.collective].first)), path, machine.fidelity());
    goes_on = false;
  }
  for (const Violation& violation : anomalies.violations()) {
    const bool fatal = violation.kind == Violation::Kind::truncation || violation.kind == Violation::Kind::wrong_type;
    if (violation.as_recorded || !fatal || violation.fidelity == Fidelity::guessed) continue;
    mark(failures_, hash_of(violation.kind, violation.sites), path, violation.fidelity);
    goes_on = false;
  }
  if (machine.fidelity() != Fidelity::guessed) return goes_on;
  note_lead(path);
  return false;
}

void SearchStrategy::take(SearchPath& path, const Choice& choice) {
  const bool other_answer = !is_relaxation(choice) && path.machine.recorded_answer(choice) != choice.answer;
  path_ = &path;
  path.machine.drive_with(runner_);
  ensure(path.machine.take(choice), "a search takes only open choices");
  if (other_answer || is_relaxation(choice)) path.history = histories_.extend(path.history, choice);
  if (!other_answer || !is_forcible(choice)) return;
  ++path.other_answers;
  path.latest_site = site_key(space_.program.call(choice.event));
}

bool SearchStrategy::pass_standstill(SearchPath& path) {
  Machine& machine = path.machine;
  if (machine.finished()) return false;
  if (let_earliest_overtake(machine)) return true;
  charge(graph_cost * machine.thread_count());
  const std::vector<BlockedGroup> groups = deadlocked_groups(machine, predicted_statuses(machine));
  if (groups.empty()) {
    // Whether a poll that fails here leads to a deadlock shows when this route is run again, where it does fail.
    for (const ThreadId thread : threads_in(machine, Phase::blocked)) {
      if (space_.program.select(machine.cursor(thread)).later_wait)
        mark(failures_, sites_of(machine, {thread}), path, Fidelity::changed);
    }
    note_lead(path);
    return relax_towards_recording(path);
  }
  std::vector<ThreadId> at_fault;
  for (const BlockedGroup& group : groups) {
    std::vector<ThreadId> threads = group.culprits;
    threads.insert(threads.end(), group.waiters.begin(), group.waiters.end());
    mark(failures_, sites_of(machine, threads), path, machine.fidelity());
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
      path.history = histories_.extend(path.history, choice);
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

void SearchStrategy::mark(Marks& marks, std::uint64_t key, const SearchPath& path, Fidelity fidelity) {
  const Mark fresh{fidelity, path.other_answers, path.history};
  Mark& kept = marks.try_emplace(key, fresh).first->second;
  if (std::pair(fresh.fidelity, fresh.other_answers) < std::pair(kept.fidelity, kept.other_answers)) kept = fresh;
}

void SearchStrategy::note_lead(const SearchPath& path) {
  ++lead_count_;
  if (path.other_answers > 0) mark(leads_, path.latest_site, path, Fidelity::guessed);
}

void SearchStrategy::note_variation(const SearchPath& path, const Choice& answer) {
  const std::uint64_t site = site_key(space_.program.call(answer.event));
  if (path.other_answers > 0 || !is_forcible(answer) || variations_.contains(site)) return;
  variations_[site] = {Fidelity::changed, 1, histories_.extend(path.history, answer)};
}

SearchYield SearchStrategy::yield(const ChoiceTree& earlier, HistoryId before) const {
  SearchYield yield{.lead_count = lead_count_, .steps = steps_};
  const auto collect = [&](const Marks& marks, std::map<std::uint64_t, Route>& routes) {
    for (const auto& [key, found] : marks) {
      Route& route = routes[key] = {found.fidelity, earlier.choices(before)};
      const std::vector<Choice> own = histories_.choices(found.history);
      route.choices.insert(route.choices.end(), own.begin(), own.end());
    }
  };
  collect(failures_, yield.failures);
  collect(leads_, yield.leads);
  collect(variations_, yield.variations);
  return yield;
}

}  // namespace mpirewind
