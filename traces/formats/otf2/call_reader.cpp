#include "traces/formats/otf2/call_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "traces/limits.hpp"
#include "traces/predefined.hpp"

namespace mpirewind::otf2_format {
namespace {

bool is_completion(const Record& record) {
  return record.kind >= RecordKind::send_completed && record.kind <= RecordKind::cancelled;
}

// The region's function if it is of this kind, as MPI_Ssend is a blocking send, and otherwise the plainest that is.
Function named_or(Function function, Function plainest) {
  const Semantics& meaning = semantics(function);
  return meaning.action == semantics(plainest).action && meaning.form == semantics(plainest).form ? function : plainest;
}

bool moves_data(Function function) {
  const Semantics& meaning = semantics(function);
  return meaning.action == Action::collective && meaning.makes == Object::none && meaning.frees == Object::none &&
         meaning.pattern != Pattern::loose && !is_neighbourhood(meaning.pattern);
}

}  // namespace

// When one region gives several calls, the first has all its time.
Event CallReader::next_event(Call call) {
  call.site = region_.call.site;
  return {call, std::exchange(region_.timing, {.start = region_.timing.end()})};
}

void CallReader::read(const Event& region, std::span<const Record> records) {
  region_ = region;
  const Function function = region.call.function;
  const Action action = semantics(function).action;
  if (function == Function::Request_free && records.empty()) {
    frees_.insert(started_);
  } else if (action == Action::init) {
    add({function});
    for (const Call& creation : reading_->comms.creations(process_)) add(creation);
  } else if (action == Action::finalize) {
    region_.timing.duration = {};
    for (const Call& creation : reading_->comms.creations(process_))
      add({.function = Function::Comm_free, .comm = creation.made});
    transcript_.add(region);
    finalized_ = true;
  } else if (action == Action::send_receive && semantics(function).form == Form::blocking && !records.empty()) {
    read_exchange(function, records);
  } else if (action == Action::complete || std::ranges::any_of(records, is_completion)) {
    read_completions(function, records);
  } else if (records.empty()) {
    read_bare(function);
  } else {
    for (const Record& record : records) read_record(function, record);
  }
}

void CallReader::read_bare(Function function) {
  const Semantics& meaning = semantics(function);
  switch (meaning.action) {
    case Action::send:
    case Action::receive:
    case Action::send_receive:
    case Action::matched_receive:
    case Action::start:
      if (meaning.form == Form::persistent && meaning.mode != SendMode::buffered) return;
      if (!reading_->from_score_p || meaning.form == Form::persistent) break;
      if (reading_->with_bare_calls.empty() || reading_->with_bare_calls.back() != process_)
        reading_->with_bare_calls.push_back(process_);
      return;
    case Action::collective:
      if (meaning.variant == Variant::hints) return;
      if (meaning.form == Form::persistent) return add({function});
      break;
    case Action::attach_buffer: return add({.function = function, .value = ample_buffer_bytes});
    case Action::abort: return add({.function = function, .comm = Handle::world, .value = 1});
    case Action::detach_buffer:
    case Action::partitioned_send:
    case Action::partitioned_receive:
    case Action::generalised:
    case Action::mark_ready:
    case Action::unmodelled: return add({function});
    case Action::probe:
    case Action::matched_probe:
    case Action::inspect:
    case Action::cancel:
    case Action::derive_comm:
    case Action::group_comm:
    case Action::get_parent:
    case Action::acquire:
    case Action::release:
    case Action::local: return;
    default: break;
  }
  hole(fmt::format("the OTF2 trace does not show what {} acts on", name_of(function)));
}

std::optional<LocalComm> CallReader::local_comm_for(const Record& record) {
  const auto local = reading_->comms.local_comm(process_, record.comm);
  if (!local) hole("the OTF2 trace has calls on an intercommunicator, or on a communicator that it does not define");
  return local;
}

// A message that cannot be placed becomes one with MPI_PROC_NULL, which waits for nothing.
void CallReader::fill_message(Call& call, Side& side, const Record& record) {
  side = {.peer = Rank::null, .tag = Tag{0}, .type = reading_->bytes};
  const auto local = local_comm_for(record);
  if (local || call.comm == Handle::none) call.comm = local ? local->handle : Handle::world;
  // Each library has its own small negative number for MPI_PROC_NULL.
  if (!local || (!reading_->from_score_p && static_cast<std::int32_t>(record.peer) < 0)) return;
  const auto peer = reading_->comms.member(record.comm, record.peer);
  if (!peer || record.tag > INT32_MAX || record.sent.count > trace_limits::count.most)
    return hole("the OTF2 trace has a message with an impossible rank, tag or size");
  side.peer = *peer;
  side.tag = as<Tag>(record.tag);
  // The size of a receive's buffer is not shown, so no message is too long for it.
  side.count = static_cast<std::int64_t>(record.sent.count);
  if (&side == &call.receive) side.count = std::max(side.count, unknown_room);
  reading_->unreceived += &side == &call.send ? 1 : -1;
}

bool CallReader::fill_collective(Call& call, const Record& record) {
  const auto local = local_comm_for(record);
  if (!local) return false;
  if (is_rooted(semantics(call.function).pattern)) {
    const auto root = reading_->comms.member(record.comm, record.peer);
    if (!root) hole("the OTF2 trace has a collective with an impossible root");
    if (!root) return false;
    call.root = *root;
  }
  const bool possible = reading_->collectives.fill(call, record, *local);
  if (!possible) hole("the OTF2 trace has a collective with an impossible size");
  return possible;
}

void CallReader::read_exchange(Function function, std::span<const Record> records) {
  const Side nobody{.peer = Rank::null, .tag = Tag{0}, .type = reading_->bytes};
  Call call{.function = function, .comm = Handle::world, .send = nobody, .receive = nobody};
  for (const Record& record : records) {
    if (record.kind == RecordKind::send) fill_message(call, call.send, record);
    if (record.kind == RecordKind::receive) fill_message(call, call.receive, record);
  }
  add(call);
  if (records.size() != 2) read_bare(function);
}

void CallReader::read_record(Function function, const Record& record) {
  Call call;
  switch (record.kind) {
    case RecordKind::send:
      call.function = named_or(function, Function::Send);
      fill_message(call, call.send, record);
      return add(call);
    case RecordKind::receive:
      call.function = Function::Recv;
      fill_message(call, call.receive, record);
      return add(call);
    case RecordKind::collective: return read_collective(function, record);
    case RecordKind::send_started:
      call.function = named_or(function, Function::Isend);
      fill_message(call, call.send, record);
      return start_request(call, record);
    case RecordKind::receive_started: return start_request({Function::Irecv}, record);
    default: return start_request({function}, record);
  }
}

void CallReader::read_collective(Function function, const Record& record) {
  const Semantics& meaning = semantics(function);
  if (meaning.action == Action::derive_comm && meaning.form == Form::blocking) {
    // What it made exists already, and its members still meet here.
    if (const auto parent = local_comm_for(record))
      add({.function = function, .comm = parent->handle, .made = Handle::null});
  } else if (record.operation &&
             (function == Function::Other || (moves_data(function) && meaning.form == Form::blocking))) {
    Call call{function == Function::Other ? *record.operation : function};
    if (fill_collective(call, record)) add(call);
  } else {
    read_bare(function);
  }
}

void CallReader::start_request(Call call, const Record& record) {
  if (const auto reused = open_.find(record.request); reused != open_.end() && !settle_as_freed(reused->second))
    abandon(reused->second);
  call.request = numbers_->take();
  const Event event = next_event(call);
  open_[record.request] = {event.call, transcript_.hold(event), started_++};
}

// A request whose end the trace lacks is not known to have leaked, nor, if it is no send, what it was for.
void CallReader::abandon(Request& request) {
  hole("the OTF2 trace does not show how some requests completed");
  Call& call = request.call;
  numbers_->give_back(std::exchange(call.request, Handle::none));
  if (call.send.peer == Rank::none) call = {.function = call.function, .site = call.site};
  transcript_.settle(request.ticket, call);
}

// Score-P may write no record inside MPI_Request_free, so which request that freed is not shown. A send that never
// completes is taken to be freed by the first such call after it that has freed no other.
bool CallReader::settle_as_freed(Request& request) {
  const auto freeing = frees_.upper_bound(request.ordinal);
  if (!reading_->from_score_p || request.call.send.peer == Rank::none || freeing == frees_.end()) return false;
  frees_.erase(freeing);
  numbers_->give_back(std::exchange(request.call.request, Handle::none));
  transcript_.settle(request.ticket, request.call);
  return true;
}

Handle CallReader::complete_request(const Record& record) {
  const auto found = open_.find(record.request);
  if (found == open_.end()) {
    hole("the OTF2 trace completes a request that the same thread did not start");
    return Handle::null;
  }
  auto& [call, ticket, ordinal] = found->second;
  const Handle request = call.request;
  if (record.kind == RecordKind::tested) return request;
  const Action action = semantics(call.function).action;
  bool known = action == Action::send && record.kind == RecordKind::send_completed;
  if (record.kind == RecordKind::cancelled && action != Action::collective) {
    reading_->unreceived -= raw(call.send.peer) >= 0 ? 1 : 0;
    (action == Action::send ? call.send : call.receive) = {.peer = Rank::null, .tag = Tag{0}, .type = reading_->bytes};
    call.comm = Handle::world;
    known = true;
  } else if (record.kind == RecordKind::receive_completed && action == Action::receive) {
    fill_message(call, call.receive, record);
    known = true;
  } else if (record.kind == RecordKind::collective_completed) {
    known = moves_data(call.function) && fill_collective(call, record);
  }
  if (known) {
    transcript_.settle(ticket, call);
    numbers_->give_back(request);
  } else {
    abandon(found->second);
  }
  open_.erase(found);
  return known ? request : Handle::null;
}

void CallReader::read_completions(Function function, std::span<const Record> records) {
  if (records.empty() && semantics(function).form == Form::blocking) return;
  List requests;
  std::vector<Completion> completions;
  for (const Record& record : records) {
    if (!is_completion(record)) {
      read_record(function, record);
      continue;
    }
    const Handle request = complete_request(record);
    if (request == Handle::null) continue;
    if (record.kind != RecordKind::tested) completions.push_back({static_cast<std::uint32_t>(requests.size())});
    requests.push_back(raw(request));
  }
  if (requests.empty()) return;
  if (function == Function::Request_free) return add({.function = function, .handle = as<Handle>(requests.front())});

  Call call{semantics(function).action == Action::complete ? function : Function::Waitall};
  if (completions.empty()) {
    if (semantics(call.function).form != Form::poll) return;
    call.outcome = Outcome::empty;
  } else if (semantics(call.function).quantifier != Quantifier::all) {
    call.results = reading_->trace->intern(completions);
  } else {
    List completed;
    for (const Completion& completion : completions) completed.push_back(requests[completion.position]);
    // They are written in the order in which they finished, which would make each turn of a loop a new call.
    std::ranges::sort(completed);
    requests = std::move(completed);
  }
  call.items = reading_->trace->lists.intern(requests);
  add(call);
}

Sequence CallReader::finish() {
  std::vector<Request> unfinished;
  for (const auto& [id, request] : open_) unfinished.push_back(request);
  std::ranges::sort(unfinished, std::greater(), &Request::ordinal);
  for (Request& request : unfinished) {
    const bool is_send = reading_->from_score_p && request.call.send.peer != Rank::none;
    if (!settle_as_freed(request) && !is_send) abandon(request);
  }
  return transcript_.finish();
}

}  // namespace mpirewind::otf2_format
