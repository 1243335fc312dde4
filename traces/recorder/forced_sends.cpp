#include "traces/recorder/forced_sends.hpp"

#include <climits>

namespace mpirewind::recorder {
namespace {

// The buffer comes right before the count, in every call that sends or receives.
Word buffer_before(const Invocation& call, Role count) { return (&call.word(count))[-1]; }

int packed_size(const Invocation& call) {
  std::int64_t type_size = 0;
  ask<"PMPI_Type_size_x">(call.handle(Role::send_type), &type_size);
  if (type_size > 0 && call.logged.fixed.send.count > INT_MAX / 2 / type_size) return -1;
  int size = 0;
  ask<"PMPI_Pack_size">(call.logged.fixed.send.count, call.handle(Role::send_type), call.handle(Role::comm), &size);
  return size;
}

template <SymbolName name>
int send_as(const Invocation& call, Word request) {
  return ask<name>(buffer_before(call, Role::send_count), call.logged.fixed.send.count, call.handle(Role::send_type),
                   call.word(Role::dest), call.word(Role::send_tag), call.handle(Role::comm), request);
}

int receive_half(const Invocation& call) {
  return ask<"PMPI_Recv">(buffer_before(call, Role::receive_count), call.logged.fixed.receive.count,
                          call.handle(Role::receive_type), call.word(Role::source), call.word(Role::receive_tag),
                          call.handle(Role::comm), call.word(Role::status));
}

}  // namespace

// A call with a bad argument is left to the library, so that its error is the same as ever.
bool ForcedSends::can_force(const Invocation& call, SendRule rule) {
  const Semantics& meaning = *call.meaning;
  const CallFields& fixed = call.logged.fixed;
  const bool sends = meaning.action == Action::send && meaning.mode == SendMode::standard;
  const bool exchanges = meaning.action == Action::send_receive && meaning.form == Form::blocking;
  if (rule == SendRule::library || (!sends && !exchanges)) return false;
  if (raw(fixed.comm) < 0 || raw(fixed.send.peer) < 0 || fixed.send.type < first_logged_type ||
      (fixed.flags & call_flag::uncommitted) != 0 || fixed.send.count < 0 ||
      std::max(fixed.send.count, fixed.receive.count) > INT_MAX) {
    return false;
  }
  if (rule == SendRule::synchronous && !call.has(Role::buffer)) return true;
  return meaning.form != Form::persistent && packed_size(call) >= 0;
}

// MPI 3.1, 4.2: what was packed may be received with the types that it was packed from.
int ForcedSends::send_copy(const Invocation& call, SendRule rule, Copy& copy) {
  copy.bytes.resize(packed_size(call) + 1);
  int size = 0;
  const Word comm = call.handle(Role::comm);
  if (call.logged.fixed.send.count > 0) {
    ask<"PMPI_Pack">(buffer_before(call, Role::send_count), call.logged.fixed.send.count, call.handle(Role::send_type),
                     copy.bytes.data(), copy.bytes.size(), &size, comm);
  }
  const Word dest = call.word(Role::dest);
  const Word tag = call.word(Role::send_tag);
  return rule == SendRule::synchronous
             ? ask<"PMPI_Issend">(copy.bytes.data(), size, call.abi->packed, dest, tag, comm, &copy.request)
             : ask<"PMPI_Isend">(copy.bytes.data(), size, call.abi->packed, dest, tag, comm, &copy.request);
}

int ForcedSends::send_buffered(const Invocation& call) {
  const std::scoped_lock lock(mutex_);
  // Two are looked at for each one added, in turn, so that one that never completes holds up no others.
  for (int turn = 0; turn < 2 && !pending_.empty(); ++turn) {
    int done = 0;
    ask<"PMPI_Test">(&pending_.front().request, &done, call.abi->status_ignore);
    if (done != 0) {
      pending_.pop_front();
    } else {
      pending_.splice(pending_.end(), pending_, pending_.begin());
    }
  }
  const int code = send_copy(call, SendRule::buffered, pending_.emplace_back());
  if (code != 0) pending_.pop_back();
  return code;
}

int ForcedSends::perform(const Invocation& call, SendRule rule) {
  const Abi& abi = *call.abi;
  const bool exchanges = call.meaning->action == Action::send_receive;
  if (rule == SendRule::buffered) {
    if (const int code = send_buffered(call)) return code;
    if (!call.has(Role::new_request)) return exchanges ? receive_half(call) : 0;
    return ask<"PMPI_Isend">(0, 0, abi.byte, abi.proc_null, 0, call.handle(Role::comm), call.word(Role::new_request));
  }
  if (!exchanges) {
    if (call.meaning->form == Form::blocking) return send_as<"PMPI_Ssend">(call, 0);
    const Word request = call.word(Role::new_request);
    return call.meaning->form == Form::immediate ? send_as<"PMPI_Issend">(call, request)
                                                 : send_as<"PMPI_Ssend_init">(call, request);
  }
  Copy copy;
  const int sent =
      call.has(Role::buffer) ? send_copy(call, rule, copy) : send_as<"PMPI_Issend">(call, to_word(&copy.request));
  if (sent != 0) return sent;
  const int received = receive_half(call);
  const int waited = ask<"PMPI_Wait">(&copy.request, abi.status_ignore);
  return received != 0 ? received : waited;
}

void ForcedSends::finish() {
  const std::scoped_lock lock(mutex_);
  for (Copy& copy : pending_) ask<"PMPI_Request_free">(&copy.request);
}

}  // namespace mpirewind::recorder
