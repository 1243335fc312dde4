// Sends, receives, probes and their requests.
#include "traces/recorder/arguments.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

// MPICH gives a message the handle of the request that will receive it.
constexpr Word message_bit = Word{1} << 63U;

bool is_wildcard(const LoggedSide& side) { return side.peer == Rank::any || side.tag == Tag::any; }

Role status_role(const Invocation& call) { return call.has(Role::status) ? Role::status : Role::statuses; }

// Notes whether the program ignores its statuses, and if we need them, passes our own.
void secure_statuses(Invocation& call, bool needed, std::size_t count) {
  const Role role = status_role(call);
  if (!call.has(role) || call.word(role) != call.abi->status_ignore) return;
  call.logged.fixed.flags |= call_flag::status_ignored;
  if (!needed) return;
  if (call.own_statuses.size() < count) call.own_statuses.resize(count);
  call.borrows_statuses = true;
  lend_statuses(call);
}

const void* status_at(const Invocation& call, std::size_t position) {
  return call.pointer<char>(status_role(call)) + position * call.abi->status_size;
}

// A length that is junk must not lead us past the array, where the library would have stopped at a bad handle.
std::size_t request_count(const Invocation& call) {
  constexpr std::size_t trusted_max = 4096;
  if (call.has(Role::request)) return 1;
  if (call.pointer(Role::requests) == nullptr) return 0;
  const std::size_t length = call.has(Role::length) ? std::max(call.integer(Role::length), 0) : 1;
  const std::size_t size = call.abi->handle_size();
  const LongArray& known = state->long_array;
  const bool is_known = call.word(Role::requests) == known.address && length * size == known.values.size();
  return length <= trusted_max || is_known ? length
                                           : readable_bytes(call.pointer(Role::requests), length * size) / size;
}

[[gnu::always_inline]] inline Word request_at(const Invocation& call, std::size_t position) {
  return call.has(Role::request) ? call.handle(Role::request)
                                 : call.abi->handle_at(call.pointer(Role::requests), position);
}

bool needs_status(const RequestInfo& request) { return request.active && (request.wildcard || request.cancelled); }

bool ignores_statuses(const Invocation& call) { return (call.logged.fixed.flags & call_flag::status_ignored) != 0; }

[[gnu::always_inline]] inline Handle claim_request(const Invocation& call, Word array, std::size_t position,
                                                   Handle guess = Handle::none) {
  const Word value = request_at(call, position);
  return value == call.abi->request_null
             ? Handle::null
             : state->requests.claim(value, array + position * call.abi->handle_size(), guess);
}

// Appends to the list of completions, which starts at `list` in the call's lists if it has been begun.
[[gnu::noinline]] void log_completion(Invocation& call, std::size_t position, Status status, bool cancelled,
                                      std::size_t list) {
  std::vector<std::int64_t>& lists = call.logged.lists;
  if (lists.size() == list) call.begin_list(CallList::completions, 0);
  lists.insert(lists.end(), {static_cast<std::int64_t>(position), raw(status.source), raw(status.tag),
                             static_cast<std::int64_t>(status.size.count), cancelled ? 1 : 0});
  lists[list + 1] += 5;
  call.revise();
}

void note_completion(Invocation& call, std::size_t position, std::size_t status_position, std::size_t list) {
  const Handle handle = call.requests[position];
  Status status;
  bool cancelled = false;
  if (raw(handle) >= 0) {
    RequestInfo& request = state->requests[handle];
    if (needs_status(request)) {
      cancelled = call.abi->cancelled(status_at(call, status_position));
      if (!cancelled && request.wildcard) status = call.abi->status(status_at(call, status_position));
    }
    if (state->buffers) state->buffers->complete(call, handle);
    if (call.meaning->action == Action::complete && std::exchange(request.active, false) && !cancelled) {
      count_request(request, status);
    }
  }
  if (call.meaning->quantifier != Quantifier::all || cancelled || status.source != Rank::none)
    log_completion(call, position, status, cancelled, list);
}

void release_request(Handle handle, FreeNumbers& free) {
  const RequestInfo& request = state->requests[handle];
  if (request.active && !request.cancelled) count_request(request, {});
  if (state->buffers) state->buffers->forget(handle);
  state->requests.release(handle, free);
}

void learn_long_array(const Invocation& call, std::string_view values, std::size_t count) {
  LongArray& array = state->long_array;
  array.forget(call.thread->free.requests);
  array.address = call.word(Role::requests);
  array.values = values;
  array.requests.clear();
  array.needs_statuses = false;
  array.live = 0;
  std::vector<std::int64_t> items;
  for (std::size_t at = 0; at < count; ++at)
    items.push_back(raw(array.requests.emplace_back(claim_request(call, call.word(Role::requests), at))));
  array.name = name_of_list(items);
  for (const Handle handle : array.requests) {
    if (raw(handle) < 0) continue;
    state->requests.unclaim(handle);
    RequestInfo& request = state->requests[handle];
    request.in_long_array = true;
    array.needs_statuses |= request.wildcard || request.cancelled;
    ++array.live;
  }
}

