#include "sim/mpi/machine.hpp"

#include <algorithm>
#include <utility>

namespace mpirewind {
namespace {

// A thread that never blocks yields after this many calls, so that its messages do not pile up in memory.
constexpr int calls_per_turn = 1024;

// A rejected call did nothing, unless the library found fault only once it was under way.
bool has_effect(const Call& call, const Semantics& meaning) {
  if (call.outcome != Outcome::rejected) return call.outcome != Outcome::empty;
  if (call.error == ErrorClass::truncate || meaning.action == Action::complete) return true;
  const bool bad_argument = call.error >= ErrorClass::buffer && call.error <= ErrorClass::argument;
  return meaning.pattern != Pattern::none && !bad_argument;
}

}  // namespace

Machine::Machine(const Program& program, Driver& driver)
    : program_(&program),
      driver_(&driver),
      directory_(std::make_shared<Directory>(program.trace())),
      threads_(program.trace().threads.size()),
      processes_(program.trace().processes.size()) {
  const Trace& trace = program.trace();
  for (std::size_t thread = 0; thread < threads_.size(); ++thread)
    threads_[thread].process = trace.threads[thread].process;
  for (std::size_t job = 0; job < trace.jobs.size(); ++job) {
    if (!trace.jobs[job].spawned) start_job(as<JobId>(job));
  }
}

void Machine::start_job(JobId job) {
  const CommId world = directory_->world_of(job);
  std::uint32_t member = 0;
  for (const ProcessId process : (*this)[world].members) {
    const std::vector<ThreadId>& threads = program_->trace()[process].threads;
    state_of(process).world = {world, member++};
    state_of(process).threaded = threads.size() > 1;
    for (const ThreadId thread : threads) {
      if (phase(thread) == Phase::unborn) wake(thread);
      update_horizon(thread);
    }
  }
}

void Machine::wake(ThreadId thread) {
  threads_[index(thread)].phase = Phase::ready;
  ready_.push_back(thread);
}

void Machine::run() {
  std::vector<ThreadId> turn;
  while (!ready_.empty() || !unsettled_.empty()) {
    while (!unsettled_.empty()) {
      const ProcessId process = unsettled_.back();
      unsettled_.pop_back();
      settle(process);
    }
    turn.swap(ready_);
    for (const ThreadId thread : turn) advance(thread);
    turn.clear();
  }
  if (turn.capacity() > ready_.capacity()) ready_.swap(turn);
}

void Machine::advance(ThreadId thread) {
  ThreadState& state = threads_[index(thread)];
  if (!state.touched) touched_.push_back(thread);
  state.touched = true;
  for (int calls = 0; state.phase == Phase::ready; ++calls) {
    if (calls == calls_per_turn) return wake(thread);
    if (!state.inside && !may_enter(thread)) return;
    const EventRef event{thread, state.position};
    Call call = program_->call(event);
    if (!state.changed_results.empty()) apply_changed_results(event, call);
    const Step step{event, state.process, call, semantics(call.function)};
    if (!state.inside) enter(step);
    if (state.phase != Phase::ready) return;
    if (state.picking ? pick_request(thread) : state.missing == 0 && (state.unstarted.empty() || start_rivals(step))) {
      leave(step);
      update_horizon(thread);
    } else {
      state.phase = Phase::blocked;
    }
    if (state_of(state.process).threaded) wake_gated(state.process);
  }
}

bool Machine::may_enter(ThreadId thread) {
  ThreadState& state = threads_[index(thread)];
  if (state.position == program_->length(thread)) {
    state.phase = Phase::ended;
    ++ended_;
    return false;
  }
  if (state_of(state.process).threaded && !state.jumps_gate && !is_its_turn(thread)) {
    state.phase = Phase::gated;
    return false;
  }
  // Set first, so that the driver may resume or kill the thread from inside admit().
  state.phase = Phase::held;
  if (!driver_->admit(*this, {thread, state.position}) || state.phase != Phase::held) return false;
  state.phase = Phase::ready;
  return true;
}

// The trace cannot show which threads waited for which, so by default each call keeps its recorded place: after the
// calls that had been entered before it, and after the return of those that had returned.
bool Machine::is_its_turn(ThreadId thread) const {
  if (program_->call(cursor(thread)).outcome == Outcome::empty) return true;
  const auto& horizons = state_of(threads_[index(thread)].process).horizons;
  return horizons.begin()->first >= program_->timing(cursor(thread)).start;
}

void Machine::update_horizon(ThreadId thread) {
  ThreadState& state = threads_[index(thread)];
  ProcessState& process = state_of(state.process);
  if (!process.threaded) return;
  process.horizons.erase({state.horizon, thread});
  if (state.position == program_->length(thread) || state.phase == Phase::astray) return;
  if (state.inside && program_->call(cursor(thread)).outcome == Outcome::unfinished) return;
  const Timing timing = program_->timing(cursor(thread));
  state.horizon = state.inside ? timing.end() : timing.start;
  process.horizons.emplace(state.horizon, thread);
}

void Machine::wake_gated(ProcessId process) {
  const auto& horizons = state_of(process).horizons;
  for (const auto& [horizon, thread] : horizons) {
    if (horizon > horizons.begin()->first) return;
    if (phase(thread) == Phase::gated) wake(thread);
  }
}

void Machine::enter(const Step& step) {
  ThreadState& state = threads_[index(step.event.thread)];
  state.inside = true;
  state.fidelity = fidelity_;
  state.blind = false;
  state.jumps_gate = false;
  ++steps_;
  update_horizon(step.event.thread);
  for (Observer* observer : observers_) observer->entered(*this, step.event, step.call);
  if (step.call.outcome != Outcome::returned && !has_effect(step.call, step.meaning)) return;
  switch (step.meaning.action) {
    case Action::send:
    case Action::receive:
    case Action::send_receive:
    case Action::probe:
    case Action::matched_probe: return exchange(step);
    case Action::matched_receive: return receive_claimed(step);
    case Action::start: return start_persistent(step);
    case Action::complete:
    case Action::inspect: return begin_completion(step);
    case Action::cancel: return cancel(step);
    case Action::attach_buffer: return attach_buffer(step);
    case Action::detach_buffer: return detach_buffer(step);
    case Action::finalize: return join_finalize(step);
    case Action::collective:
    case Action::derive_comm:
    case Action::bridge_comms:
    case Action::merge_comm:
    case Action::spawn:
    case Action::accept:
    case Action::connect:
    case Action::join: return join_collective(step);
    case Action::group_comm: return join_group(step);
    case Action::get_parent: {
      const Process& child = program_->trace()[step.process];
      return bind(step.process, step.call.made, directory_->find(Directory::parents_key(child.job)), 0);
    }
    case Action::window_post:
    case Action::window_start:
    case Action::window_complete:
    case Action::window_wait:
    case Action::window_lock:
    case Action::window_unlock: return synchronise_window(step);
    case Action::acquire:
      if (step.meaning.makes == Object::port) port_owners_[step.call.text] = step.process;
      return;
    case Action::release:
      if (step.meaning.frees == Object::request) free_request(step.process, step.call.handle);
      return;
    case Action::unmodelled: state.blind = true; [[fallthrough]];
    case Action::init:
    case Action::abort:
    case Action::window_access:
    case Action::local:
      if (step.call.request == Handle::none) return;
      const OperationId request = finished_operation(step.event);
      operations_[request].opaque = state.blind;
      return hand_over(step, request);
  }
}

void Machine::leave(const Step& step) {
  ThreadState& state = threads_[index(step.event.thread)];
  for (Observer* observer : observers_) observer->left(*this, step.event, step.call);
  state.inside = false;
  state.was_blind |= state.blind;
  ++state.position;
  // Nothing follows, and a post-mortem wants to know what the call met.
  if (step.call.outcome == Outcome::unfinished && state.position == program_->length(step.event.thread)) return;
  if (step.meaning.action == Action::complete || step.meaning.action == Action::inspect) {
    if (step.call.outcome != Outcome::empty) end_completion(step);
  } else {
    for (const OperationId operation : state.awaited) {
      operations_[operation].waiter = ThreadId::none;
      if (program_->reacts()) see_result(step, operations_[operation]);
      if (operations_[operation].claimed && step.meaning.action == Action::matched_probe) {
        state_of(step.process).requests.set(step.call.made, {operation});
      } else {
        release(operation);
      }
    }
    const Object frees = step.meaning.frees;
    const bool frees_comm = frees == Object::communicator || frees == Object::window || frees == Object::file;
    if (frees_comm && step.call.outcome == Outcome::returned) state_of(step.process).comms.erase(step.call.comm);
  }
  state.awaited.clear();
}

// The call names something that the trace does not explain, so it is taken to do nothing.
void Machine::lose_sight(const Step& step) {
  threads_[index(step.event.thread)].blind = true;
  if (step.call.outcome == Outcome::returned && !first_blind_call_) first_blind_call_ = step.event;
  if (step.call.request == Handle::none) return;
  const OperationId request = finished_operation(step.event);
  operations_[request].opaque = true;
  state_of(step.process).requests.set(step.call.request, {request});
}

Membership* Machine::membership_of(ProcessId process, Handle handle) {
  ProcessState& state = state_of(process);
  if (handle == Handle::world) return &state.world;
  if (handle == Handle::self && state.comms.find(handle) == nullptr) {
    state.comms.set(handle, {directory_->self_of(process)});
  }
  return state.comms.find(handle);
}

Membership* Machine::membership_for(const Step& step) {
  Membership* membership = membership_of(step.process, step.call.comm);
  if (membership == nullptr) lose_sight(step);
  return membership;
}

CommId Machine::comm_of(ProcessId process, Handle handle) const {
  if (handle == Handle::world) return state_of(process).world.comm;
  if (handle == Handle::self) return directory_->self_of(process);
  const Membership* membership = state_of(process).comms.find(handle);
  return membership == nullptr ? CommId::none : membership->comm;
}

void Machine::rescale(const Program& program) {
  program_ = &program;
  for (std::size_t slot = 0; slot < operations_.slots(); ++slot) {
    Operation& operation = operations_[as<OperationId>(slot)];
    operation.size = program.scaled(operation.recorded_size);
  }
}

void Machine::resume(ThreadId thread) {
  if (phase(thread) == Phase::held) wake(thread);
}

void Machine::kill(ProcessId process) {
  for (const ThreadId thread : program_->trace()[process].threads) {
    if (phase(thread) != Phase::ended) threads_[index(thread)].phase = Phase::dead;
  }
  for (const MatchQueue::Entry& entry : posted_at(process)) withdraw(entry.operation);
}

std::vector<ThreadId> Machine::take_touched() {
  for (const ThreadId thread : touched_) threads_[index(thread)].touched = false;
  return std::exchange(touched_, {});
}

}  // namespace mpirewind
