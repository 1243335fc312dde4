#include "replay/confirm/forcing.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "replay/witnesses/thresholds.hpp"
#include "sim/program/loops/recorded_run.hpp"
#include "sim/program/selects/choice_sites.hpp"
#include "traces/log/plan.hpp"

namespace mpirewind {
namespace {

constexpr Duration patience_min = std::chrono::seconds(1);

Duration run_time(const Program& program) {
  Duration longest{};
  for (const Process& process : program.trace().processes) {
    const ThreadId thread = process.threads.front();
    if (program.length(thread) > 0)
      longest = std::max(longest, time_since_start(program, {thread, program.length(thread) - 1}));
  }
  return longest;
}

// A step finds its call by counting, so the maker watches the run, whose calls may come in another order than recorded.
class PlanMaker : private Observer {
 public:
  explicit PlanMaker(const WitnessRun& run)
      : run_(run),
        machine_(run.machine()),
        program_(machine_.program()),
        given_(run.given().begin(), run.given().end()),
        counts_(machine_.thread_count()) {
    const std::vector<Choice> answers = run.answers();
    for (const Choice& answer : answers) {
      if (answer.freedom != Freedom::handler && answer.freedom != Freedom::turn)
        answered_.emplace(answer.event, answer);
      locks_lazily_ |= answer.freedom == Freedom::lazy_lock && answer.answer == 1;
    }
    run.show_to(*this);
    for (std::size_t thread = 0; thread < machine_.thread_count(); ++thread) {
      // Its branch is chosen, and the run has ended before the call.
      const ThreadState& last = machine_[as<ThreadId>(thread)];
      if (last.selection && !last.inside) force_selection(machine_.cursor(as<ThreadId>(thread)), *last.selection);
    }
    // The real run is no more bound to repeat the recorded answers than to give the others, so all are forced.
    for (const Choice& answer : answers) force_answer(answer);
    order_threads(answers);
    for (const Choice& turn : run.deviations()) {
      if (turn.freedom == Freedom::lock) order_lock(turn.event);
    }
    for (const Choice& choice : run.given()) {
      buffers_whole_sites_ |= choice.freedom == Freedom::buffer && choice.answer == whole_site;
      planned_.is_enforceable &= is_forcible(choice);
      leaves_early_ |= choice.freedom == Freedom::leave;
      if (choice.freedom == Freedom::buffer && choice.answer != whole_site) add({Force::buffered, choice.event});
    }
  }

  // What the deadlock needs to stay shut: its sends unbuffered, and its collectives waiting for all.
  void close_ways_out(const Diagnosis& deadlock) {
    const bool has_decisive_answers = !planned_.decisive_steps.empty();
    std::set<EventRef> closed;
    for (const Choice& way : ways_out(machine_, deadlock)) {
      if (!closed.insert(way.event).second) continue;
      const bool sends = way.freedom == Freedom::buffer;
      const bool can_wait = !leaves_early_ && can_synchronise(program_.call(way.event).function);
      // The rule still holds if the run leaves its steps, as one that polls is apt to.
      if (sends && run_.is_strict() && !buffers_whole_sites_) planned_.plan.sends = SendRule::synchronous;
      planned_.plan.synchronise_collectives |= !sends && can_wait;
      planned_.is_enforceable &= sends || can_wait;
      add({sends ? Force::synchronous : Force::expect, way.event}, !has_decisive_answers);
    }
    for (const InvolvedCall& site : deadlock.calls) {
      if (site.victim || site.event.thread == ThreadId::none) continue;
      // Libraries open these epochs lazily, and nothing can make them wait.
      const Semantics& meaning = semantics(program_.call(site.event).function);
      const bool locks = machine_.cursor(site.event.thread) == site.event && awaits_lock(machine_, site.event.thread);
      const bool may_not_wait =
          meaning.action == Action::window_start || locks ||
          (meaning.pattern == Pattern::barrier && program_.call(site.event).function != Function::Barrier);
      planned_.is_enforceable &= !may_not_wait;
      if (locks && last_lock_) add({Force::follow, site.event, static_cast<std::int64_t>(*last_lock_)});
    }
  }

  const PlannedRun& planned() const { return planned_; }

  std::optional<CallsBefore> calls_before(EventRef event) const {
    const auto moved = moved_.find(event);
    return moved != moved_.end() ? std::optional(moved->second) : std::nullopt;
  }

 private:
  struct Count {
    CallsBefore before;
    bool differs = false;  // from the recording's
  };

