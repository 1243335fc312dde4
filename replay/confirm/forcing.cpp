#include "replay/confirm/forcing.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "replay/witnesses/thresholds.hpp"
#include "traces/force_plan.hpp"
#include "traces/log/plan.hpp"

namespace mpirewind {
namespace {

// Enough to take the program through its branch for a failed poll, and round its loop again.
constexpr std::int64_t forced_failures = 2;

class PlanMaker {
 public:
  explicit PlanMaker(const WitnessRun& run) : run_(run), machine_(run.machine()), program_(machine_.program()) {
    // The real run is no more bound to repeat the recorded answers than to give the others, so all are forced.
    for (const Choice& answer : run.answers()) force_answer(answer);
    for (const Choice& turn : run.deviations()) {
      if (turn.freedom == Freedom::lock) order_lock(turn.event);
    }
    for (std::size_t thread = 0; thread < machine_.thread_count(); ++thread)
      keep_count_of_calls(machine_.cursor(as<ThreadId>(thread)));
    for (const Choice& choice : run.given()) {
      buffers_whole_sites_ |= choice.freedom == Freedom::buffer && choice.answer == whole_site;
      enforceable_ &= is_forcible(choice);
      leaves_early_ |= choice.freedom == Freedom::leave;
      if (choice.freedom == Freedom::buffer && choice.answer != whole_site) add({Force::buffered, choice.event});
    }
  }

  // What the deadlock needs to stay shut: its sends unbuffered, and its collectives waiting for all.
  void close_ways_out(const Diagnosis& deadlock) {
    const bool has_decisive_answers = !decisive_.empty();
    std::set<EventRef> closed;
    for (const Choice& way : ways_out(machine_, deadlock)) {
      if (!closed.insert(way.event).second) continue;
      const bool sends = way.freedom == Freedom::buffer;
      const bool can_wait = !leaves_early_ && can_synchronise(program_.call(way.event).function);
      // The rule still holds if the run leaves its steps, as one that polls is apt to.
      if (sends && run_.is_strict() && !buffers_whole_sites_) plan_.sends = SendRule::synchronous;
      plan_.synchronise_collectives |= !sends && can_wait;
      enforceable_ &= sends || can_wait;
      add({sends ? Force::synchronous : Force::expect, way.event}, !has_decisive_answers);
    }
    for (const InvolvedCall& site : deadlock.calls) {
      if (site.victim || site.event.thread == ThreadId::none) continue;
      // Libraries open these epochs lazily, and nothing can make them wait.
      const Semantics& meaning = semantics(program_.call(site.event).function);
      const bool may_not_wait =
          meaning.action == Action::window_start || meaning.action == Action::window_lock ||
          (meaning.pattern == Pattern::barrier && program_.call(site.event).function != Function::Barrier);
      enforceable_ &= !may_not_wait;
      if (meaning.action == Action::window_lock && last_lock_ && machine_.cursor(site.event.thread) == site.event)
        add({Force::follow, site.event, static_cast<std::int64_t>(*last_lock_)});
    }
  }

  ForcedRunPlan plan() const {
    return {force_plan_text(plan_, program_.trace()), plan_.steps.size(),
            enforceable_ ? decisive_ : std::vector<std::size_t>()};
  }

 private:
  void add(const ForceStep& step, bool decisive = false) {
    if (decisive) decisive_.push_back(plan_.steps.size());
    plan_.steps.push_back(step);
  }

  void force_answer(const Choice& answer) {
    const std::vector<Choice>& given = run_.given();
    const bool decisive = std::find(given.begin(), given.end(), answer) != given.end();
    if (answer.freedom == Freedom::client) return order_connects(answer, decisive);
    answered_.insert(answer.event);
    add({answer.freedom == Freedom::sender ? Force::sender : Force::request, answer.event, answer.answer}, decisive);
  }

  // Each lock is asked for once the one before it has returned. A library that takes locks lazily may still grant them
  // in another order, so this can confirm a failure and never refute one.
  void order_lock(EventRef lock) {
    const std::optional<std::size_t> before = std::exchange(last_lock_, plan_.steps.size());
    add({before ? Force::follow : Force::expect, lock, static_cast<std::int64_t>(before.value_or(0))});
  }

  // An accept takes whoever comes first, so each connect waits until the one before it has been taken.
  void order_connects(const Choice& answer, bool decisive) {
    const auto client = as<ProcessId>(answer.answer);
    EventRef& connect =
        next_connects_.try_emplace(client, EventRef{program_.trace()[client].threads.front(), 0}).first->second;
    while (connect.position < program_.length(connect.thread) &&
           semantics(program_.call(connect).function).action != Action::connect) {
      ++connect.position;
    }
    if (connect.position == program_.length(connect.thread)) return;
    const auto [before, is_first] = last_connects_.try_emplace(answer.event.thread, plan_.steps.size());
    const auto awaited = static_cast<std::int64_t>(std::exchange(before->second, plan_.steps.size()));
    add({is_first ? Force::expect : Force::follow, connect, is_first ? 0 : awaited}, decisive);
    ++connect.position;
  }

  // A step finds its call by counting. So the polls before it must succeed in the same order as here, and each
  // MPI_Waitsome must return the same requests, or its loop makes another number of calls.
  void keep_count_of_calls(EventRef end) {
    for (EventRef event{end.thread, 0}; event.position < end.position; ++event.position) {
      const Call call = program_.call(event);
      const Semantics& meaning = semantics(call.function);
      if (call.outcome != Outcome::returned) continue;
      if (machine_[event.thread].failed_poll && program_.select(event).later_wait) return;
      if (meaning.quantifier == Quantifier::some && !answered_.contains(event)) {
        for (const Completion& done : program_.trace().completions(call)) add({Force::request, event, done.position});
      }
      if (meaning.form != Form::poll || !program_.reacts()) continue;
      add({Force::hold_polls, event});
      if (!answered_.contains(event)) add({Force::succeed, event});
    }
  }

