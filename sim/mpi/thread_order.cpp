#include "sim/mpi/thread_order.hpp"

#include <algorithm>

#include "sim/program/hash.hpp"

namespace mpirewind::mpi {
namespace {

// Collectives of one process on one communicator must be ordered by the program (MPI 3.1, section 12.4.3).
// `past_others` lets the call go past all the rest.
bool follows_a_siblings_collective(EventRef event, bool past_others, const State& state) {
  const Program& program = *state.program;
  if (past_others && semantics(program.call(event).function).pattern == Pattern::none) return false;
  const Handle comm = program.call(event).comm;
  const Duration start = program.timing(event).start;
  for (const ThreadId sibling : state.trace()[state[event.thread].process].threads) {
    if (sibling == event.thread) continue;
    for (EventRef next = state.cursor(sibling);
         next.position < program.length(sibling) && program.timing(next).start < start; ++next.position) {
      const Call& earlier = program.call(next);
      if ((earlier.comm == comm || !past_others) && semantics(earlier.function).pattern != Pattern::none) return true;
    }
  }
  return false;
}

bool lacks_a_handle(const Call& call, ProcessId process, const Requests& requests, const State& state) {
  const auto is_missing = [&](std::int64_t request) {
    return request >= 0 && requests.find(process, as<Handle>(request)) == nullptr;
  };
  switch (semantics(call.function).action) {
    case Action::complete:
    case Action::inspect:
    case Action::start: return std::ranges::any_of(state.trace().lists[call.items], is_missing);
    case Action::mark_ready:
    case Action::matched_receive:
    case Action::cancel: return is_missing(raw(call.handle));
    default: return raw(call.comm) >= 0 && state.comms.membership(process, call.comm).comm == CommId::none;
  }
}

}  // namespace

ThreadOrder::ThreadOrder(const State& state) {
  const Trace& trace = state.trace();
  if (trace.threads.size() == trace.processes.size()) return;
  threads_.resize(trace.threads.size());
  going_on_.resize(trace.processes.size());
  for (const Process& process : trace.processes) {
    if (process.threads.size() == 1) continue;
    for (const ThreadId thread : process.threads) {
      threads_[index(thread)].has_siblings = true;
      update(thread, state);
    }
  }
}

bool ThreadOrder::may_enter(ThreadId thread, State& state) {
  const EventRef next = state.cursor(thread);
  if (state.program->call(next).outcome == Outcome::empty) return true;
  const bool is_due = threads_[index(thread)].overtakes || asking_.contains(thread) ||
                      going_on_[index(state[thread].process)].begin()->first >= state.program->timing(next).start;
  if (!is_due || !state.explores || state[thread].turn != 0 || !state.program->thread_turns().contains(next))
    return is_due || state[thread].turn != 0;
  asking_.insert(thread);
  const Question question = question_of(thread, state);
  if (!state.ask(question)) return false;
  give_turn(question, state);
  return true;
}

Question ThreadOrder::question_of(ThreadId thread, const State& state) const {
  const ThreadTurn turn = state.program->thread_turns().at(state.cursor(thread));
  const auto found = queues_.find(turn.queue);
  const Queue queue = found == queues_.end() ? Queue() : found->second;
  Question question{.freedom = Freedom::turn, .event = state.cursor(thread), .recorded = turn.recorded};
  if (queue.next == ThreadId::none) question.options = {{queue.entered}};
  return question;
}

void ThreadOrder::give_turn(const Question& question, State& state) {
  const ThreadId thread = question.event.thread;
  Queue& queue = queues_[state.program->thread_turns().at(question.event).queue];
  queue.next = thread;
  asking_.erase(thread);
  state[thread].turn = static_cast<std::uint16_t>(1 + queue.entered % INT16_MAX);
  if (!question.offers_recorded()) state.anomalies.note_change();
}

void ThreadOrder::list_questions(std::vector<Question>& open, const State& state) const {
  for (const ThreadId thread : asking_) open.push_back(question_of(thread, state));
}

bool ThreadOrder::take(const Choice& choice, State& state) {
  const ThreadId thread = choice.event.thread;
  if (!asking_.contains(thread)) return false;
  const Question question = question_of(thread, state);
  if (question.event != choice.event || !question.offers(choice.answer)) return false;
  give_turn(question, state);
  state.wake_if(thread, Phase::awaiting_turn);
  return true;
}

std::optional<std::int64_t> ThreadOrder::recorded_answer(const Choice& choice, const State& state) const {
  const auto turn = state.program->thread_turns().find(choice.event);
  return turn == state.program->thread_turns().end() ? std::nullopt
                                                     : std::optional<std::int64_t>(turn->second.recorded);
}

std::vector<ProcessId> ThreadOrder::later_sources(const Question& question, const State& state) const {
  return {state[question.event.thread].process};
}

std::uint64_t ThreadOrder::fingerprint(const State& /*state*/) const {
  std::uint64_t sum = 0;
  for (const ThreadId thread : asking_) sum += hash_of(Freedom::turn, thread);
  return sum;
}

void ThreadOrder::update(ThreadId thread, const State& state) {
  const ThreadState& now = state[thread];
  const EventRef event = state.cursor(thread);
  Progress& progress = threads_[index(thread)];
  auto& going_on = going_on_[index(now.process)];
  progress.overtakes = false;
  if (now.inside && now.turn != 0) {
    Queue& queue = queues_[state.program->thread_turns().at(event).queue];
    queue = {queue.entered + 1};
  }
  going_on.erase({progress.time, thread});
  if (now.position == state.program->length(thread) || now.phase == Phase::off_trace) return;
  if (now.inside && state.program->call(event).outcome == Outcome::unfinished) return;
  const Timing timing = state.program->timing(event);
  progress.time = now.inside ? timing.end() : timing.start;
  going_on.emplace(progress.time, thread);
}

void ThreadOrder::wake_next(ProcessId process, State& state) const {
  for (const ThreadId thread : asking_) {
    if (state[thread].process == process) state.wake_if(thread, Phase::awaiting_turn);
  }
  const auto& going_on = going_on_[index(process)];
  for (const auto& [time, thread] : going_on) {
    if (time > going_on.begin()->first) return;
    state.wake_if(thread, Phase::awaiting_turn);
  }
}

bool ThreadOrder::can_overtake(ThreadId thread, bool past_collectives, const Requests& requests,
                               const State& state) const {
  if (state[thread].phase != Phase::awaiting_turn || asking_.contains(thread)) return false;
  const ProcessId process = state[thread].process;
  const EventRef next = state.cursor(thread);
  const Call call = state.program->call(next);
  const bool initialised = state[state.trace()[process].threads.front()].position > 0;
  return initialised && semantics(call.function).action != Action::finalize &&
         !follows_a_siblings_collective(next, past_collectives, state) &&
         !lacks_a_handle(call, process, requests, state);
}

bool ThreadOrder::may_overtake(ThreadId thread, const Requests& requests, const State& state) const {
  return can_overtake(thread, false, requests, state) &&
         semantics(state.call_of(thread).function).pattern == Pattern::none;
}

bool ThreadOrder::overtake(ThreadId thread, const Requests& requests, State& state) {
  if (!can_overtake(thread, true, requests, state)) return false;
  state.anomalies.lower_fidelity(Fidelity::changed);
  threads_[index(thread)].overtakes = true;
  state.wake(thread);
  return true;
}

}  // namespace mpirewind::mpi
