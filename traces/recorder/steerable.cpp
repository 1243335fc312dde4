#include "traces/recorder/steerable.hpp"

#include "traces/recorder/state.hpp"

namespace mpirewind::recorder {
namespace {

// Or 0. Another thread could free it at any moment.
Word any_made_comm() {
  Word found = 0;
  const auto lock = lock_state();
  state->comms.for_each([&](Handle handle, const CommInfo& comm) {
    const bool is_ready = comm.kind == Object::communicator && comm.origin.call.fixed.request == Handle::none;
    if (handle > Handle::self && is_ready && state->threads_numbered == 1) found = state->comms.value_of(handle);
  });
  return found;
}

}  // namespace

bool is_active(const Invocation& call, std::size_t position) {
  if (position >= call.requests.size() || call.requests[position] == Handle::null) return false;
  const auto lock = lock_state();
  return raw(call.requests[position]) < 0 || state->requests[call.requests[position]].active;
}

bool may_fail(const Invocation& call) {
  if (!call.has(Role::requests) && !call.has(Role::request)) return call.logged.fixed.receive.peer != Rank::null;
  for (std::size_t at = 0; at < call.requests.size(); ++at) {
    if (raw(call.requests[at]) >= 0 && is_active(call, at)) return true;
  }
  return false;
}

bool can_receive_from(const Invocation& call, Rank source) {
  const CallFields& fixed = call.logged.fixed;
  if (!call.has(Role::source) || raw(fixed.comm) < 0 || (raw(fixed.receive.tag) < 0 && fixed.receive.tag != Tag::any))
    return false;
  if (call.has(Role::receive_count) && (fixed.receive.count < 0 || fixed.receive.type < first_logged_type ||
                                        (fixed.flags & call_flag::uncommitted) != 0))
    return false;
  const auto lock = lock_state();
  return source == Rank::any || (raw(source) >= 0 && index(source) < state->comms[fixed.comm].peers());
}

bool can_hold(const Invocation& call, Rank source) {
  return call.binding->function == Function::Irecv && can_receive_from(call, source) && state->threads_numbered == 1 &&
         state->has_world_model;
}

bool meets_on_communicator(const Invocation& call) {
  const Semantics& meaning = *call.meaning;
  return (meaning.action == Action::collective || meaning.action == Action::derive_comm) &&
         meaning.form == Form::blocking && call.has(Role::comm) && raw(call.logged.fixed.comm) >= 0;
}

bool is_on_intercommunicator(const Invocation& call) {
  const auto lock = lock_state();
  return state->comms[call.logged.fixed.comm].is_inter();
}

bool is_local(const Semantics& meaning) {
  switch (meaning.action) {
    case Action::abort:
    case Action::acquire:
    case Action::attach_buffer:
    case Action::cancel:
    case Action::get_parent:
    case Action::mark_ready:
    case Action::matched_receive:
    case Action::release:
    case Action::start:
    case Action::window_access: return true;
    case Action::local: return meaning.variant != Variant::flush && meaning.variant != Variant::closes_session;
    case Action::unmodelled: return false;
    default: return meaning.form != Form::blocking;
  }
}

std::vector<Envelope> receives_started_by(const Invocation& call) {
  std::vector<Envelope> envelopes;
  if (call.meaning->action != Action::start) return envelopes;
  const auto lock = lock_state();
  for (const Handle request : call.requests) {
    const LoggedSide side = raw(request) >= 0 ? state->requests[request].origin.call.fixed.receive : LoggedSide();
    if (side.peer != Rank::none) envelopes.push_back({Envelope::any_comm, side.peer, side.tag});
  }
  return envelopes;
}

std::optional<Word> handle_ended_by(const Invocation& call) {
  if (call.meaning->frees == Object::none && call.meaning->action != Action::cancel) return std::nullopt;
  const Role role = call.has(Role::requests) ? Role::requests : Role::object;
  if (!call.has(role) || call.pointer(role) == nullptr) return std::nullopt;
  return call.handle_behind(role, call.meaning->frees);
}

std::int64_t subject_of(const Invocation& call) {
  const LoggedSide& receive = call.logged.fixed.receive;
  return subject_of_poll(*call.meaning, call.requests.empty() ? 0 : raw(call.requests[0]), receive.peer, receive.tag);
}

// By a probe that finds nothing, and not on MPI_COMM_SELF, which MPICH serves apart from its progress engine.
void drive_progress() {
  constexpr int rare_tag = 32767;
  int flag = 0;
  const Word comm = state->has_world_model ? state->abi.comm_world : any_made_comm();
  if (comm != 0) ask<"PMPI_Iprobe">(0, rare_tag, comm, &flag, state->abi.status_ignore);
}

}  // namespace mpirewind::recorder