void read_long_array(Invocation& call, std::size_t count) {
  LongArray& array = state->long_array;
  const std::string_view values(call.pointer<char>(Role::requests), count * call.abi->handle_size());
  // Requests that are complete at once may all have one value, so that only their places tell them apart.
  if (call.word(Role::requests) != array.address || values != array.values) learn_long_array(call, values, count);
  call.has_long_array = true;
  call.requests = array.requests;
  if (state->journal.is_new_list(array.name)) {
    std::vector<std::int64_t>& items = call.begin_list(CallList::items, count);
    for (const Handle handle : call.requests) items.push_back(raw(handle));
  } else {
    call.add_list(CallList::named_items, std::array{array.name, static_cast<std::int64_t>(count)});
  }
  secure_statuses(call, array.needs_statuses, count);
}

[[gnu::noinline]] void settle_in_long_array(const Invocation& call, std::size_t position) {
  LongArray& array = state->long_array;
  const Handle handle = call.requests[position];
  if (raw(handle) < 0 || !state->requests.live(handle) || request_at(call, position) != call.abi->request_null) return;
  // A callback, or another thread, has had it forgotten meanwhile.
  if (!array.holds(call.word(Role::requests))) return release_request(handle, call.thread->free.requests);
  const std::size_t size = call.abi->handle_size();
  array.values.replace(position * size, size, call.pointer<char>(Role::requests) + position * size, size);
  release_request(handle, array.completed);
  if (--array.live == 0) array.forget(call.thread->free.requests);
}

}  // namespace

void lend_statuses(Invocation& call) { call.word(status_role(call)) = to_word(call.own_statuses.data()); }

[[gnu::flatten]] bool reclaim_requests(Invocation& call) {
  const Word array = call.word(Role::requests);
  if (array == 0 || call.has_long_array) return false;
  bool statuses_needed = false;
  for (std::size_t at = 0; at < call.requests.size(); ++at) {
    const Handle handle = claim_request(call, array, at, call.requests[at]);
    statuses_needed |= raw(handle) >= 0 && needs_status(state->requests[handle]);
    if (handle == call.requests[at] && (!statuses_needed || call.borrows_statuses || !ignores_statuses(call))) continue;
    call.requests[at] = handle;
    for (const Handle claimed : std::span(call.requests).first(at + 1)) {
      if (raw(claimed) >= 0) state->requests.unclaim(claimed);
    }
    return false;
  }
  return true;
}

void read_send(Invocation& call) {
  LoggedSide& send = call.logged.fixed.send;
  send.count = call.count(Role::send_count);
  send.peer = call.abi->rank(call.integer(Role::dest));
  send.tag = Abi::send_tag(call.integer(Role::send_tag));
  send.type = find_type(call, call.handle(Role::send_type));
}

void read_receive(Invocation& call) {
  LoggedSide& receive = call.logged.fixed.receive;
  receive.peer = call.abi->rank(call.integer(Role::source));
  receive.tag = call.abi->receive_tag(call.integer(Role::receive_tag));
  const bool probes = !call.has(Role::receive_count);
  secure_statuses(call, probes || is_wildcard(receive), 1);
  if (probes) return;
  receive.count = call.count(Role::receive_count);
  receive.type = find_type(call, call.handle(Role::receive_type));
}

void read_message(Invocation& call) {
  CallFields& fixed = call.logged.fixed;
  const Abi& abi = *call.abi;
  const Word message = call.pointer(Role::object) != nullptr ? abi.handle_at(call.pointer(Role::object)) : 0;
  const bool nothing = message == abi.message_no_proc || message == abi.message_null;
  fixed.handle = nothing ? Handle::null : state->requests.find(message | message_bit);
  fixed.receive.count = call.count(Role::count);
  fixed.receive.type = find_type(call, call.handle(Role::type));
  secure_statuses(call, false, 1);
}

void read_received(Invocation& call) {
  if (!call.has(Role::status)) return;
  if (!call.has(Role::receive_count) || is_wildcard(call.logged.fixed.receive)) {
    if (status_at(call, 0) != nullptr) call.revise().status = call.abi->status(status_at(call, 0));
  }
  if (call.meaning->action != Action::probe) {
    const CallFields& done = call.logged.fixed;
    const bool wildcard = is_wildcard(done.receive);
    count_traffic(done, wildcard ? done.status.source : done.receive.peer,
                  wildcard ? done.status.tag : done.receive.tag);
  }
  if (!call.has(Role::made)) return;
  CallFields& fixed = call.revise();
  fixed.made = Handle::null;
  if (fixed.receive.peer == Rank::null) return;
  const Word message = call.abi->handle_at(call.pointer(Role::made));
  fixed.made = state->requests.add(call.thread->free.requests, message | message_bit);
  state->requests[fixed.made] = {};
  state->requests[fixed.made].origin.call.fixed.comm = fixed.comm;
}