  const WitnessRun& run_;
  const Machine& machine_;
  const Program& program_;
  ForcePlan plan_;
  std::vector<std::size_t> decisive_;
  std::set<EventRef> answered_;
  std::map<ProcessId, EventRef> next_connects_;
  std::map<ThreadId, std::size_t> last_connects_;  // by the accepting thread
  std::optional<std::size_t> last_lock_;
  bool buffers_whole_sites_ = false;
  bool leaves_early_ = false;
  bool enforceable_ = true;
};

Story::Step step_at(const Program& program, const Choice& choice, std::int64_t recorded) {
  Story::Step step{.choice = choice, .recorded = recorded};
  const std::uint64_t site = site_key(program.call(choice.event));
  for (EventRef earlier{choice.event.thread, 0}; earlier.position < choice.event.position; ++earlier.position) {
    const Call& call = program.call(earlier);
    step.visit += site_key(call) == site && call.outcome != Outcome::empty ? 1 : 0;
  }
  return step;
}

}  // namespace

Story story_of(const WitnessRun& run) {
  const std::vector<Choice>& choices = run.given();
  Story story{run.machine().program()};
  for (const Choice& choice :
       std::span(choices).first(choices.size() > story_steps_max ? story_steps_max - 1 : choices.size()))
    story.steps.push_back(step_at(story.program, choice, run.machine().recorded_answer(choice).value_or(no_answer)));
  story.more_steps = choices.size() - story.steps.size();
  return story;
}

ForcedRunPlan plan_failure(const WitnessRun& run, const Diagnosis& failure) {
  PlanMaker maker(run);
  if (failure.kind == Kind::deadlock) maker.close_ways_out(failure);
  ForcedRunPlan plan = maker.plan();
  plan.kind = failure.kind;
  plan.places = places_at_fault(failure);
  return plan;
}

Lead follow_lead(const WitnessRun& run) { return {PlanMaker(run).plan(), story_of(run)}; }

Lead follow_failed_poll(const Program& program, EventRef poll) {
  const ForcePlan plan{.steps = {{Force::fail_poll, poll, forced_failures}}};
  return {{force_plan_text(plan, program.trace()), 1},
          {.program = program,
           .steps = {step_at(program, {.event = poll}, no_answer)},
           .otherwise = Story::Otherwise::poll_fails}};
}

Lead follow_poll_race(const Program& program, const PollRace& race) {
  // Twice the margin, and a time slice or two, lets the other come first although no run is like another.
  constexpr Duration slack = std::chrono::milliseconds(50);
  ForcePlan plan;
  plan.steps = {{Force::delay_poll, race.winner, std::min(2 * race.margin + slack, plan.patience).count()}};
  return {{force_plan_text(plan, program.trace()), 1},
          {.program = program,
           .steps = {step_at(program, {.event = race.winner}, no_answer)},
           .otherwise = Story::Otherwise::poll_is_late}};
}

Lead follow_probe_race(const Program& program, const ProbeRace& race) {
  const bool polls = semantics(program.call(race.later_probe).function).form == Form::poll;
  const ForcePlan plan{
      .steps = {{polls ? Force::succeed : Force::expect, race.later_probe}, {Force::follow, race.earlier_receive, 0}}};
  return {{force_plan_text(plan, program.trace()), 2},
          {.program = program,
           .steps = {step_at(program, {.event = race.later_probe}, no_answer)},
           .otherwise = Story::Otherwise::probes_overlap}};
}

Lead follow_split_batch(const Program& program, EventRef batch) {
  const std::int64_t position = program.trace().completions(program.call(batch)).back().position;
  const ForcePlan plan{.steps = {{Force::request, batch, position}}};
  return {{force_plan_text(plan, program.trace()), 1},
          {.program = program,
           .steps = {step_at(program, {.freedom = Freedom::request, .event = batch, .answer = position}, no_answer)},
           .otherwise = Story::Otherwise::batch_is_split}};
}

Lead follow_other_cancel(const Program& program, EventRef cancel, EventRef send, bool succeeded) {
  // Only a send that has finished as a synchronous one is sure to have met the receive.
  const Semantics& meaning = semantics(program.call(send).function);
  const bool blocks = meaning.action == Action::send && meaning.form == Form::blocking;
  const Force until_matched = blocks && meaning.mode == SendMode::standard ? Force::synchronous : Force::expect;
  const ForcePlan plan{.steps = {succeeded ? ForceStep{until_matched, send} : ForceStep{Force::expect, cancel},
                                 {Force::follow, succeeded ? cancel : send, 0}}};
  const bool is_sure =
      !succeeded || until_matched == Force::synchronous || (blocks && meaning.mode == SendMode::synchronous);
  return {{force_plan_text(plan, program.trace()), 2,
           is_sure ? std::vector<std::size_t>{0, 1} : std::vector<std::size_t>()},
          {.program = program,
           .steps = {step_at(program, {.event = cancel}, no_answer)},
           .otherwise = succeeded ? Story::Otherwise::cancel_fails : Story::Otherwise::cancel_succeeds}};
}

Lead follow_strictest_library(const Program& program) {
  const ForcePlan plan{.sends = SendRule::synchronous, .synchronise_collectives = true};
  return {{force_plan_text(plan, program.trace())},
          {.program = program, .otherwise = Story::Otherwise::strictest_library}};
}

}  // namespace mpirewind