  std::size_t add(ForceStep step, bool decisive = false, ThreadId for_thread = ThreadId::none) {
    const std::size_t number = planned_.plan.steps.size();
    if (decisive)
      planned_.decisive_steps.emplace(for_thread == ThreadId::none ? step.event.thread : for_thread, number);
    if (!step.before) step.before = calls_before(step.event);
    planned_.plan.steps.push_back(step);
    return number;
  }

  bool is_answered(EventRef event, Freedom freedom) const {
    const auto [first, end] = answered_.equal_range(event);
    return std::any_of(first, end, [&](const auto& answer) { return answer.second.freedom == freedom; });
  }

  void entered(const Machine& machine, EventRef event, const Call& call) override {
    Count& count = counts_[index(event.thread)];
    const std::optional<Selection>& selection = machine[event.thread].selection;
    count.differs |= selection.has_value();
    if (count.differs) moved_.try_emplace(event, count.before);
    if (selection) force_selection(event, *selection);
    if (!locks_lazily_ || call.function != Function::Win_lock) return;
    const CommId window = machine.comm_of(program_.process_of(event.thread), call.comm);
    const auto is_own = [&] {
      return machine[window].process_of(0, call.send.peer) == program_.process_of(event.thread);
    };
    if (window != CommId::none && raw(call.send.peer) >= 0 && !is_own()) add({Force::lock_lazily, event});
  }

  // For the count to hold, the polls before a step must succeed in the same order as here, and each MPI_Waitsome must
  // return the same requests, or its loop makes another number of calls.
  void left(const Machine& machine, EventRef event, const Call& call) override {
    Count& count = counts_[index(event.thread)];
    const bool fails = is_answered(event, Freedom::poll);
    count.differs |= fails;
    if (fails || call.outcome == Outcome::empty) return;
    count.before = {count.before.count + 1, extend_path(count.before.path, call.function)};
    if (call.outcome != Outcome::returned || machine[event.thread].selection) return;
    const Semantics& meaning = semantics(call.function);
    if (meaning.quantifier == Quantifier::some && !answered_.contains(event)) force_batch(event);
    if (meaning.form != Form::poll || !program_.reacts()) return;
    add({Force::hold_polls, event});
    if (!answered_.contains(event)) add({Force::succeed, event});
  }

  void force_batch(EventRef event) {
    for (const Completion& done : program_.trace().completions(program_.call(event)))
      add({Force::request, event, done.position});
  }

  void force_selection(EventRef event, const Selection& selection) {
    const Call call = program_.call(event);
    const CallsBefore before = counts_[index(event.thread)].before;
    if (semantics(call.function).form == Form::poll) add({Force::hold_polls, event, 0, before});
    ForceStep step{Force::succeed, event, 0, before};
    if (call.receive.peer == Rank::any) step = {Force::sender, event, raw(selection.sender), before};
    if (selection.index) step = {Force::request, event, *selection.index, before};
    add(step, !selection.is_recorded_order);
  }

  void force_answer(const Choice& answer) {
    const bool decisive = given_.contains(answer);
    const EventRef event = answer.event;
    switch (answer.freedom) {
      case Freedom::sender: add({Force::sender, event, answer.answer}, decisive); break;
      case Freedom::batch:
        if (answer.answer == machine_.recorded_answer(answer)) return force_batch(event);
        [[fallthrough]];
      case Freedom::request: add({Force::request, event, answer.answer}, decisive); break;
      case Freedom::client: return order_connects(answer, decisive);
      case Freedom::poll: add({Force::fail_poll, event, forced_failures}, decisive); break;
      case Freedom::cancel: return order_cancel(answer, decisive);
      default: break;
    }
  }

  // A cancel fails if it waits for the message, and succeeds if the send that it had lost to waits for it.
  void order_cancel(const Choice& answer, bool decisive) {
    const RequestOutcome recorded = program_.outcome(answer.event, answer.part);
    if (answer.answer != cancel_wins) {
      if (program_.call(answer.event).receive.peer == Rank::any) add({Force::sender, answer.event, answer.answer});
      add({Force::match_first, recorded.cancel}, decisive, answer.event.thread);
      return;
    }
    if (recorded.cancelled) return;
    for_each_match(program_, [&](EventRef send, EventRef receive) {
      if (receive != answer.event) return;
      const auto cancel = static_cast<std::int64_t>(add({Force::expect, recorded.cancel}));
      add({Force::follow, send, cancel}, decisive, answer.event.thread);
    });
  }