void read_requests(Invocation& call) {
  const std::size_t count = request_count(call);
  if (count >= long_list_min && call.meaning->action == Action::complete &&
      call.meaning->quantifier != Quantifier::all && call.depth == 0 &&
      !state->contended.load(std::memory_order_relaxed))
    return read_long_array(call, count);
  const Word array = call.has(Role::requests) ? call.word(Role::requests) : 0;
  bool statuses_needed = false;

  for (std::size_t at = 0; at < count; ++at) {
    const Handle handle = claim_request(call, array, at);
    call.requests.push_back(handle);
    statuses_needed |= raw(handle) >= 0 && needs_status(state->requests[handle]);
  }
  const Action action = call.meaning->action;
  if (action == Action::cancel || action == Action::release) {
    call.logged.fixed.handle = count > 0 ? call.requests[0] : Handle::unknown;
    return;
  }
  // An empty list would pass for one that was not recorded.
  if (action == Action::inspect && count == 0)
    return call.add_list(CallList::items, std::array{std::int64_t{raw(Handle::null)}});
  std::vector<std::int64_t>& items = call.begin_list(CallList::items, count);
  for (const Handle handle : call.requests) items.push_back(raw(handle));
  secure_statuses(call, statuses_needed, count);
}

[[gnu::flatten]] void read_completions(Invocation& call) {
  const std::size_t list = call.logged.lists.size();
  if (call.meaning->quantifier == Quantifier::all) {
    for (std::size_t at = 0; at < call.requests.size(); ++at) note_completion(call, at, at, list);
  } else {
    const int done = call.has(Role::done) ? *call.pointer<int>(Role::done) : 1;
    for (int at = 0; at < done; ++at) {
      const auto position = static_cast<std::size_t>(call.pointer<int>(Role::indices)[at]);
      if (position >= call.requests.size()) continue;
      note_completion(call, position, at, list);
      if (call.has_long_array) settle_in_long_array(call, position);
    }
  }
  if (!call.has_long_array) settle_requests(call, call.meaning->action == Action::complete);
}

// A request is over when the library has nulled the program's handle, which also holds after an error.
void settle_requests(Invocation& call, bool may_have_freed) {
  if (call.has_long_array && !may_have_freed) return;
  for (std::size_t at = 0; at < call.requests.size(); ++at) {
    const Handle handle = call.requests[at];
    if (raw(handle) < 0 || !state->requests.live(handle)) continue;
    state->requests.unclaim(handle);
    RequestInfo& request = state->requests[handle];
    if (call.meaning->action == Action::cancel && call.raised != ErrorClass::injected) request.cancelled = true;
    if (call.meaning->action == Action::start && call.raised != ErrorClass::injected) {
      // Open MPI puts a new request in place of one whose buffered message has not left yet.
      state->requests.rebind(handle, request_at(call, at));
      request.active = true;
      request.cancelled = false;
      request.start_site = call.logged.fixed.site;
      request.started = call.start;
    }
    const bool is_freed = may_have_freed && request_at(call, at) == call.abi->request_null;
    if (request.in_long_array && (is_freed || request.cancelled)) state->long_array.forget(call.thread->free.requests);
    if (is_freed) release_request(handle, call.thread->free.requests);
  }
}

[[gnu::flatten]] void bind_request(Invocation& call) {
  const CallFields& fixed = call.logged.fixed;
  const Word value = call.abi->handle_at(call.pointer(Role::new_request));
  RequestInfo& request = state->requests.bind(fixed.request, value, call.word(Role::new_request));
  request.persistent = call.meaning->form == Form::persistent;
  request.active = !request.persistent;
  request.is_partitioned_send = call.meaning->action == Action::partitioned_send;
  request.wildcard = is_wildcard(fixed.receive) && !is_partitioned(call.meaning->action);
  request.cancelled = request.in_long_array = false;
  if (state->long_array.holds(call.word(Role::new_request))) state->long_array.forget(call.thread->free.requests);
  request.counts = what_counts(*call.meaning);
  request.origin.start = call.start;
  request.origin.call.fixed = fixed;
  if (!call.logged.lists.empty() || !request.origin.call.lists.empty()) request.origin.call.lists = call.logged.lists;
}

}  // namespace mpirewind::recorder
