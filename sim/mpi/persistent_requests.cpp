#include "sim/mpi/persistent_requests.hpp"

#include <algorithm>
#include <utility>

namespace mpirewind::mpi {

void PersistentRequests::make_message(const Step& step, Operation message, Requests& requests, const State& state) {
  std::int64_t partitions = 0;
  if (is_partitioned(step.meaning.action) && message.role != Role::local) {
    const std::int64_t counted = ++partitioned_[{step.process, message.role, message.comm, message.peer, message.tag}];
    const List& recorded = state.trace().lists[step.call.items];
    message.comm = state.comms.context_of_partitions(message.comm, recorded.empty() ? counted : recorded.front());
    message.sending = Sending::partitioned;
    if (message.role == Role::send) partitions = step.call.value;
  }
  processes_[index(step.process)].set(step.call.request, {message, step.event, {}, partitions});
  requests.bind_inactive(step);
}

void PersistentRequests::make_collective(const Step& step, const CollectivePlace& place, Requests& requests) {
  if (step.call.request == Handle::none) return;
  processes_[index(step.process)].set(step.call.request,
                                      {.made = step.event, .next = {place.comm, place.member, place.ordinal, 1}});
  requests.bind_inactive(step);
}

void PersistentRequests::start(const Step& step, std::uint32_t part, std::uint16_t turn, Requests& requests,
                               Matching& matching, Collectives& collectives, State& state) {
  const auto handle = as<Handle>(state.trace().lists[step.call.items][part]);
  Request* request = requests.to_start(step, handle, state);
  if (request == nullptr) return;
  Persistent& persistent = *processes_[index(step.process)].find(handle);
  if (persistent.next.comm != CommId::none) {
    const Call made = state.program->call(persistent.made);
    const CollectivePlace place = persistent.next;
    ++persistent.next.round;
    request->operation = collectives.enter({persistent.made, step.process, made, semantics(made.function)}, place,
                                           step.event, part, state);
  } else if (persistent.partitions > 0) {
    request->operation = state.add({.pending = true, .peer = step.process, .part = part}, step.event);
    send_if_ready(persistent, *request, matching, state);
  } else {
    Operation message = persistent.message;
    message.turn = turn;
    request->operation = matching.start(message, step.event, part, state);
  }
}

void PersistentRequests::mark_ready(const Step& step, Requests& requests, Matching& matching, State& state) {
  Request* request = requests.find_own(step, step.call.handle);
  if (request == nullptr) return;
  if (!request->persistent) {
    if (state.is_incomplete(request->operation) && state[request->operation].role == Role::local)
      state.finish(request->operation);
    return;
  }
  Persistent& send = *processes_[index(step.process)].find(step.call.handle);
  send.ready += std::ssize(state.trace().lists[step.call.items]);
  send_if_ready(send, *request, matching, state);
}

// Until then the request is a local operation, for which another thread may be waiting already.
void PersistentRequests::send_if_ready(Persistent& send, Request& request, Matching& matching, State& state) {
  const OperationId unready = request.operation;
  if (send.ready < send.partitions || !state.is_incomplete(unready) || state[unready].role != Role::local) return;
  send.ready -= send.partitions;
  request.operation = matching.start(send.message, state[unready].origin, state[unready].part, state);
  request.second = unready;
  if (state[unready].waiter != ThreadId::none) state.await(state[unready].waiter, request.operation);
  state.finish(unready);
}

}  // namespace mpirewind::mpi
