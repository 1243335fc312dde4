// Which session each call and each object belongs to (MPI 4.1, section 11.3).
#include "traces/recorder/arguments.hpp"

namespace mpirewind::recorder {
namespace {

auto find_session(Word value) { return std::ranges::find(state->sessions, value, &SessionInfo::value); }

Handle session_number(Word value) {
  const auto session = find_session(value);
  return session != state->sessions.end() ? session->number : Handle::none;
}

Handle session_of_object(auto& table, Word value) {
  const Handle handle = table.find(value);
  return handle != Handle::unknown ? table[handle].session : Handle::none;
}

}  // namespace

Handle session_behind(const Invocation& call) {
  if (call.has(Role::of_session)) return session_number(call.handle(Role::of_session));
  if (call.has(Role::of_comm)) return session_of_object(state->comms, call.handle(Role::of_comm));
  if (call.has(Role::of_file)) return session_of_object(state->comms, call.word(Role::of_file));
  // MPI_GROUP_EMPTY belongs to none.
  for (const Role role : {Role::group, Role::remote_group}) {
    if (call.has(role) && call.handle(role) != call.abi->group_empty)
      return session_of_object(state->groups, call.handle(role));
  }
  return Handle::none;
}

void open_session(Invocation& call) {
  const Handle number = call.revise().handle = state->session_numbers.reserve(call.thread->free.sessions);
  state->sessions.push_back({call.abi->handle_at(call.pointer(Role::session)), number});
}

void close_session(Invocation& call) {
  CallFields& fixed = call.logged.fixed;
  const auto session = call.pointer(Role::session) != nullptr
                           ? find_session(call.abi->handle_at(call.pointer(Role::session)))
                           : state->sessions.end();
  if (session != state->sessions.end()) {
    fixed.handle = session->number;
    state->session_numbers.release(session->number, call.thread->free.sessions);
    state->sessions.erase(session);
  }
  fixed.value = std::ssize(state->sessions) + (state->has_world_model ? 1 : 0);
}

Origin& attached_buffer_of(const Invocation& call) {
  if (call.has(Role::comm)) return comm_of(call).attached_buffer;
  const auto session = call.has(Role::of_session) ? find_session(call.handle(Role::of_session)) : state->sessions.end();
  return session != state->sessions.end() ? session->attached_buffer : state->attached_buffer;
}

}  // namespace mpirewind::recorder
