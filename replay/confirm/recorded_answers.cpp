#include "replay/confirm/recorded_answers.hpp"

#include <algorithm>

#include "replay/confirm/lock_order.hpp"
#include "traces/rerun_plan.hpp"

namespace mpirewind {
namespace {

EventRef last_call_but_failed_polls(const Program& program, ThreadId thread) {
  EventRef last{thread, std::max<Position>(program.length(thread), 1) - 1};
  while (last.position > 0 && program.call(last).outcome == Outcome::empty) --last.position;
  return last;
}

void force_immediate_receive(const Program& program, EventRef event, const Call& call, ForcePlan& plan) {
  const RequestOutcome outcome = program.outcome(event, 0);
  if (call.receive.peer == Rank::any && outcome.status)
    plan.steps.push_back({Force::sender, event, raw(outcome.status->source)});
  if (outcome.cancel.thread == ThreadId::none || outcome.unsure || call.receive.peer == Rank::null) return;
  if (!outcome.cancelled) {
    plan.steps.push_back({Force::match_first, outcome.cancel});
  } else if (program.trace()[program.process_of(event.thread)].threads.size() == 1) {
    plan.steps.push_back({Force::withhold, event});
  }
}

// The call is a copy, since reading another may move the original.
void force_answers_of(const Program& program, EventRef event, const Call call, ForcePlan& plan) {
  if (call.outcome != Outcome::returned) return;
  if (call.function == Function::Irecv) return force_immediate_receive(program, event, call, plan);
  const Semantics& meaning = semantics(call.function);
  if (call.receive.peer == Rank::any && raw(call.status.source) >= 0) {
    plan.steps.push_back({Force::sender, event, raw(call.status.source)});
  } else if (meaning.quantifier != Quantifier::all) {
    const List& requests = program.trace().lists[call.items];
    const bool has_choice = std::ssize(requests) - std::ranges::count(requests, raw(Handle::null)) > 1;
    if (!has_choice && meaning.form == Form::blocking) return;
    for (const Completion& done : program.trace().completions(call))
      plan.steps.push_back({Force::request, event, done.position});
  } else if (meaning.form == Form::poll) {
    plan.steps.push_back({Force::succeed, event});
  }
}

}  // namespace

ForcePlan plan_recorded_answers(const Program& program) {
  const std::size_t threads = program.trace().threads.size();
  ForcePlan plan{.patience = patience_for_rerun(program.trace())};
  for (std::size_t thread = 0; thread < threads; ++thread)
    plan.steps.push_back({Force::expect, last_call_but_failed_polls(program, as<ThreadId>(thread))});
  for (std::size_t thread = 0; thread < threads; ++thread) {
    for (EventRef event{as<ThreadId>(thread), 0}; event.position < program.length(event.thread); ++event.position)
      force_answers_of(program, event, program.call(event), plan);
  }
  for (const LockOrder& order : recorded_lock_orders(program)) {
    plan.steps.push_back({Force::follow, order.lock, std::ssize(plan.steps) + 1});
    plan.steps.push_back({Force::expect, order.earlier});
  }
  return plan;
}

}  // namespace mpirewind
