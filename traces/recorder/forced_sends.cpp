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

// MPI 3.1, 4.2: what was packed may be received with the types that it was packed from.
template <SymbolName name>
int send_copy_as(const Invocation& call, ForcedSends::Started& started) {
  started.copy.resize(packed_size(call) + 1);
  int size = 0;
  const Word comm = call.handle(Role::comm);
  if (call.logged.fixed.send.count > 0) {
    ask<"PMPI_Pack">(buffer_before(call, Role::send_count), call.logged.fixed.send.count, call.handle(Role::send_type),
                     started.copy.data(), started.copy.size(), &size, comm);
  }
  return ask<name>(started.copy.data(), size, call.abi->packed, call.word(Role::dest), call.word(Role::send_tag), comm,
                   &started.request);
}

// MPI_Sendrecv_replace receives into the buffer that it sends.
template <SymbolName name>
int start_as(const Invocation& call, ForcedSends::Started& started) {
  return call.has(Role::buffer) ? send_copy_as<name>(call, started) : send_as<name>(call, to_word(&started.request));
}

// A call with a bad argument is left to the library, so that its error is the same as ever.
bool can_remake(const Invocation& call, SendRule rule) {
  const CallFields& fixed = call.logged.fixed;
  if (raw(fixed.comm) < 0 || (raw(fixed.send.peer) < 0 && fixed.send.peer != Rank::null) ||
      fixed.send.type < first_logged_type || (fixed.flags & call_flag::uncommitted) != 0 || fixed.send.count < 0 ||
      std::max(fixed.send.count, fixed.receive.count) > INT_MAX) {
    return false;
  }
  if (rule != SendRule::buffered && !call.has(Role::buffer)) return true;
  return call.meaning->form != Form::persistent && packed_size(call) >= 0;
}

}  // namespace

bool ForcedSends::can_force(const Invocation& call, SendRule rule) {
  const Semantics& meaning = *call.meaning;
  const bool sends = meaning.action == Action::send && meaning.mode == SendMode::standard;
  const bool exchanges = meaning.action == Action::send_receive && meaning.form == Form::blocking;
  return rule != SendRule::library && (sends || exchanges) && can_remake(call, rule);
}

bool ForcedSends::can_split(const Invocation& call, SendRule rule) {
  return call.meaning->form == Form::blocking && can_remake(call, rule);
}

// Gives a request that is complete already.
int ForcedSends::send_buffered(const Invocation& call, Word request) {
  const Abi& abi = *call.abi;
  const std::scoped_lock lock(mutex_);
  // Two are looked at for each one added, in turn, so that one that never completes holds up no others.
  for (int turn = 0; turn < 2 && !pending_.empty(); ++turn) {
    int done = 0;
    ask<"PMPI_Test">(&pending_.front().request, &done, abi.status_ignore);
    if (done != 0) {
      pending_.pop_front();
    } else {
      pending_.splice(pending_.end(), pending_, pending_.begin());
    }
  }
  if (const int code = send_copy_as<"PMPI_Isend">(call, pending_.emplace_back())) {
    pending_.pop_back();
    return code;
  }
  return ask<"PMPI_Isend">(0, 0, abi.byte, abi.proc_null, 0, call.handle(Role::comm), request);
}

int ForcedSends::make_request(const Invocation& call, SendRule rule) {
  const Word request = call.word(Role::new_request);
  if (rule == SendRule::buffered) return send_buffered(call, request);
  return call.meaning->form == Form::immediate ? send_as<"PMPI_Issend">(call, request)
                                               : send_as<"PMPI_Ssend_init">(call, request);
}

int ForcedSends::start(const Invocation& call, SendRule rule, Started& started) {
  if (rule == SendRule::buffered) return send_buffered(call, to_word(&started.request));
  const bool synchronous = rule == SendRule::synchronous || call.meaning->mode == SendMode::synchronous;
  return synchronous ? start_as<"PMPI_Issend">(call, started) : start_as<"PMPI_Isend">(call, started);
}

int ForcedSends::receive_half(const Invocation& call) {
  return ask<"PMPI_Recv">(buffer_before(call, Role::receive_count), call.logged.fixed.receive.count,
                          call.handle(Role::receive_type), call.word(Role::source), call.word(Role::receive_tag),
                          call.handle(Role::comm), call.word(Role::status));
}

void ForcedSends::finish() {
  const std::scoped_lock lock(mutex_);
  for (Started& started : pending_) ask<"PMPI_Request_free">(&started.request);
}

}  // namespace mpirewind::recorder