  // Each call that is out of its turn starts after the one before it, and before the one after it.
  void order_threads(const std::vector<Choice>& answers) {
    std::map<std::pair<std::uint32_t, std::int64_t>, Choice> turns;  // by queue and answer
    for (const Choice& answer : answers) {
      if (answer.freedom == Freedom::turn)
        turns[{program_.thread_turns().at(answer.event).queue, answer.answer}] = answer;
    }
    const auto is_moved = [&](const Choice& turn) { return turn.answer != machine_.recorded_answer(turn); };
    for (const auto& [place, turn] : turns) {
      const auto before = turns.find({place.first, place.second - 1});
      if (before == turns.end() || before->second.event.thread == turn.event.thread ||
          !(is_moved(turn) || is_moved(before->second)))
        continue;
      const auto entry = static_cast<std::int64_t>(add({Force::expect, before->second.event}));
      add({Force::follow_entry, turn.event, entry}, true, before->second.event.thread);
    }
  }

  // Each lock is asked for once the one before it has returned. A library that takes locks lazily may still grant them
  // in another order, so this can confirm a failure and never refute one.
  void order_lock(EventRef lock) {
    // One call may take several.
    if (last_lock_ && planned_.plan.steps[*last_lock_].event == lock) return;
    last_lock_ =
        add({last_lock_ ? Force::follow : Force::expect, lock, static_cast<std::int64_t>(last_lock_.value_or(0))});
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
    const auto [before, is_first] = last_connects_.try_emplace(answer.event.thread, planned_.plan.steps.size());
    const auto awaited = static_cast<std::int64_t>(std::exchange(before->second, planned_.plan.steps.size()));
    add({is_first ? Force::expect : Force::follow, connect, is_first ? 0 : awaited}, decisive, answer.event.thread);
    ++connect.position;
  }

  const WitnessRun& run_;
  const Machine& machine_;
  const Program& program_;
  std::set<Choice> given_;
  PlannedRun planned_;
  std::vector<Count> counts_;  // by thread
  std::map<EventRef, CallsBefore> moved_;
  std::multimap<EventRef, Choice> answered_;
  std::map<ProcessId, EventRef> next_connects_;
  std::map<ThreadId, std::size_t> last_connects_;  // by the accepting thread
  std::optional<std::size_t> last_lock_;
  bool locks_lazily_ = false;
  bool buffers_whole_sites_ = false;
  bool leaves_early_ = false;
};

}  // namespace

Story::Step step_at(const Program& program, const Choice& choice, std::int64_t recorded) {
  Story::Step step{.choice = choice, .recorded = recorded};
  const EventRef event = choice.freedom == Freedom::handler ? mpi::Handlers::select_of(program, choice) : choice.event;
  const std::uint64_t site = site_key(program.call(event));
  for (EventRef earlier{event.thread, 0}; earlier.position < choice.event.position; ++earlier.position) {
    const Call& call = program.call(earlier);
    step.visit += site_key(call) == site && call.outcome != Outcome::empty ? 1 : 0;
  }
  return step;
}

Story story_of(const Program& program, const std::vector<Choice>& choices, const Machine& machine) {
  // That a thread went ahead is plain from the turn that it took.
  const bool has_turns = std::ranges::count(choices, Freedom::turn, &Choice::freedom) > 0;
  std::vector<Choice> told = choices;
  std::erase_if(told, [&](const Choice& choice) { return has_turns && choice.freedom == Freedom::overtake; });
  Story story{program};
  for (const Choice& choice : std::span(told).first(told.size() > story_steps_max ? story_steps_max - 1 : told.size()))
    story.steps.push_back(step_at(program, choice, machine.recorded_answer(choice).value_or(no_answer)));
  story.more_steps = told.size() - story.steps.size();
  return story;
}

PlannedRun plan_run(const WitnessRun& run) { return PlanMaker(run).planned(); }

std::optional<CallsBefore> calls_before(const WitnessRun& run, EventRef event) {
  return PlanMaker(run).calls_before(event);
}

ForcedRunPlan plan_failure(const WitnessRun& run, const Diagnosis& failure) {
  PlanMaker maker(run);
  if (failure.kind == Kind::deadlock) maker.close_ways_out(failure);
  PlannedRun planned = maker.planned();
  const bool may_be_barred = planned.is_enforceable && std::ranges::any_of(run.given(), [](const Choice& one) {
                               return traits_of(one.freedom).may_be_barred;
                             });
  // Such a plan is often waited out.
  if (may_be_barred)
    planned.plan.patience = std::min(planned.plan.patience, 2 * run_time(failure.program) + patience_min);
  ForcedRunPlan plan{.text = force_plan_text(planned.plan, failure.trace()),
                     .steps = planned.plan.steps.size(),
                     .kind = failure.kind,
                     .places = places_at_fault(failure)};
  for (const auto& [thread, step] : planned.decisive_steps) {
    if (planned.is_enforceable) plan.decisive_steps.push_back(step);
  }
  plan.may_be_barred = may_be_barred;
  return plan;
}

}  // namespace mpirewind
