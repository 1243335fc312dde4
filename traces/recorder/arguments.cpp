#include "traces/recorder/arguments.hpp"

#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

void read_comm(Invocation& call) {
  Handle& comm = call.logged.fixed.comm;
  const Object freed = call.meaning->frees;
  if (call.has(Role::comm)) {
    comm = find_comm(call.handle(Role::comm), Object::communicator);
  } else if (call.has(Role::window)) {
    comm = find_comm(call.handle(Role::window), Object::window);
  } else if (call.has(Role::file)) {
    comm = find_comm(call.word(Role::file), Object::file);
  } else if (freed == Object::communicator || freed == Object::window || freed == Object::file) {
    comm = call.pointer(Role::object) != nullptr ? find_comm(call.handle_behind(Role::object, freed), freed)
                                                 : Handle::unknown;
  }
}

// Freeing MPI_GROUP_EMPTY, or a type that the library handed out, ends nothing that the program acquired.
bool read_released(Invocation& call) {
  const Abi& abi = state->abi;
  Handle& handle = call.logged.fixed.handle;
  const Object kind = call.meaning->frees;
  if (kind == Object::request) {
    read_requests(call);
  } else if (kind == Object::port) {
    call.logged.text = read_string_safely(call.pointer<char>(Role::name));
    handle = state->ports.find(port_value(call.logged.text));
  } else if (kind != Object::communicator && call.pointer(Role::object) == nullptr) {
    handle = Handle::unknown;
  } else if (kind == Object::group) {
    const Word group = call.handle_behind(Role::object, kind);
    handle = group == abi.group_null ? Handle::null : state->groups.claim_newest(group);
    return group != abi.group_empty;
  } else if (kind == Object::op) {
    const Word op = call.handle_behind(Role::object, kind);
    handle = abi.reduction(op) == Reduction::null ? Handle::null : state->ops.find(op);
  } else if (kind == Object::datatype) {
    const Word type = call.handle_behind(Role::object, kind);
    const Handle lent = state->lent_types.find(type);
    if (lent != Handle::unknown && !state->lent_types[lent].predefined) {
      state->lent_types.release(lent, state->free_lent_types);
      return false;
    }
    handle = type == abi.type_null ? Handle::null : state->types.find(type);
  }
  return true;
}

void release(Invocation& call) {
  const CallFields& fixed = call.logged.fixed;
  ThreadNumbers& free = call.thread->free;
  switch (call.meaning->frees) {
    case Object::none: break;
    case Object::request: settle_requests(call, true); break;
    case Object::datatype: state->types.release(fixed.handle, free.types); break;
    case Object::group: state->groups.release(fixed.handle, free.groups); break;
    case Object::port: state->ports.release(fixed.handle, free.ports); break;
    case Object::op: state->ops.release(fixed.handle, free.ops); break;
    default: state->comms.release(fixed.comm, free.comms);
  }
}

void read_made(Invocation& call) {
  ThreadNumbers& free = call.thread->free;
  switch (const Object kind = call.meaning->makes) {
    case Object::datatype: read_made_type(call); break;
    case Object::group: {
      const Word group = call.handle_behind(Role::made, kind);
      const Handle session = session_behind(call);
      const bool needs_no_free = group == state->abi.group_empty || group == state->abi.group_null;
      call.revise().made = needs_no_free ? Handle::null : state->groups.add(free.groups, group);
      if (!needs_no_free) state->groups[call.logged.fixed.made].session = session;
      break;
    }
    case Object::port:
      call.logged.text = call.pointer<char>(Role::made);
      call.revise().made = state->ports.add(free.ports, port_value(call.logged.text));
      break;
    case Object::op: call.revise().made = state->ops.add(free.ops, call.handle_behind(Role::made, kind)); break;
    default: read_made_comm(call, kind == Object::none ? Object::communicator : kind);
  }
}

// Libraries differ in their MPI_BUFFER_AUTOMATIC, but it is a small number, which no memory has as its address.
Address address_of(Word base) {
  constexpr std::intptr_t page = 4096;
  const auto number = static_cast<std::intptr_t>(base);
  if (number == 0) return Address::null;
  return number > -page && number < page ? Address::automatic : Address::memory;
}

void read_displacement(Invocation& call) {
  constexpr ByAbi<std::int64_t> displacement_current{-54278278, -54278278, -1};
  const auto passed = static_cast<std::int64_t>(call.word(Role::displacement));
  if (call.binding->function == Function::File_set_view && passed == displacement_current[index(call.abi->kind)])
    return;
  call.logged.fixed.value = passed;
  call.logged.fixed.flags |= call_flag::displaced;
}

void read_tag_bound(Invocation& call) {
  if (*call.pointer<int>(Role::flag) == 0) return;
  call.revise().value = **call.pointer<const int*>(Role::attribute);
  state->tag_bound_query = {call.logged, call.start};
}

void read_local_results(Invocation& call) {
  if (call.meaning->variant == Variant::opens_session) {
    open_session(call);
    return note_start(call);
  }
  if (call.meaning->variant == Variant::tag_bound) return read_tag_bound(call);
  if (call.binding->function != Function::Type_commit) return read_lent_types(call);
  const Handle type = state->types.find(call.handle_behind(Role::object, Object::datatype));
  if (type != Handle::unknown) state->types[type].committed = true;
}

}  // namespace

