#include "traces/recorder/steering.hpp"

#include "traces/recorder/state.hpp"
#include "traces/recorder/steerable.hpp"
#include "traces/recorder/system.hpp"
#include "traces/recorder/thread_locks.hpp"

namespace mpirewind::recorder {
namespace {

bool is_made_by_executable(const Invocation& call) {
  return call.site->script.empty() && !call.site->addresses.empty() &&
         module_at(call.site->addresses[0]).path == std::string_view(executable_path());
}

// Such a step is taken only when its receive is posted.
bool holds_receive(const PlannedStep& step) { return holds_receive(force_of(step), as<Function>(step.function)); }

bool is_at_line_of(const PlannedStep& step, const Invocation& call) {
  const Word address = call.site->addresses.empty() ? 0 : call.site->addresses[0];
  return step.function == index(call.binding->function) &&
         (step.offset == 0 || step.offset == address - module_at(address).bias);
}

bool names(const PlannedStep& step, const Invocation& call) {
  return is_at_line_of(step, call) && (step.path == 0 || step.path == call.thread->steered.path) &&
         step.subject == subject_of(call);
}

int feign_failure(const Invocation& call) {
  drive_progress();
  *call.pointer<int>(call.has(Role::flag) ? Role::flag : Role::done) = 0;
  if (call.meaning->quantifier == Quantifier::any) *call.pointer<int>(Role::indices) = Abi::undefined;
  return 0;
}

}  // namespace

std::unique_ptr<Steering> Steering::load(int rank, int job_size) {
  const std::string path = environment("MPIREWIND_PLAN");
  if (path.empty()) return nullptr;
  const std::string folder = environment("MPIREWIND_DIR");
  if (std::optional<OwnPlan> own = read_own_plan(path, folder, rank, job_size))
    return std::make_unique<Steering>(*std::move(own), folder, rank, job_size);
  say("the run is not forced: cannot read the plan " + path);
  return nullptr;
}

Steering::Steering(OwnPlan own, const std::string& folder, int rank, int job_size)
    : plan_(std::move(own.plan)),
      records_(std::move(own.threads)),
      claimed_records_(records_.size()),
      fits_job_(own.fits_job),
      identity_{own.job, rank, job_size},
      progress_(folder, std::chrono::milliseconds(plan_.is_rerun() ? 1 : 0)),
      held_(state->abi, progress_),
      faults_(std::move(plan_.faults), static_cast<std::int64_t>(own.job), rank) {
  if (const auto stop = std::ranges::find(plan_.steps, Force::stop, force_of); stop != plan_.steps.end()) {
    stop_ = *stop;
    plan_.steps.erase(stop);
  }
  const auto is_delay = [](const PlannedStep& step) { return counts_its_function(force_of(step)); };
  std::ranges::copy_if(plan_.steps, std::back_inserter(delays_), is_delay);
  std::erase_if(plan_.steps, is_delay);
  watch_locks_if_needed();
}

void Steering::attach(SteeredThread& thread, std::uint32_t number) {
  const auto own = [number](std::vector<PlannedStep>& all) {
    return std::span(std::ranges::lower_bound(all, std::uint64_t{number}, {}, &PlannedStep::thread),
                     std::ranges::upper_bound(all, std::uint64_t{number}, {}, &PlannedStep::thread));
  };
  thread.steps = own(plan_.steps);
  thread.delays = own(delays_);
  thread.number = number;
  faults_.note_return(thread.pace);
  thread.seeks_record = !records_.empty();
}

void Steering::let_go() {
  progress_.abandon();
  held_.release();
}

void Steering::leave_plan(const Invocation& call, DepartureCause cause) {
  SteeredThread& thread = call.thread->steered;
  const bool is_late = cause == DepartureCause::missing_answer && !progress_.is_abandoned();
  for (const PlannedStep& step : due_steps(thread)) {
    if (!is_optional(force_of(step))) progress_.report(step, is_late ? StepResult::late : StepResult::departed);
  }
  thread.steps = {};
  thread.expected.reset();
  tell(Topic::departure, call, cause);
  progress_.abandon();
}

// A rerun may be slower than any bound, as under a debugger. Whoever runs it ends a wait that is in vain.
Duration Steering::patience() const { return plan_.is_rerun() ? Duration::max() : Duration(plan_.patience_ns); }

// Whether the plan still holds.
bool Steering::keep_up() {
  if (!progress_.is_abandoned()) {
    const Duration withheld = held_.advance();
    if (withheld > Duration{} && withheld <= patience()) progress_.show_holding_up();
    if (withheld <= patience()) return true;
  }
  let_go();
  return false;
}

bool Steering::wait_up_to(Duration patience, const auto& ready) {
  const Duration start = read_clock(CLOCK_MONOTONIC);
  for (Duration waited{}; keep_up(); pause_briefly(waited)) {
    if (ready()) return true;
    progress_.show_holding_up();
    waited = read_clock(CLOCK_MONOTONIC) - start;
    if (waited > patience) break;
  }
  return false;
}

// Waits for what the plan needs, and gives the plan up if that does not come in time.
bool Steering::insist(const Invocation& call, const auto& ready) {
  if (wait_up_to(patience(), ready)) return true;
  leave_plan(call, DepartureCause::missing_answer);
  let_go();
  return false;
}

// Waits for what the program needs, for as long as it cannot be left to the library.
void Steering::wait_while_holding(const Invocation& call, const auto& ready) {
  if (held_.empty()) return;
  const Duration start = read_clock(CLOCK_MONOTONIC);
  while (keep_up()) {
    if (held_.empty() || ready()) return;
    pause_briefly(read_clock(CLOCK_MONOTONIC) - start);
  }
  tell(Topic::departure, call, DepartureCause::missing_answer);
}

int Steering::wait_for(const Invocation& call, Word& request) {
  wait_while_holding(call, [&] { return held_.is_complete(state->abi.handle_at(&request)); });
  return ask<"PMPI_Wait">(&request, state->abi.status_ignore);
}

// A poll may fail for a while, but not for ever (MPI 3.1, 3.7.4). Time at a stop does not count.
bool Steering::may_hold_poll(const Invocation& call) {
  SteeredThread& thread = call.thread->steered;
  const Duration now = read_clock(CLOCK_MONOTONIC);
  progress_.show_holding_up();
  if (thread.held_since != Duration{} && now - thread.held_since < Duration(plan_.patience_ns)) return true;
  if (thread.held_since != Duration{} && !progress_.was_told(Topic::stop)) return false;
  thread.held_since = now;
  return true;
}

// True if the call is a probe that is to find nothing.
bool Steering::delays(const Invocation& call) {
  SteeredThread& thread = call.thread->steered;
  for (PlannedStep& delay : thread.delays) {
    if (delay.function != index(call.binding->function) || delay.ordinal > 0 || delay.answer == 0) continue;
    const Duration length(std::exchange(delay.answer, 0));
    if (force_of(delay) == Force::pause) {
      wait_up_to(length, [] { return drive_progress(), false; });
    } else {
      thread.failing_probe = &delay;
      thread.probes_fail_until = read_clock(CLOCK_MONOTONIC) + length;
    }
    progress_.report(delay, StepResult::taken);
  }
  if (thread.failing_probe == nullptr || !is_at_line_of(*thread.failing_probe, call) || !may_fail(call) ||
      read_clock(CLOCK_MONOTONIC) > thread.probes_fail_until || thread.has_probed)
    return false;
  progress_.show_holding_up();
  return true;
}

bool Steering::holds_back(const Invocation& call) {
  SteeredThread& thread = call.thread->steered;
  if (call.meaning->form != Form::poll || due_steps(thread).empty() || !may_fail(call)) return false;
  for (PlannedStep& step : due_steps(thread)) {
    if (force_of(step) == Force::fail_poll && names(step, call) && step.answer > 0) {
      const Duration now = read_clock(CLOCK_MONOTONIC);
      if (thread.failing_since == Duration{}) thread.failing_since = now;
      step.answer = now - thread.failing_since > patience() / 2 ? 0 : step.answer - 1;
      progress_.show_holding_up();
      progress_.report(step, StepResult::taken);
      return true;
    }
    if (force_of(step) != Force::hold_polls || names(step, call)) continue;
    if (may_hold_poll(call)) return true;
    leave_plan(call, DepartureCause::missing_answer);
    break;
  }
  return false;
}

bool Steering::follow(const Invocation& call, const PlannedStep& step) {
  // Time for another thread to get from our wrapper into the library's queue.
  constexpr Duration head_start = std::chrono::milliseconds(20);
  std::optional<Duration> entered;
  const auto has_its_turn = [&] {
    const StepResult other = progress_.result_of(step.answer);
    drive_progress();  // so that the library has seen what that call sent
    if (other != StepResult::entered || force_of(step) == Force::follow) return other == StepResult::taken;
    entered = entered.value_or(read_clock(CLOCK_MONOTONIC));
    return read_clock(CLOCK_MONOTONIC) - *entered > head_start;
  };
  if (wait_up_to(patience(), has_its_turn)) return true;
  // It may hold a lock that the other thread could have had first: one that was taken before its first call, when it
  // was not known yet, or outside the executable, where locks are not watched.
  const bool bars_another = (call.thread->steered.ordinal == 0 && is_waiting_for_thread_lock()) ||
                            (force_of(step) == Force::follow_entry && !is_made_by_executable(call));
  leave_plan(call, bars_another ? DepartureCause::cannot_force : DepartureCause::missing_answer);
  let_go();
  return false;
}

bool Steering::accept_step(const Invocation& call, PlannedStep& step, Orders& orders) {
  switch (force_of(step)) {
    case Force::sender: {
      const Rank asked = call.logged.fixed.receive.peer;
      const auto sender = as<Rank>(step.answer);
      if (raw(sender) < 0 || (asked != Rank::any && asked != sender) || !can_receive_from(call, sender)) return false;
      orders.sender = &step;
      const bool exchanges = call.meaning->action == Action::send_receive;
      return exchanges ? ForcedSends::can_split(call, orders.rule) : call.meaning->form != Form::persistent;
    }
    case Force::withhold: orders.sender = &step; return can_hold(call, call.logged.fixed.receive.peer);
    case Force::request:
      orders.requests.push_back(step.answer);
      return call.has(Role::indices) && is_active(call, step.answer);
    case Force::succeed: orders.must_succeed = true; return true;
    case Force::follow:
    case Force::follow_entry: return follow(call, step);
    case Force::match_first:
      return call.meaning->action == Action::cancel && is_active(call, 0) &&
             insist(call, [&] { return held_.is_complete(call.abi->handle_at(call.pointer(Role::requests))); });
    case Force::lock_lazily: return orders.locks_lazily = call.binding->function == Function::Win_lock;
    case Force::await_poll: orders.retry_for = Duration(std::exchange(step.answer, 0)); return true;
    case Force::synchronous:
    case Force::buffered: {
      const SendRule rule = force_of(step) == Force::buffered ? SendRule::buffered : SendRule::synchronous;
      if (!ForcedSends::can_force(call, rule)) return false;
      orders.rule = rule;
      return true;
    }
    default: return true;
  }
}

Steering::Orders Steering::read_orders(const Invocation& call) {
  SteeredThread& thread = call.thread->steered;
  const auto for_all = as<SendRule>(plan_.sends);
  const SendRule rule = ForcedSends::can_force(call, for_all) ? for_all : SendRule::library;
  Orders orders{rule};
  for (PlannedStep& step : due_steps(thread)) {
    // Another poll is no departure unless it succeeds.
    const bool may_differ = call.meaning->form == Form::poll || is_optional(force_of(step));
    if (force_of(step) == Force::fail_poll || (may_differ && !names(step, call))) continue;
    progress_.report(step, StepResult::entered);
    if (names(step, call) && accept_step(call, step, orders)) continue;
    leave_plan(call, names(step, call) ? DepartureCause::cannot_force : DepartureCause::other_call);
    let_go();
    return {rule};
  }
  return orders;
}

// Narrows the source of a receive or probe to that of a message which it may take, if the plan or the held receives
// need that. False if the call is a poll, and there is no such message.
bool Steering::aim_at_message(Invocation& call, const Orders& orders) {
  const Envelope asked = Envelope::of(call);
  const auto aims_at = [&](Rank source) {
    const std::optional<Rank> found = held_.find_message({asked.comm, source, asked.tag});
    if (found) call.word(Role::source) = raw(*found);
    return found.has_value();
  };
  if (orders.sender != nullptr) {
    if (insist(call, [&] { return aims_at(as<Rank>(orders.sender->answer)); })) return true;
  }
  if (held_.empty() || !can_receive_from(call, asked.source)) return true;
  if (call.meaning->form == Form::poll) return aims_at(asked.source);
  wait_while_holding(call, [&] { return aims_at(asked.source); });
  return true;
}

int Steering::post_receive(Invocation& call, Entry real, const Orders& orders) {
  const Envelope envelope = Envelope::of(call);
  if (orders.sender == nullptr && !held_.competes_with(envelope)) return invoke(real, *call.words);
  if (can_hold(call, envelope.source)) return held_.hold(call, real, orders.sender);
  insist(call, [&] { return !held_.competes_with(envelope); });
  if (orders.sender != nullptr) {
    aim_at_message(call, orders);
    if (!progress_.is_abandoned()) progress_.report(*orders.sender, StepResult::taken);
  }
  return invoke(real, *call.words);
}

int Steering::send(Invocation& call, Entry real, const Orders& orders) {
  const bool exchanges = call.meaning->action == Action::send_receive;
  if (call.meaning->form != Form::blocking) {
    if (exchanges) return post_receive(call, real, {});
    return orders.rule != SendRule::library ? sends_.make_request(call, orders.rule) : invoke(real, *call.words);
  }
  const bool must_poll = orders.sender != nullptr || (!held_.empty() && call.meaning->mode != SendMode::buffered);
  if (orders.rule == SendRule::library && !must_poll) return invoke(real, *call.words);
  if (!ForcedSends::can_split(call, orders.rule)) {
    insist(call, [&] { return held_.empty(); });
    return invoke(real, *call.words);
  }
  ForcedSends::Started started;
  int code = sends_.start(call, orders.rule, started);
  if (code != 0) return code;
  if (exchanges) {
    aim_at_message(call, orders);
    code = ForcedSends::receive_half(call);
  }
  const int waited = wait_for(call, started.request);
  return code != 0 ? code : waited;
}

// Makes the call, and a poll that must succeed until it does.
int Steering::attempt(const Invocation& call, const Orders& orders, const auto& make_call) {
  int code = make_call();
  const auto succeeded = [&] { return code != 0 || !call.found_nothing(); };
  const auto retry = [&] { return code = make_call(), succeeded(); };
  if (orders.must_succeed && !succeeded()) insist(call, retry);
  if (orders.retry_for > Duration{} && !succeeded()) wait_up_to(orders.retry_for, retry);
  return code;
}

int Steering::complete(const Invocation& call, Entry real, const Orders& orders) {
  const auto is_complete = [&](std::size_t at) {
    return held_.is_complete(call.abi->handle_at(call.pointer(Role::requests), at));
  };
  if (!orders.requests.empty()) {
    if (insist(call, [&] { return std::ranges::all_of(orders.requests, is_complete); }))
      return held_.invoke_on_requests(call, real, orders.requests);
  }
  if (call.meaning->form == Form::blocking && !held_.empty()) {
    std::vector<std::size_t> active;
    for (std::size_t at = 0; at < call.requests.size(); ++at) {
      if (is_active(call, at)) active.push_back(at);
    }
    wait_while_holding(call, [&] {
      const bool needs_all = call.meaning->quantifier == Quantifier::all;
      return (std::erase_if(active, is_complete) > 0 && !needs_all) || active.empty();
    });
  }
  return attempt(call, orders, [&] { return held_.invoke_on_requests(call, real); });
}

// A collective cannot be polled. So every member tells of its arrival by a barrier, and one that holds a receive enters
// only after all others, who then need nothing more of it. On an intercommunicator a barrier tells too little.
void Steering::meet(const Invocation& call) {
  const bool synchronises = plan_.synchronise_collectives != 0 && can_synchronise(call.binding->function);
  if (!synchronises && plan_.holds_receives == 0) return;
  if (!held_.empty() && is_on_intercommunicator(call)) {
    tell(Topic::departure, call, DepartureCause::cannot_force);
    let_go();
  }
  Arrival arrival{call.handle(Role::comm)};
  if (ask<"PMPI_Ibarrier">(arrival.comm, &arrival.request) != 0) return let_go();
  if (synchronises) return static_cast<void>(wait_for(call, arrival.request));
  wait_while_holding(call, [&] {
    if (plan_.is_rerun()) progress_.show_holding_up();
    return held_.is_complete(call.abi->handle_at(&arrival.request));
  });
  const std::scoped_lock lock(mutex_);
  arrivals_.push_back(arrival);
  for (int done = 1; done != 0 && !arrivals_.empty();) {
    ask<"PMPI_Test">(&arrivals_.front().request, &done, call.abi->status_ignore);
    if (done != 0) arrivals_.pop_front();
  }
}

// Those on one communicator, or on all.
void Steering::finish_arrivals(const Invocation& call, Word comm) {
  std::list<Arrival> due;
  {
    const std::scoped_lock lock(mutex_);
    const auto is_due = [&](const Arrival& arrival) { return comm == Envelope::any_comm || arrival.comm == comm; };
    std::ranges::copy_if(arrivals_, std::back_inserter(due), is_due);
    arrivals_.remove_if(is_due);
  }
  for (Arrival& arrival : due) wait_for(call, arrival.request);
}

// Before a call that neither sends, receives nor completes.
void Steering::clear_way(const Invocation& call) {
  if (meets_on_communicator(call)) return meet(call);
  const std::optional<Word> ended = handle_ended_by(call);
  if (ended && call.meaning->action == Action::cancel) held_.prepare_cancel(*ended);
  if (ended && call.meaning->frees == Object::datatype) held_.keep_type(*ended);
  const auto is_in_the_way = [&] {
    const auto competes = [&](const Envelope& envelope) { return held_.competes_with(envelope); };
    return !held_.empty() && (!is_local(*call.meaning) || (ended && held_.uses(*ended)) ||
                              std::ranges::any_of(receives_started_by(call), competes));
  };
  if (is_in_the_way()) insist(call, [&] { return !is_in_the_way(); });
  if (ended && call.meaning->frees == Object::communicator) finish_arrivals(call, *ended);
  if (call.meaning->action != Action::finalize && call.meaning->variant != Variant::closes_session) return;
  if (call.logged.fixed.value > 0) return;
  finish_arrivals(call, Envelope::any_comm);
  sends_.finish();
}

// The result of a call that a fault takes the place of. No recording says how the program goes on from a new one.
std::optional<int> Steering::inject(Invocation& call) {
  const PlannedFault* fault = faults_.meet(call, call.thread->steered.pace);
  if (fault == nullptr) return std::nullopt;
  if (fault->is_new != 0) {
    if (!progress_.is_abandoned()) tell(Topic::fault, call);
    call.thread->steered.steps = {};
    call.thread->steered.expected.reset();
    let_go();
  }
  return InjectedFaults::break_call(*fault, call);
}

int Steering::perform(Invocation& call, Entry real) {
  Pace& pace = call.thread->steered.pace;
  const int code = steer(call, real);
  faults_.note_return(pace);
  return code;
}

int Steering::steer(Invocation& call, Entry real) {
  SteeredThread& thread = call.thread->steered;
  if ((!due_steps(thread).empty() || !held_.empty()) && !keep_up()) thread.steps = {};
  if (plan_.is_rerun() && fails_as_recorded(call)) return feign_failure(call);
  if (delays(call) || holds_back(call)) return feign_failure(call);
  const Orders orders = read_orders(call);
  if (const std::optional<int> code = inject(call)) return *code;
  if (orders.locks_lazily) return locks_.put_off(call, real);
  locks_.take_those_needed_by(call);
  switch (call.meaning->action) {
    case Action::send:
    case Action::send_receive: return send(call, real, orders);
    case Action::receive:
      if (call.meaning->form == Form::persistent) return invoke(real, *call.words);
      if (call.meaning->form == Form::immediate) return post_receive(call, real, orders);
      [[fallthrough]];
    case Action::probe:
    case Action::matched_probe:
      return attempt(call, orders,
                     [&] { return aim_at_message(call, orders) ? invoke(real, *call.words) : feign_failure(call); });
    case Action::complete:
    case Action::inspect: return complete(call, real, orders);
    default: clear_way(call); return attempt(call, orders, [&] { return held_.invoke_on_requests(call, real); });
  }
}

void Steering::finished(const Invocation& call) {
  SteeredThread& thread = call.thread->steered;
  faults_.note_finished(call);
  if (thread.is_unlisted) return;
  if (plan_.is_rerun()) check_against_record(call);
  const std::span<PlannedStep> due = due_steps(thread);
  const auto is_followed = [&](const PlannedStep& step) { return is_optional(force_of(step)) || names(step, call); };
  if (std::ranges::all_of(due, is_followed)) {
    for (const PlannedStep& step : due) {
      if (!holds_receive(step) && force_of(step) != Force::fail_poll && names(step, call))
        progress_.report(step, StepResult::taken);
    }
    thread.steps = thread.steps.subspan(due.size());
  } else {
    leave_plan(call, DepartureCause::other_call);
  }
  for (PlannedStep& delay : thread.delays) {
    if (delay.function == index(call.binding->function) && delay.ordinal > 0) --delay.ordinal;
  }
  const Action action = call.meaning->action;
  thread.has_probed = action == Action::probe || (thread.has_probed && action != Action::receive);
  ++thread.ordinal;
  thread.path = extend_path(thread.path, call.binding->function);
  thread.held_since = {};
  thread.failing_since = {};
  thread.lock_waits = 0;
}

}  // namespace mpirewind::recorder
