#include "traces/recorder/steering.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "traces/log/launcher.hpp"
#include "traces/recorder/state.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

// Jobs are numbered in the order in which they start. The first process of each claims the next link in the folder.
std::uint64_t claim_job_number(const std::string& folder) {
  const Launch launch = current_launch();
  std::string name = launch.launch + "-" + launch.world + "-" + std::to_string(launch.size);
  std::ranges::replace(name, '/', '_');
  // Worlds of one name are told apart by how often this rank has started in them.
  const std::string starts = folder + "/start-" + name + "-" + std::to_string(launch.rank) + "-";
  std::uint64_t turn = 0;
  while (symlink("claimed", (starts + std::to_string(turn)).c_str()) != 0 && errno == EEXIST) ++turn;
  name += "-" + std::to_string(turn);
  for (std::uint64_t job = 0;; ++job) {
    const std::string link = folder + "/job-" + std::to_string(job);
    if (symlink(name.c_str(), link.c_str()) == 0 || errno != EEXIST) return job;
    std::string claimed(name.size() + 1, '\0');
    claimed.resize(std::max<ssize_t>(readlink(link.c_str(), claimed.data(), claimed.size()), 0));
    if (claimed == name) return job;
  }
}

Force force_of(const PlannedStep& step) { return as<Force>(step.force); }

std::span<PlannedStep> due_steps(SteeredThread& thread) {
  std::size_t end = thread.next;
  while (end < thread.steps.size() && thread.steps[end].ordinal <= thread.ordinal) ++end;
  return std::span(thread.steps).subspan(thread.next, end - thread.next);
}

bool names(const PlannedStep& step, const Invocation& call) {
  const LoggedSide& receive = call.logged.fixed.receive;
  const std::int64_t first_request = call.requests.empty() ? 0 : raw(call.requests[0]);
  const Word address = call.site->addresses.empty() ? 0 : call.site->addresses[0];
  return step.function == index(call.binding->function) &&
         step.subject == subject_of_poll(*call.meaning, first_request, receive.peer, receive.tag) &&
         (step.offset == 0 || step.offset == address - module_at(address).bias);
}

// MPI 3.1, 3.7.3: a test of requests that are null or inactive succeeds.
bool may_fail(const Invocation& call) {
  if (!call.has(Role::requests) && !call.has(Role::request)) return call.logged.fixed.receive.peer != Rank::null;
  const auto lock = lock_state();
  return std::ranges::any_of(call.requests,
                             [](Handle request) { return raw(request) >= 0 && state->requests[request].active; });
}

void drive_progress() {
  int flag = 0;
  ask<"PMPI_Iprobe">(state->abi.any_source, Abi::any_tag, state->abi.comm_self, &flag, state->abi.status_ignore);
}

int feign_failure(const Invocation& call) {
  drive_progress();
  *call.pointer<int>(call.has(Role::flag) ? Role::flag : Role::done) = 0;
  if (call.meaning->quantifier == Quantifier::any) *call.pointer<int>(Role::indices) = Abi::undefined;
  return 0;
}

int complete_one(const Invocation& call, std::size_t position) {
  *call.pointer<int>(Role::indices) = static_cast<int>(position);
  for (const Role role : {Role::flag, Role::done}) {
    if (call.has(role)) *call.pointer<int>(role) = 1;
  }
  return ask<"PMPI_Wait">(call.word(Role::requests) + position * call.abi->handle_size(),
                          call.word(call.has(Role::status) ? Role::status : Role::statuses));
}

}  // namespace

