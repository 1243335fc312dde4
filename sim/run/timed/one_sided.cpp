#include "sim/run/timed/one_sided.hpp"

#include <memory>
#include <utility>

namespace mpirewind {
namespace {

// Each transfer under way slows SimGrid's handling of all others, and an epoch can hold millions of accesses. So the
// later ones wait their turn, as they do in an adapter's queue.
constexpr std::uint32_t moving_exchanges_max = 256;

enum class Flow : std::uint8_t { to_target, from_target, both_ways };

Flow flow_of(const Call& call) {
  switch (call.function) {
    case Function::Put:
    case Function::Rput:
    case Function::Accumulate:
    case Function::Raccumulate: return Flow::to_target;
    case Function::Get:
    case Function::Rget: return Flow::from_target;
    default: return call.reduction == Reduction::no_op ? Flow::from_target : Flow::both_ways;
  }
}

bool is_atomic(const Call& call) {
  return call.function != Function::Put && call.function != Function::Rput && call.function != Function::Get &&
         call.function != Function::Rget;
}

// It waits only until the origin's buffers are free.
bool completes_locally(const mpi::Step& step) {
  return step.meaning.action == Action::window_complete || step.call.function == Function::Win_flush_local ||
         step.call.function == Function::Win_flush_local_all;
}

bool completes_remotely(const mpi::Step& step) {
  return step.meaning.action == Action::window_unlock || step.call.function == Function::Win_flush ||
         step.call.function == Function::Win_flush_all;
}

bool asks_for_lock(const mpi::Step& step) {
  return step.meaning.action == Action::window_lock && !step.call.assertions.has(Assertion::nocheck);
}

}  // namespace

bool has_window_traffic(const Call& call) {
  const Semantics& meaning = semantics(call.function);
  return meaning.action == Action::window_access ||
         (meaning.variant == Variant::flush && call.function != Function::Win_sync);
}

// Nothing unless the call names one target.
std::optional<OneSided::Route> OneSided::route_of(const mpi::Step& step) const {
  const auto [window, member] = machine_->state().comms.membership(step.process, step.call.comm);
  if (window == CommId::none) return std::nullopt;
  const ProcessId target = (*machine_)[window].process_of(member, step.call.send.peer);
  return target == ProcessId::none ? std::nullopt : std::optional(Route{window, step.process, target});
}

std::vector<OneSided::Route> OneSided::streams_of(const mpi::Step& step) const {
  if (step.call.send.peer == Rank::any || step.call.send.peer == Rank::none)
    return streams_from(machine_->comm_of(step.process, step.call.comm), step.process);
  const std::optional<Route> route = route_of(step);
  return route && streams_.contains(*route) ? std::vector{*route} : std::vector<Route>();
}

std::vector<OneSided::Route> OneSided::streams_from(CommId window, ProcessId origin) const {
  std::vector<Route> routes;
  const auto end = streams_.upper_bound({window, origin, ProcessId::none});
  for (auto entry = streams_.lower_bound({window, origin, ProcessId{}}); entry != end; ++entry)
    routes.push_back(entry->first);
  return routes;
}

std::vector<OneSided::Route> OneSided::streams_to(CommId window, ProcessId target) const {
  std::vector<Route> routes;
  const auto end = incoming_.upper_bound({window, target, ProcessId::none});
  for (auto entry = incoming_.lower_bound({window, target, ProcessId{}}); entry != end; ++entry)
    routes.push_back({window, std::get<2>(*entry), target});
  return routes;
}

OneSided::Exchange OneSided::exchange_for(const mpi::Step& step, const Route& route) const {
  const Bytes size = machine_->program().size(step.call.send);
  switch (flow_of(step.call)) {
    case Flow::to_target: return {step.event, size};
    case Flow::from_target: return {step.event, has_handshakes(route) ? std::optional(Bytes{}) : std::nullopt, size};
    case Flow::both_ways: break;
  }
  return {step.event, step.call.function == Function::Compare_and_swap ? size * 2 : size, size};
}

OperationId OneSided::access(const mpi::Step& step) {
  const std::optional<Route> route = route_of(step);
  if (!route) return OperationId::none;
  Exchange exchange = exchange_for(step, *route);
  Stream& stream = open(*route, step.event);
  const Transport transport = placement_->transport(route->origin, route->target);
  const bool is_copied =
      !exchange.back && library_->protocol(transport, exchange.there.value()) != Protocol::rendezvous;
  stream.uses_buffers |= !is_copied;
  stream.unconfirmed |= !exchange.back && has_handshakes(*route);
  if (!is_copied && step.call.request != Handle::none)
    exchange.request = machine_->begin_transfer(step.event, route->target, stream.transfer);
  post(*route, exchange);
  if (library_->one_sided.accumulate_waits && is_atomic(step.call)) await(step.event, *route);
  return exchange.request;
}

void OneSided::prepare(const mpi::Step& step) {
  const std::optional<Route> named = route_of(step);
  if (asks_for_lock(step) && named && has_handshakes(*named)) {
    post(*named, {step.event, Bytes{}});
    await(step.event, *named);
  }
  if (!completes_remotely(step)) return;
  if (step.meaning.action == Action::window_unlock && named && has_handshakes(*named))
    streams_[*named].unconfirmed = true;
  for (const Route& route : streams_of(step)) {
    if (streams_.at(route).unconfirmed) post(route, {step.event, Bytes{}});
    await(step.event, route);
  }
}

void OneSided::conclude(const mpi::Step& step) {
  const auto answer = [&](const Route& route) {
    post(route, {step.event, std::nullopt, Bytes{}});
    await(step.event, route);
  };
  if (step.meaning.action == Action::window_wait) {
    for (const Route& route : streams_to(machine_->comm_of(step.process, step.call.comm), step.process))
      await(step.event, route);
  } else if (asks_for_lock(step)) {
    if (const std::optional<Route> route = route_of(step); route && has_handshakes(*route)) answer(*route);
  } else if (completes_remotely(step)) {
    for (const Route& route : streams_of(step)) {
      if (std::exchange(streams_.at(route).unconfirmed, false)) answer(route);
    }
  } else if (completes_locally(step)) {
    for (const Route& route : streams_of(step)) {
      if (streams_.at(route).uses_buffers) await(step.event, route);
      if (step.meaning.action == Action::window_complete) confirm(route);
    }
  }
}

void OneSided::end_epoch(EventRef call, CommId window, const EventQueue::Task& then) {
  const ProcessId process = machine_->program().process_of(call.thread);
  const auto left = std::make_shared<std::size_t>(1);
  const auto count_down = [left, then] {
    if (--*left == 0) then();
  };
  for (const Route& route : streams_to(window, process)) *left += await(call, route, count_down) ? 1 : 0;
  for (const Route& route : streams_from(window, process)) {
    *left += await(call, route, count_down) ? 1 : 0;
    confirm(route);
  }
  count_down();
}

// In an active epoch it is the target that makes sure.
void OneSided::confirm(const Route& route) {
  Stream& stream = streams_.at(route);
  stream.unconfirmed = false;
  if (stream.transfer == OperationId::none) streams_.erase(route);
}

bool OneSided::await(EventRef call, const Route& route, const EventQueue::Task& then) {
  Stream& stream = streams_.at(route);
  if (stream.transfer == OperationId::none) return false;
  const bool at_origin = machine_->program().process_of(call.thread) == route.origin;
  const OperationId wait = machine_->begin_transfer(call, at_origin ? route.target : route.origin, stream.transfer);
  machine_->await(wait);
  stream.on_empty.emplace_back([this, wait, then] {
    machine_->end_transfer(wait);
    if (then) then();
  });
  return true;
}

OneSided::Stream& OneSided::open(const Route& route, EventRef call) {
  Stream& stream = streams_[route];
  if (stream.transfer != OperationId::none) return stream;
  stream.transfer = machine_->begin_transfer(call, route.target);
  incoming_.emplace(route.window, route.target, route.origin);
  return stream;
}

void OneSided::post(const Route& route, const Exchange& exchange) {
  Stream& stream = open(route, exchange.call);
  if (stream.moving == moving_exchanges_max) return stream.queued.push_back(exchange);
  ++stream.moving;
  start(route, exchange);
}

TimedMessage OneSided::message_of(const Route& route, const Exchange& exchange, bool back) const {
  return {.from = back ? route.target : route.origin,
          .to = back ? route.origin : route.target,
          .size = (back ? exchange.back : exchange.there).value(),
          .origin = exchange.call,
          .send = streams_.at(route).transfer,
          .unaided = back && !channel_of(route).one_sided_needs_target};
}

void OneSided::start(const Route& route, const Exchange& exchange) {
  const auto done = [this, route, request = exchange.request] { finish(route, request); };
  const auto answer = [this, route, exchange, done] {
    if (!exchange.back) return done();
    const TimedMessage message = message_of(route, exchange, /*back=*/true);
    const auto send = [this, message, done] { transfers_->move(message, transfers_->clear(message), done); };
    if (message.unaided) return send();
    presence_->when_inside(route.target, send, [&](std::size_t fault) { transfers_->strand(message, fault); });
  };
  if (!exchange.there) return answer();
  const TimedMessage message = message_of(route, exchange, /*back=*/false);
  transfers_->move(message, transfers_->clear(message), answer);
}

void OneSided::finish(const Route& route, OperationId request) {
  if (request != OperationId::none) machine_->end_transfer(request);
  Stream& stream = streams_.at(route);
  if (!stream.queued.empty()) {
    const Exchange next = stream.queued.front();
    stream.queued.pop_front();
    return start(route, next);
  }
  if (--stream.moving > 0) return;
  machine_->end_transfer(std::exchange(stream.transfer, OperationId::none));
  incoming_.erase({route.window, route.target, route.origin});
  stream.uses_buffers = false;
  const std::vector<EventQueue::Task> due = std::exchange(stream.on_empty, {});
  if (!stream.unconfirmed) streams_.erase(route);
  for (const EventQueue::Task& task : due) task();
}

}  // namespace mpirewind
