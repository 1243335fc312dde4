#include "sim/mpi/handlers.hpp"

#include <algorithm>
#include <utility>

#include "sim/mpi/machine.hpp"
#include "sim/program/hash.hpp"

namespace mpirewind::mpi {
namespace {

constexpr unsigned sender_bits = 32;

std::int64_t answer_for(const Handlers::Stray& stray) {
  return std::int64_t{stray.wanted + 1} << sender_bits | raw(stray.sender);
}

std::vector<OperationId> operations_of(const EventLoop::Branch& branch, ProcessId process, const Requests& requests,
                                       const State& state) {
  std::vector<OperationId> operations;
  for (const NamedRequest& named : branch.awaited) {
    const Request* request = requests.find(process, named, state);
    for (const OperationId part : request == nullptr ? Request().parts() : request->parts()) {
      if (part != OperationId::none) operations.push_back(part);
    }
  }
  return operations;
}

void stop_waiting(ThreadState& thread, State& state) {
  for (const OperationId id : thread.awaited) state[id].waiter = ThreadId::none;
  thread.awaited.clear();
  thread.incomplete = 0;
  thread.selecting = thread.waits_for_any = thread.inside = false;
}

}  // namespace

Operation Handlers::probe_for(const EventLoop::Wanted& wanted, ThreadId thread, const State& state) {
  const ProcessId owner = state[thread].process;
  const auto [comm, member] = state.comms.membership(owner, wanted.comm);
  return {.role = Role::probe,
          .owner = owner,
          .peer = comm == CommId::none ? ProcessId::none : state[comm].process_of(member, wanted.source),
          .comm = comm,
          .member = member,
          .source = wanted.source,
          .tag = wanted.tag,
          .origin = {thread, wanted.call}};
}

std::optional<Handlers::Stray> Handlers::stray_of(std::int64_t answer) {
  if (answer >> sender_bits <= 0) return std::nullopt;
  return Stray{static_cast<std::uint32_t>(answer >> sender_bits) - 1, as<Rank>(answer & INT32_MAX)};
}

EventRef Handlers::select_of(const Program& program, const Choice& choice) {
  const EventLoop* loop = program.event_loop_at(choice.event);
  if (loop == nullptr) return choice.event;
  const std::optional<Stray> stray = stray_of(choice.answer);
  return {loop->thread, stray ? loop->wanted[stray->wanted].call : loop->branches[choice.answer].select};
}

bool Handlers::Progress::has_run(Number branch) const {
  return branch < first_left || std::ranges::binary_search(ahead, branch);
}

bool Handlers::Progress::is_ready_for(Number branch) const {
  const EventLoop::Branch& wanted = loop->branches[branch];
  return wanted.since <= first_left && std::ranges::all_of(wanted.after, [&](Number one) { return has_run(one); });
}

std::optional<Handlers::Number> Handlers::Progress::next_of(const Slice<Number>& branches) const {
  for (std::size_t nth = branches.count_before(first_left); nth < branches.size(); ++nth) {
    if (!has_run(branches[nth])) return branches[nth];
  }
  return std::nullopt;
}

bool Handlers::Progress::asks_for(const EventLoop::Wanted& wanted) const {
  return wanted.since <= first_left && (wanted.persists || next_of(wanted.branches));
}

void Handlers::Progress::add_candidates(Number since) {
  const Slice<EventLoop::Dependant>& all = loop->dependants;
  for (std::size_t nth = all.count_before(since, &EventLoop::Dependant::since);
       nth < all.size() && all[nth].since == since; ++nth)
    candidates.insert(std::ranges::upper_bound(candidates, all[nth].branch), all[nth].branch);
}

void Handlers::Progress::enter(Number branch) {
  entering = branch;
  ahead.insert(std::ranges::upper_bound(ahead, branch), branch);
  auto rest = ahead.begin();
  for (; rest != ahead.end() && *rest == first_left; ++rest) ++first_left;
  ahead.erase(ahead.begin(), rest);
  const auto [own, after_own] = std::equal_range(candidates.begin(), candidates.end(), branch);
  candidates.erase(own, after_own);
  add_candidates(branch + 1);
}

bool Handlers::is_regular(ThreadId thread, std::int64_t answer) const {
  const Progress& progress = threads_.at(thread);
  const EventLoop& loop = *progress.loop;
  return !stray_of(answer) && !(loop.last_ends_it && answer + 1 == loop.size() && progress.turns() + 1 < loop.size());
}

Question Handlers::question_of(ThreadId thread) const {
  const Progress& progress = threads_.at(thread);
  return {.freedom = Freedom::handler,
          .event = {thread, progress.loop->branches[progress.first_left].select},
          .part = progress.turns(),
          .recorded = progress.first_left};
}

std::vector<Option> Handlers::options_of(ThreadId thread, const State& state, std::optional<std::int64_t> only) const {
  const Progress& progress = threads_.at(thread);
  const EventLoop& loop = *progress.loop;
  const EventLoop::Branch* alone = only && !stray_of(*only) ? &loop.branches[*only] : nullptr;
  std::vector<Option> options;
  const auto offer_if_complete = [&](Number branch) {
    if (!progress.is_ready_for(branch)) return;
    const auto awaited = operations_of(loop.branches[branch], state[thread].process, state.machine->requests(), state);
    if (std::ranges::none_of(awaited, [&](OperationId id) { return state.is_incomplete(id); }))
      options.push_back({branch});
  };
  if (alone != nullptr && !alone->wanted && *only == progress.first_left) {
    offer_if_complete(progress.first_left);
    return options;
  }
  for (std::uint32_t place = 0; place < loop.wanted.size(); ++place) {
    if ((alone != nullptr && alone->wanted != place) || !progress.asks_for(loop.wanted[place])) continue;
    Operation probe = probe_for(loop.wanted[place], thread, state);
    if (alone != nullptr) probe.source = alone->taken.source;
    for (const Option& sender : state.machine->matching().messages_for(probe, state)) {
      const Operation& message = state[sender.operation];
      const std::optional<Number> branch = progress.next_of(loop.chain_for(place, message.source, message.tag));
      if (branch ? !progress.is_ready_for(*branch) : std::ranges::count(loop.interchangeable, message.origin) > 0)
        continue;
      options.push_back({branch ? *branch : answer_for({place, message.source}), sender.operation});
    }
  }
  std::ranges::for_each(progress.candidates, offer_if_complete);
  std::ranges::sort(options, {}, &Option::answer);
  return options;
}

bool Handlers::steer(ThreadId thread, Requests& requests, State& state) {
  ThreadState& now = state[thread];
  const auto make = [&](Progress& progress, const EventLoop::Calls& calls) {
    for (const NamedRequest& request : calls.requests) requests.recall(now.process, request, state);
    now.position = calls.first;
    progress.stop = calls.end;
  };
  for (;;) {
    auto entry = threads_.find(thread);
    if (entry == threads_.end()) {
      const EventLoop* loop = state.program->event_loop_at(state.cursor(thread));
      if (loop == nullptr) return true;
      entry = threads_.emplace(thread, Progress{.loop = loop, .stop = now.position}).first;
      entry->second.add_candidates(0);
    }
    Progress& progress = entry->second;
    const EventLoop& loop = *progress.loop;
    if (now.selection) return true;
    if (const auto entered = std::exchange(progress.entering, std::nullopt)) {
      make(progress, loop.branches[*entered].handler);
    } else if (!now.selecting && now.position != progress.stop) {
      return true;
    } else if (progress.sequels < progress.first_left) {
      make(progress, loop.branches[progress.sequels++].sequel);
    } else if (progress.first_left == loop.size()) {
      now.position = loop.end;
      threads_.erase(entry);
    } else if (!select(thread, progress, requests, state)) {
      if (progress.answer) leave_loop(thread, *progress.answer, state);
      return false;
    }
  }
}

// False if the thread has to wait, or has got an answer that takes it out of the recording.
bool Handlers::select(ThreadId thread, Progress& progress, Requests& requests, State& state) {
  ThreadState& now = state[thread];
  const EventLoop& loop = *progress.loop;
  const bool begins = !std::exchange(now.selecting, true);
  if (begins) {
    now.position = loop.branches[progress.first_left].select;
    now.inside = now.waits_for_any = true;
    now.fidelity = state.anomalies.fidelity();
  }
  Question question = question_of(thread);
  if (const auto only = progress.answer ? no_answer : state.driver->insist(*state.machine, question);
      only != no_answer) {
    question.options = options_of(thread, state, only == question.recorded ? only : std::nullopt);
    progress.answer = state.ask(question);
  }
  if (!progress.answer) {
    const auto await = [&](Number branch) {
      for (const OperationId id : operations_of(loop.branches[branch], now.process, requests, state))
        state.await(thread, id);
    };
    if (begins) await(progress.first_left);
    for (std::size_t nth = 0; begins && nth < progress.candidates.size(); ++nth) {
      if (progress.is_ready_for(progress.candidates[nth])) await(progress.candidates[nth]);
    }
    now.phase = Phase::blocked;
    return false;
  }
  stop_waiting(now, state);
  const std::int64_t answer = *progress.answer;
  if (answer != question.recorded) state.anomalies.note_change();
  const std::optional<Stray> stray = stray_of(answer);
  std::optional<Number> number = static_cast<Number>(answer);
  // A loop that counts its messages takes this one in place of another.
  if (stray) {
    const std::optional<Number> next = progress.next_of(loop.wanted[stray->wanted].branches);
    number = !loop.last_ends_it && next && progress.is_ready_for(*next) ? next : std::nullopt;
  }
  if (!number) {
    now.position = loop.wanted[stray->wanted].call;
    now.selection = {.sender = stray->sender, .is_recorded_order = false};
    return false;
  }
  const EventLoop::Branch& branch = loop.branches[*number];
  now.position = branch.select;
  now.selection = {.sender = stray           ? stray->sender
                             : branch.wanted ? branch.taken.source
                                             : Rank::none,
                   .index = branch.index,
                   .request = branch.index && !branch.awaited.empty() ? branch.awaited.front().handle : Handle::none,
                   .is_recorded_order = answer == question.recorded};
  if (!stray && !is_regular(thread, answer)) return false;
  for (const NamedRequest& request : branch.awaited) requests.recall(now.process, request, state);
  progress.answer.reset();
  progress.enter(*number);
  return true;
}

// It has taken a message for which it has no branch, or its last branch before others.
void Handlers::leave_loop(ThreadId thread, std::int64_t answer, State& state) const {
  const EventLoop& loop = loop_of(thread);
  const bool is_early = stray_of(answer).has_value();
  for (const Option& option : loop.is_exchange ? options_of(thread, state) : std::vector<Option>()) {
    if (is_early ? option.answer != answer : option.operation == OperationId::none || stray_of(option.answer)) continue;
    const Position probe = is_early ? state[thread].position : loop.branches[option.answer].select;
    state.anomalies.note(
        Crossing{state[option.operation].origin, {thread, probe}, {thread, loop.branches.back().select}, is_early});
    state[thread].phase = Phase::off_trace;
    return;
  }
  state.leave_trace(thread);
}

std::vector<std::vector<Operation>> Handlers::alternatives(ThreadId thread, const Requests& requests,
                                                           const State& state) const {
  const Progress& progress = threads_.at(thread);
  const EventLoop& loop = *progress.loop;
  std::vector<std::vector<Operation>> all;
  for (const Number branch : progress.candidates) {
    if (!progress.is_ready_for(branch)) continue;
    all.emplace_back();
    for (const OperationId id : operations_of(loop.branches[branch], state[thread].process, requests, state)) {
      if (state.is_incomplete(id)) all.back().push_back(state[id]);
    }
  }
  for (const EventLoop::Wanted& wanted : loop.wanted) {
    if (!progress.asks_for(wanted)) continue;
    if (const Operation probe = probe_for(wanted, thread, state); probe.comm != CommId::none) all.push_back({probe});
  }
  return all;
}

bool Handlers::may_owe_sequel(ThreadId thread) const {
  const auto entry = threads_.find(thread);
  if (entry == threads_.end()) return false;
  const Progress& progress = entry->second;
  const auto first = progress.loop->branches.begin();
  return std::any_of(first + progress.sequels, first + progress.turns(),
                     [](const EventLoop::Branch& branch) { return branch.sequel.first < branch.sequel.end; }) &&
         !progress.ahead.empty();
}

void Handlers::list_questions(std::vector<Question>& open, const State& state) const {
  for (const auto& [thread, progress] : threads_) {
    if (!state[thread].selecting || state[thread].phase != Phase::blocked) continue;
    open.push_back(question_of(thread));
    open.back().options = options_of(thread, state);
  }
}

bool Handlers::take(const Choice& choice, State& state) {
  const ThreadId thread = choice.event.thread;
  if (!state[thread].selecting || state[thread].phase != Phase::blocked) return false;
  Question question = question_of(thread);
  question.options = options_of(thread, state, choice.answer == question.recorded ? question.recorded : std::nullopt);
  if (question.with(choice.answer) != choice || !question.offers(choice.answer)) return false;
  threads_.at(thread).answer = choice.answer;
  state.wake(thread);
  return true;
}

std::optional<std::int64_t> Handlers::recorded_answer(const Choice& choice, const State& state) const {
  const auto entry = threads_.find(choice.event.thread);
  if (entry != threads_.end() && entry->second.turns() == choice.part) return entry->second.first_left;
  const EventLoop* loop = state.program->event_loop_at(choice.event);
  if (loop == nullptr) return std::nullopt;
  return loop->branch_from(choice.event.position);
}

// Whoever follows this process's waits finds those that can bring its other messages and requests.
std::vector<ProcessId> Handlers::later_sources(const Question& question, const State& state) const {
  const Progress& progress = threads_.at(question.event.thread);
  const auto may_come = [&](const EventLoop::Wanted& wanted) { return progress.asks_for(wanted); };
  const ThreadState& thread = state[question.event.thread];
  const bool waits = thread.incomplete > 0 || std::ranges::any_of(progress.loop->wanted, may_come);
  return waits ? std::vector{thread.process} : std::vector<ProcessId>();
}

std::uint64_t Handlers::fingerprint(const State& /*state*/) const {
  std::uint64_t sum = 0;
  for (const auto& [thread, progress] : threads_) {
    sum += hash_of(thread, progress.first_left, progress.sequels, progress.entering.value_or(UINT32_MAX));
    for (const Number branch : progress.ahead) sum += hash_of(thread, branch);
  }
  return sum;
}

}  // namespace mpirewind::mpi
