#include "sim/run/happens_before.hpp"

#include <algorithm>

namespace mpirewind {

HappensBefore::HappensBefore(const Trace& trace, Unit unit) : trace_(&trace), unit_(unit) {
  const auto nothing =
      std::make_shared<const Ticks>(unit == Unit::thread ? trace.threads.size() : trace.processes.size());
  for (std::size_t owner = 0; owner < nothing->size(); ++owner) now_.push_back({nothing, owner});
}

void HappensBefore::Clock::learn(const Clock& other) {
  Ticks known = *others;
  other.add_to(known);
  others = std::make_shared<const Ticks>(std::move(known));
}

void HappensBefore::entered(const Machine& machine, EventRef event, const Call& call) {
  if (unit_ != Unit::thread) return;
  const std::vector<ThreadId>& threads = (*trace_)[(*trace_)[event.thread].process].threads;
  if (event.position == 0) clock_of(event.thread).learn(clock_of(threads.front()));
  if (event.thread != threads.front() || semantics(call.function).pattern == Pattern::none) return;
  for (const ThreadId other : threads) {
    const bool is_news = !clock_of(other).precedes(clock_of(event.thread));
    if (is_news && machine.phase(other) == Phase::ended) clock_of(event.thread).learn(clock_of(other));
  }
}

void HappensBefore::Clock::add_to(Ticks& ticks) const {
  if (!others) return;
  std::ranges::transform(ticks, *others, ticks.begin(), std::ranges::max);
  ticks[owner] = std::max(ticks[owner], own);
}

bool HappensBefore::starts_before(OperationId one, OperationId other) const {
  return started_[index(one)].clock.precedes(started_[index(other)].clock);
}

HappensBefore::Clock HappensBefore::mark(ThreadId thread) {
  ++clock_of(thread).own;
  return clock_of(thread);
}

HappensBefore::Started& HappensBefore::start(const Machine& machine, OperationId operation) {
  started_.resize(std::max(started_.size(), index(operation) + 1));
  return started_[index(operation)] = {mark(machine[operation].origin.thread)};
}

void HappensBefore::joined(const Machine& machine, CollectiveId collective, std::uint32_t member) {
  std::shared_ptr<Instance>& instance = instances_[collective];
  if (machine[collective].entered == 1)
    instance = std::make_shared<Instance>(Instance{std::vector<Clock>(machine[collective].participants.size())});
  Started& part = start(machine, machine[collective].participants[member].operation);
  part.instance = instance;
  instance->entries[member] = part.clock;
  instance->of_all.reset();
}

void HappensBefore::matched(const Machine& machine, OperationId send, OperationId receive) {
  probed(machine, send, receive);
  if (machine[send].mode == SendMode::synchronous) started_[index(send)].partner = started_[index(receive)].clock;
}

void HappensBefore::probed(const Machine& /*machine*/, OperationId send, OperationId probe) {
  started_[index(probe)].partner = started_[index(send)].clock;
}

void HappensBefore::left(const Machine& machine, EventRef event, const Call& /*call*/) {
  for (const OperationId id : machine.requests().returned_by(event.thread, machine.state())) {
    const Operation& operation = machine[id];
    // A cancelled send was never started, so its number may still stand for an earlier operation.
    if (operation.role == Role::participant) {
      learn_from_collective(machine, operation, *started_[index(id)].instance, clock_of(event.thread));
    } else if (operation.matched && started_[index(id)].partner.others) {
      clock_of(event.thread).learn(started_[index(id)].partner);
    }
  }
}

// A member hears from those whose data it needs. Collectives without data wait for all in the libraries that we know.
void HappensBefore::learn_from_collective(const Machine& machine, const Operation& part, Instance& instance,
                                          Clock& clock) {
  // A start lacks the arguments, and is taken to hear from all.
  const Call call = machine.program().call(part.origin);
  if (semantics(call.function).form == Form::persistent) return;
  const Pattern pattern = semantics(call.function).pattern;
  const Communicator& comm = machine[part.comm];
  Ticks known = *clock.others;
  const bool from_all = pattern <= Pattern::loose || (pattern == Pattern::allreduce && !comm.is_inter());
  if (from_all && !instance.of_all) {
    Ticks all(known.size());
    for (const Clock& entry : instance.entries) entry.add_to(all);
    instance.of_all = std::make_shared<const Ticks>(std::move(all));
  }
  if (from_all) {
    Clock{instance.of_all, clock.owner}.add_to(known);
  } else {
    for (const Inflow& flow : inflows(machine.program(), comm, {part.member, call}))
      instance.entries[flow.from].add_to(known);
  }
  clock.others = std::make_shared<const Ticks>(std::move(known));
}

}  // namespace mpirewind
