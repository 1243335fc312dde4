#include "sim/run/timed/bridges.hpp"

#include <algorithm>
#include <utility>

namespace mpirewind {
namespace {

Action action_at(const Program& program, EventRef event) { return semantics(program.call(event).function).action; }

std::vector<ProcessId> processes_in(const Trace& trace, JobId job) {
  std::vector<ProcessId> processes(job == JobId::none ? 0 : trace[job].size);
  for (std::size_t rank = 0; rank < processes.size(); ++rank)
    processes[rank] = as<ProcessId>(index(trace[job].first) + rank);
  return processes;
}

}  // namespace

EventRef Bridges::leading_call(CollectiveId collective) const {
  const CollectiveInstance& instance = (*machine_)[collective];
  return instance.participants[instance.leader_in((*machine_)[instance.comm])].event;
}

// The launcher needs as long to start a job as the root's spawn took, and some time even where the trace has none.
// Without that a parent would outrun all its children.
void Bridges::prepare_spawn(const mpi::Step& step) {
  if (step.call.items == ListId::none) return;
  const Duration took = machine_->program().timing(step.event).duration;
  const OperationId launching = machine_->begin_transfer(step.event, step.process);
  machine_->await(launching);
  events_->at(events_->now() + std::max<Duration>(took, std::chrono::milliseconds(1)),
              [this, launching] { machine_->end_transfer(launching); });
}

void Bridges::lead(CollectiveId collective, EventQueue::Task then) {
  leaders_[collective].then = std::move(then);
  advance(collective);
}

OperationId Bridges::await(Leader& side, ProcessId peer) {
  const OperationId transfer = machine_->begin_transfer(side.call, peer);
  machine_->await(transfer);
  ++side.awaited;
  return transfer;
}

void Bridges::pair(CollectiveId collective, const OtherSide& other) {
  const Program& program = machine_->program();
  const auto face = [&](CollectiveId own, const OtherSide& opposite) {
    Leader& side = leaders_[own];
    side.other = opposite;
    side.call = leading_call(own);
    if (opposite.collective != CollectiveId::none)
      side.transfer = await(side, program.process_of(leading_call(opposite.collective).thread));
    for (const ProcessId child : processes_in(program.trace(), opposite.children))
      children_[child] = {own, await(side, child)};
  };
  face(collective, other);
  if (other.collective != CollectiveId::none) face(other.collective, {.collective = collective});
  advance(collective);
  if (other.collective != CollectiveId::none) advance(other.collective);
}

void Bridges::advance(CollectiveId collective) {
  Leader& side = leaders_.at(collective);
  if (!side.then || !side.other) return;
  if (action_at(machine_->program(), side.call) == Action::accept && side.awaited > 0) return;
  if (!std::exchange(side.has_spoken, true)) speak(side);
  if (side.awaited == 0) leaders_.extract(collective).mapped().then();
}

void Bridges::speak(const Leader& side) {
  const Program& program = machine_->program();
  const ProcessId leader = program.process_of(side.call.thread);
  const auto [opposite, job] = side.other.value();
  if (opposite != CollectiveId::none) {
    const OperationId transfer = leaders_.at(opposite).transfer;
    return send(side.call, leader, (*machine_)[transfer].owner, transfer,
                [this, to = opposite, transfer] { hear(to, transfer); });
  }
  for (const ProcessId child : processes_in(program.trace(), job))
    send(side.call, leader, child, children_.at(child).transfer, [this, child] { launch(child); });
}

bool Bridges::is_unlaunched(ProcessId process) const {
  const auto child = children_.find(process);
  return child != children_.end() && !child->second.launched;
}

void Bridges::launch(ProcessId child) {
  const Program& program = machine_->program();
  const std::vector<ThreadId>& threads = program.trace()[child].threads;
  children_.at(child).launched = true;
  for (const ThreadId thread : threads) machine_->resume(thread);
  const auto initialises = [&](ThreadId thread) {
    return program.length(thread) > 0 && action_at(program, {thread, 0}) == Action::init;
  };
  if (std::ranges::none_of(threads, initialises)) report(child, leaders_.at(children_.at(child).parents).call);
}

void Bridges::enter(EventRef event) {
  if (event.position > 0) return;
  const ProcessId process = machine_->program().process_of(event.thread);
  if (children_.contains(process) && action_at(machine_->program(), event) == Action::init) report(process, event);
}

void Bridges::report(ProcessId child, EventRef call) {
  const Child started = children_.extract(child).mapped();
  send(call, child, (*machine_)[started.transfer].owner, started.transfer,
       [this, started] { hear(started.parents, started.transfer); });
}

void Bridges::send(EventRef call, ProcessId from, ProcessId to, OperationId transfer, EventQueue::Task on_arrival) {
  const TimedMessage message{.from = from, .to = to, .origin = call, .send = transfer};
  transfers_->move(message, transfers_->clear(message), std::move(on_arrival));
}

void Bridges::hear(CollectiveId collective, OperationId transfer) {
  machine_->end_transfer(transfer);
  --leaders_.at(collective).awaited;
  advance(collective);
}

}  // namespace mpirewind
