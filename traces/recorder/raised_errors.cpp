#include "traces/recorder/raised_errors.hpp"

#include "traces/log/error_numbers.hpp"
#include "traces/recorder/state.hpp"

namespace mpirewind::recorder {
namespace {

struct Concerned {
  Object kind = Object::communicator;
  Word handle = 0;
};

// An error that concerns no object goes to MPI_COMM_WORLD's handler up to MPI 3.1, and to MPI_COMM_SELF's since. A
// program has set the one that its library uses.
Concerned no_object() {
  const Abi& abi = state->abi;
  Word handler = 0;
  if (!state->has_world_model || ask<"PMPI_Comm_get_errhandler">(abi.comm_self, &handler) != 0) return {Object::none};
  const bool is_set = abi.handle_at(&handler) != abi.errors_are_fatal;
  ask<"PMPI_Errhandler_free">(&handler);
  return {Object::communicator, is_set ? abi.comm_self : abi.comm_world};
}

// A request or a message stands for the object that it was made on, unless that has been freed since.
std::optional<Concerned> object_behind(const Invocation& call) {
  const auto lock = lock_state();
  const auto made_before = [](Handle comm, Ticks time) -> std::optional<Concerned> {
    if (raw(comm) < 0 || !state->comms.live(comm) || state->comms[comm].origin.start > time) return std::nullopt;
    return Concerned{state->comms[comm].kind, state->comms.value_of(comm)};
  };
  std::vector<Handle> requests = call.requests;
  if (call.meaning->action == Action::matched_receive) requests.push_back(call.logged.fixed.handle);
  for (const Handle request : requests) {
    if (raw(request) < 0) continue;
    const Origin& origin = state->requests[request].origin;
    if (const auto found = made_before(origin.call.fixed.comm, origin.start != 0 ? origin.start : call.start))
      return found;
  }
  return made_before(call.logged.fixed.comm, call.start);
}

Concerned concerned_by(const Invocation& call) {
  if (call.meaning->makes == Object::file) return {Object::file, call.abi->file_null};
  if (call.has(Role::comm)) return {Object::communicator, call.handle(Role::comm)};
  if (call.has(Role::window)) return {Object::window, call.handle(Role::window)};
  if (call.has(Role::file)) return {Object::file, call.word(Role::file)};
  const std::optional<Concerned> found = object_behind(call);
  return found ? *found : no_object();
}

const ErrorNumbers& usual_error(const Invocation& call, Object concerned) {
  const Action action = call.meaning->action;
  const std::string_view name = action == Action::spawn                                 ? "SPAWN"
                                : action == Action::connect || action == Action::accept ? "PORT"
                                : concerned == Object::file                             ? "IO"
                                                                                        : "OTHER";
  return *std::ranges::find(error_numbers, name, &ErrorNumbers::name);
}

// MPI 4.1, 11.8.2: a spawn says of each process why it did not start. Only the root knows how many they are.
void answer_failed_spawn(const Invocation& call, int code) {
  if (call.pointer(Role::made) != nullptr) call.abi->put_handle(call.pointer(Role::made), 0, call.abi->comm_null);
  if (call.pointer(Role::error_codes) == nullptr) return;
  std::int64_t processes = 0;
  for (const std::int64_t count : call.list(CallList::items)) processes += std::max<std::int64_t>(count, 0);
  std::fill_n(call.pointer<int>(Role::error_codes), processes, code);
}

// Open MPI refuses MPI_FILE_NULL in MPI_File_call_errhandler, so its own way to a handler is taken.
void call_handler_of_open_mpis_files(int code) {
  constexpr int file_type = 3;  // OMPI_ERRHANDLER_TYPE_FILE
  const Word null = state->abi.file_null;
  Word handler = 0;
  if (ask<"PMPI_File_get_errhandler">(null, &handler) != 0) return;
  const Word held = handler;
  ask<"PMPI_Errhandler_free">(&handler);
  ask<"ompi_errhandler_invoke">(held, null, file_type, code, &"MPI_File_open"[0]);
}

}  // namespace

int raise_error(Invocation& call, std::int64_t error) {
  const Abi& abi = *call.abi;
  const auto [kind, handle] = concerned_by(call);
  const bool is_named = error >= 0 && error < std::ssize(error_numbers);
  const int code = (is_named ? error_numbers[error] : usual_error(call, kind)).numbers[index(abi.kind)];
  if (call.meaning->action == Action::spawn) answer_failed_spawn(call, code);
  // The handler may never return.
  call.raised = ErrorClass::injected;
  call.thread->slot->error = raw(call.raised);
  {
    const auto lock = lock_state();
    state->journal.file().flush();
  }
  if (kind == Object::communicator) ask<"PMPI_Comm_call_errhandler">(handle, code);
  if (kind == Object::window) ask<"PMPI_Win_call_errhandler">(handle, code);
  if (kind != Object::file) return code;
  if (handle == abi.file_null && abi.kind == AbiKind::open_mpi) {
    call_handler_of_open_mpis_files(code);
  } else {
    ask<"PMPI_File_call_errhandler">(handle, code);
  }
  return code;
}

}  // namespace mpirewind::recorder