std::unique_ptr<Steering> Steering::load(int rank) {
  const std::string path = environment("MPIREWIND_PLAN");
  if (path.empty()) return nullptr;
  auto steering = std::make_unique<Steering>();
  try {
    const std::string bytes = read_small_file(path);
    Decoder(bytes).get(steering->plan_);
  } catch (const Undecodable&) {
    say("the run is not forced: cannot read the plan " + path);
    return nullptr;
  }
  const std::string folder = environment("MPIREWIND_DIR");
  const std::uint64_t job = claim_job_number(folder);
  std::erase_if(steering->plan_.steps, [&](const PlannedStep& step) { return step.job != job || step.rank != rank; });
  steering->results_ = open((folder + "/" + step_results_file).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  return steering;
}

void Steering::attach(SteeredThread& thread, std::uint32_t number) const {
  for (const PlannedStep& step : plan_.steps) {
    if (step.thread == number && force_of(step) != Force::synchronise) thread.steps.push_back(step);
  }
}

void Steering::report(const PlannedStep& step, StepResult result) const {
  [[maybe_unused]] const ssize_t written = pwrite(results_, &result, 1, static_cast<off_t>(step.number));
}

void Steering::leave_plan(SteeredThread& thread) const {
  for (const PlannedStep& step : due_steps(thread)) report(step, StepResult::departed);
  thread.next = thread.steps.size();
}

bool Steering::wait_until(const auto& ready) const {
  constexpr useconds_t pause_us = 100;
  const Duration deadline = read_clock(CLOCK_MONOTONIC) + Duration(plan_.patience_ns);
  while (!ready()) {
    if (read_clock(CLOCK_MONOTONIC) > deadline) return false;
    usleep(pause_us);
  }
  return true;
}

// A poll may fail for a while, but not for ever (MPI 3.1, 3.7.4).
bool Steering::holds_back(Invocation& call, std::span<PlannedStep> steps) const {
  if (call.meaning->form != Form::poll || !may_fail(call)) return false;
  for (PlannedStep& step : steps) {
    if (force_of(step) == Force::fail_poll && names(step, call) && step.answer > 0) {
      report(step, --step.answer == 0 ? StepResult::taken : StepResult::entered);
      return true;
    }
    if (force_of(step) != Force::hold_polls || names(step, call)) continue;
    Duration& since = call.thread->steered.held_since;
    if (since == Duration{}) since = read_clock(CLOCK_MONOTONIC);
    if (read_clock(CLOCK_MONOTONIC) - since < Duration(plan_.patience_ns)) return true;
  }
  return false;
}

// Only the source is narrowed. Narrowing the tag could take a message before an earlier one of the same sender.
bool Steering::pick_sender(Invocation& call, const PlannedStep& step) const {
  const LoggedSide& receive = call.logged.fixed.receive;
  const Handle comm = call.logged.fixed.comm;
  if (!call.has(Role::source) || call.meaning->form == Form::persistent || raw(comm) < 0) return false;
  if (receive.peer != Rank::any && raw(receive.peer) != step.answer) return false;
  if (const auto lock = lock_state(); static_cast<std::size_t>(step.answer) >= state->comms[comm].peers()) return false;
  // A call that only receives can look first, and stay a wildcard if the message never comes.
  if (call.meaning->form != Form::immediate && call.meaning->action != Action::send_receive) {
    RawStatus status;
    const bool came = wait_until([&] {
      int flag = 0;
      ask<"PMPI_Iprobe">(step.answer, call.integer(Role::receive_tag), call.handle(Role::comm), &flag, &status);
      return flag != 0;
    });
    if (!came || (step.tag != raw(Tag::none) && step.tag != raw(call.abi->status(&status).tag))) return false;
  }
  call.word(Role::source) = step.answer;
  return true;
}

bool Steering::prepare(Invocation& call, const PlannedStep& step) const {
  switch (force_of(step)) {
    case Force::sender: return pick_sender(call, step);
    case Force::request: {
      const auto position = static_cast<std::size_t>(step.answer);
      if (!call.has(Role::indices) || position >= call.requests.size() || raw(call.requests[position]) < 0)
        return false;
      if (const auto lock = lock_state(); !state->requests[call.requests[position]].active) return false;
      return wait_until([&] {
        int flag = 0;
        RawStatus status;
        ask<"PMPI_Request_get_status">(call.abi->handle_at(call.pointer(Role::requests), position), &flag, &status);
        return flag != 0;
      });
    }
    case Force::follow:
      return wait_until([&] {
        drive_progress();
        StepResult result = StepResult::unreached;
        return pread(results_, &result, 1, step.answer) == 1 && result == StepResult::taken;
      });
    case Force::synchronous: return ForcedSends::can_force(call, SendRule::synchronous);
    case Force::buffered: return ForcedSends::can_force(call, SendRule::buffered);
    default: return true;
  }
}

const PlannedStep* Steering::synchronise(const Invocation& call) {
  const Handle comm = call.logged.fixed.comm;
  if (!can_synchronise(call.binding->function) || raw(comm) < 0) return nullptr;
  std::uint64_t ordinal = 0;
  {
    const std::scoped_lock lock(mutex_);
    ordinal = collectives_[comm]++;
  }
  const auto step = std::ranges::find_if(plan_.steps, [&](const PlannedStep& planned) {
    return force_of(planned) == Force::synchronise && planned.comm == raw(comm) && planned.ordinal == ordinal;
  });
  const bool planned = step != plan_.steps.end();
  if (planned) report(*step, StepResult::entered);
  if (planned || plan_.synchronise_collectives != 0) ask<"PMPI_Barrier">(call.handle(Role::comm));
  return planned ? &*step : nullptr;
}

int Steering::perform(Invocation& call, Entry real) {
  SteeredThread& thread = call.thread->steered;
  if (holds_back(call, due_steps(thread))) return feign_failure(call);
  if (call.meaning->action == Action::finalize) sends_.finish();

  auto rule = as<SendRule>(plan_.sends);
  const PlannedStep* request = nullptr;
  bool retries = false;
  for (const PlannedStep& step : due_steps(thread)) {
    const Force force = force_of(step);
    // Another poll is no departure unless it succeeds.
    if (force == Force::fail_poll || (call.meaning->form == Form::poll && !names(step, call))) continue;
    report(step, StepResult::entered);
    if (!names(step, call) || !prepare(call, step)) {
      leave_plan(thread);
      break;
    }
    if (force == Force::request) request = &step;
    if (force == Force::synchronous) rule = SendRule::synchronous;
    if (force == Force::buffered) rule = SendRule::buffered;
    retries |= call.meaning->form == Form::poll && (force == Force::succeed || force == Force::sender);
  }

  if (request != nullptr) return complete_one(call, request->answer);
  if (ForcedSends::can_force(call, rule)) return sends_.perform(call, rule);
  const PlannedStep* synchronised = synchronise(call);
  int code = invoke(real, *call.words);
  const auto succeeded = [&] {
    return code != 0 || !call.found_nothing() || (code = invoke(real, *call.words), false);
  };
  if (retries && !wait_until(succeeded) && code == 0 && call.found_nothing()) leave_plan(thread);
  if (synchronised != nullptr) report(*synchronised, StepResult::taken);
  return code;
}

void Steering::finished(const Invocation& call) const {
  SteeredThread& thread = call.thread->steered;
  const std::span<PlannedStep> due = due_steps(thread);
  const bool followed = std::ranges::all_of(due, [&](const PlannedStep& step) {
    return force_of(step) == Force::fail_poll ? step.answer <= 0 : names(step, call);
  });
  if (followed) {
    for (const PlannedStep& step : due) report(step, StepResult::taken);
    thread.next += due.size();
  } else {
    leave_plan(thread);
  }
  ++thread.ordinal;
  thread.held_since = {};
}

}  // namespace mpirewind::recorder