bool read_arguments(Invocation& call) {
  CallFields& fixed = call.logged.fixed;
  call.requests.clear();
  read_comm(call);
  if (call.has(Role::base)) fixed.flags |= call_flag::of(address_of(call.word(Role::base)));
  if (call.binding->large) fixed.flags |= call_flag::large_counts;
  if (call.has(Role::displacement)) read_displacement(call);
  if (call.has(Role::of_session) && names_session(*call.meaning)) fixed.handle = session_behind(call);
  if (call.has(Role::window) && !read_window_call(call)) return false;
  switch (call.meaning->action) {
    case Action::abort: fixed.value = call.integer(Role::value); break;
    case Action::send: read_send(call); break;
    case Action::send_receive: read_send(call); [[fallthrough]];
    case Action::receive:
    case Action::probe:
    case Action::matched_probe: read_receive(call); break;
    case Action::matched_receive: read_message(call); break;
    case Action::start:
    case Action::complete:
    case Action::inspect:
    case Action::cancel: read_requests(call); break;
    case Action::attach_buffer: fixed.value = call.count(Role::count); break;
    case Action::collective:
      if (call.meaning->makes == Object::window) read_window_memory(call);
      if (call.meaning->form == Form::persistent) fixed.value = ++comm_of(call).persistent_requests[0];
      read_collective(call);
      [[fallthrough]];
    case Action::derive_comm:
    case Action::merge_comm: read_agreements(call); break;
    case Action::partitioned_send:
    case Action::partitioned_receive: read_partitioned(call); break;
    case Action::generalised: fixed.value = 1; break;
    case Action::mark_ready: read_marked(call); break;
    case Action::group_comm:
      if (call.meaning->variant == Variant::from_groups) {
        read_groups(call);
        break;
      }
      fixed.send.tag = Abi::send_tag(call.integer(Role::send_tag));
      read_group(call, CallList::items);
      break;
    case Action::bridge_comms: read_bridge(call); break;
    case Action::spawn:
    case Action::accept:
    case Action::connect:
    case Action::join: read_dynamic(call); break;
    case Action::release: return read_released(call);
    case Action::local:
      // One answer says all, and a program may ask again for each message.
      if (call.meaning->variant == Variant::tag_bound) return state->tag_bound_query.call.fixed.value == 0;
      if (call.meaning->variant == Variant::closes_session) close_session(call);
      if (call.has(Role::name)) call.logged.text = read_string_safely(call.pointer<char>(Role::name));
      break;
    default: break;
  }
  // Numbered now, so that the call is the same before and after, and is looked up once.
  if (!call.has(Role::new_request)) return true;
  if (state->long_array.holds(call.word(Role::new_request))) state->long_array.forget(call.thread->free.requests);
  fixed.request = state->requests.reserve(call.thread->free.requests);
  return true;
}

void read_results(Invocation& call) {
  switch (call.meaning->action) {
    case Action::init: note_start(call); break;
    case Action::finalize: state->has_world_model = false; break;
    case Action::send:
      if (call.meaning->form == Form::blocking) count_traffic(call.logged.fixed, Rank::none, Tag::none);
      break;
    case Action::attach_buffer: attached_buffer_of(call) = {call.logged, call.start}; break;
    case Action::detach_buffer:
      if (call.meaning->variant != Variant::flush_buffer) attached_buffer_of(call) = {};
      break;
    case Action::send_receive:
    case Action::receive:
    case Action::probe:
    case Action::matched_probe: read_received(call); break;
    case Action::matched_receive: state->requests.release(call.logged.fixed.handle, call.thread->free.requests); break;
    case Action::start:
    case Action::cancel: settle_requests(call, false); break;
    case Action::complete:
    case Action::inspect: read_completions(call); break;
    case Action::get_parent: read_parent(call); break;
    case Action::local: read_local_results(call); break;
    default:
      if (call.meaning->form == Form::blocking && what_counts(*call.meaning) == Counted::collective)
        ++comm_of(call).collectives;
      if (call.has(Role::made)) read_made(call);
      follow_windows(call);
      release(call);
  }
  if (call.has(Role::new_request)) bind_request(call);
}

void read_failure(Invocation& call, bool may_have_freed) {
  settle_requests(call, may_have_freed);
  if (!call.has(Role::new_request)) return;
  state->requests.release(std::exchange(call.revise().request, Handle::none), call.thread->free.requests);
}

// MPI 3.1, 3.7.5: after MPI_ERR_IN_STATUS, each status says what became of its request.
ErrorClass error_class_of(const Invocation& call, int code) {
  if (call.raised == ErrorClass::injected) return call.raised;
  const Abi& abi = state->abi;
  if (Abi::class_number(code) != abi.error_in_status || !call.has(Role::statuses)) return abi.error_class(code);
  if (call.word(Role::statuses) == abi.status_ignore) return ErrorClass::other;
  const std::size_t filled = call.has(Role::done) ? std::max(*call.pointer<int>(Role::done), 0) : call.requests.size();
  for (std::size_t at = 0; at < filled; ++at) {
    const int error = abi.error_of(call.pointer<char>(Role::statuses) + at * abi.status_size);
    if (error != 0 && Abi::class_number(error) != abi.error_pending) return abi.error_class(error);
  }
  return ErrorClass::other;
}

}  // namespace mpirewind::recorder
