// What a call in a text trace means by the fields that it leaves out.
#include <fmt/format.h>

#include <algorithm>

#include "traces/error.hpp"
#include "traces/formats/text/draft.hpp"
#include "traces/formats/text/keys.hpp"
#include "traces/group.hpp"
#include "traces/predefined.hpp"
#include "traces/text.hpp"

namespace mpirewind::text_format {
namespace {

Handle newest_held(Object object, const Call& call, const Scope& scope) {
  const std::vector<Handle> newest = scope.handles().select(object, 1, true);
  if (newest.empty())
    throw InputError(fmt::format("this process holds nothing for {} to work on", name_of(call.function)));
  return newest.front();
}

Handle default_comm(const Call& call, const Scope& scope) {
  const Semantics& meaning = semantics(call.function);
  if (meaning.action == Action::attach_buffer || meaning.action == Action::detach_buffer)
    return name_of(call.function).starts_with("MPI_Comm_") ? Handle::world : Handle::none;
  if (meaning.variant == Variant::flush || meaning.variant == Variant::split_end) {
    const std::vector<Handle> newest = scope.handles().select(object_called_on(call.function), 1, true);
    return newest.empty() ? Handle::none : newest.front();
  }
  if (!needs_comm(meaning)) return Handle::none;
  if (meaning.frees != Object::none) return newest_held(meaning.frees, call, scope);
  if (meaning.action == Action::merge_comm) return newest_held(Object::communicator, call, scope);
  const Object object = object_called_on(call.function);
  return object == Object::communicator ? Handle::world : newest_held(object, call, scope);
}

Handle default_handle(const Call& call, const Scope& scope) {
  const Semantics& meaning = semantics(call.function);
  if (meaning.action == Action::bridge_comms) return Handle::world;
  const bool needs_one = meaning.action == Action::cancel || meaning.action == Action::matched_receive ||
                         (meaning.action == Action::release && !needs_comm(meaning));
  return needs_one ? newest_held(handle_object(meaning), call, scope) : Handle::none;
}

// Every request that the call could take, or the oldest for a call that takes one.
ListId default_requests(const Call& call, Scope& scope) {
  const Semantics& meaning = semantics(call.function);
  const bool single = meaning.quantifier == Quantifier::all && !name_of(call.function).ends_with("all");
  bool (*const is_active)(const Held&) = [](const Held& held) { return held.active; };
  bool (*const is_inactive)(const Held&) = [](const Held& held) { return !held.active; };
  if (scope.process().drained != ListId::none) return scope.process().drained;
  List requests;
  for (const Handle request : scope.handles().select(Object::request, single ? 1 : SIZE_MAX, false,
                                                     meaning.action == Action::start ? is_inactive : is_active)) {
    requests.push_back(raw(request));
  }
  if (single && requests.empty())
    throw InputError(fmt::format("this process has no request for {}", name_of(call.function)));
  return scope.intern(requests);
}

Status status_as_written(const StatusDraft& draft) {
  return {draft.source.value_or(Rank::none), draft.tag.value_or(Tag::none), draft.size.value_or(Bytes{})};
}

// The message is taken to be what the receive asked for.
Status status_met(const StatusDraft& draft, const Side& receive, const Trace& trace) {
  const bool sized = receive.count != unknown_room && receive.count >= 0;
  const Bytes room = sized ? trace.types[receive.type].size * static_cast<std::uint64_t>(receive.count) : Bytes{8};
  if (!draft.source && receive.peer == Rank::any)
    throw InputError("the result must say from=RANK, the sender that the wildcard met");
  return {draft.source.value_or(receive.peer), draft.tag.value_or(receive.tag == Tag::any ? Tag{0} : receive.tag),
          draft.size.value_or(receive.type == TypeId::none ? Bytes{8} : room)};
}

const Held* request_at(const List& requests, std::size_t position, const Scope& scope) {
  return scope.handles().find(as<Handle>(requests[position]), Object::request);
}

// A result that names no request is about the first wildcard receive, or else the first active request.
std::uint32_t position_of(const CompletionDraft& draft, const List& requests, const Scope& scope) {
  std::size_t position = draft.position.value_or(0);
  const auto first = [&](const auto& fits) {
    std::size_t at = 0;
    while (at < requests.size() &&
           (request_at(requests, at, scope) == nullptr || !fits(*request_at(requests, at, scope))))
      ++at;
    return at;
  };
  if (!draft.request.empty()) {
    const Handle request = scope.handles().resolve(draft.request, Object::request);
    position = static_cast<std::size_t>(std::ranges::find(requests, raw(request)) - requests.begin());
  } else if (!draft.position && requests.size() > 1) {
    position = first([](const Held& held) { return held.receive.peer == Rank::any || held.receive.tag == Tag::any; });
    if (position == requests.size()) position = first([](const Held& held) { return held.active; });
  }
  if (position >= requests.size()) throw InputError("the result is about a request that the call was not given");
  return static_cast<std::uint32_t>(position);
}

std::vector<Completion> completions_of(const Draft& draft, const Call& call, Scope& scope) {
  const List& requests = scope.trace().lists[call.items];
  std::vector<Completion> completions;
  for (const CompletionDraft& done : draft.completions) {
    const std::uint32_t position = position_of(done, requests, scope);
    const Held* const held = request_at(requests, position, scope);
    const bool fills = !draft.raw && done.status.given() && held != nullptr;
    completions.push_back(
        {position, fills ? status_met(done.status, held->receive, scope.trace()) : status_as_written(done.status),
         done.cancelled});
  }
  const Quantifier quantifier = semantics(call.function).quantifier;
  if (draft.raw || !completions.empty() || quantifier == Quantifier::all || call.outcome != Outcome::returned)
    return completions;
  const std::uint32_t first = scope.process().drained == ListId::none ? 0 : scope.process().drained_to;
  for (std::uint32_t at = first; at < requests.size() && (completions.empty() || quantifier == Quantifier::some);
       ++at) {
    if (const Held* const held = request_at(requests, at, scope); held != nullptr && held->active)
      completions.push_back({at});
  }
  return completions;
}

// Arguments that only the root passes are dropped elsewhere, so that one line serves all ranks.
void fill_in_dynamic(const Draft& draft, Scope& scope, Call& call) {
  Trace& trace = scope.trace();
  const Action action = semantics(call.function).action;
  const bool returned = call.outcome == Outcome::returned;
  if (action != Action::join && !is_root(call, scope)) {
    call.items = ListId::none;
    call.text = TextId::none;
    call.value = 0;
    call.handle = Handle::none;
  } else if (action == Action::spawn) {
    call.value = draft.value.value_or(returned ? scope.next_job() : -1);
    const bool started = call.value >= 0 && call.value < std::ssize(trace.jobs);
    if (!draft.items) call.items = scope.intern({started ? trace[as<JobId>(call.value)].size : 1});
    if (!draft.text) call.text = trace.texts.intern("child");
  } else if (action != Action::bridge_comms) {
    if (!draft.text) call.text = trace.texts.intern("port");
    call.value = draft.value.value_or(returned ? scope.next_link(call) : 0);
  }
}

// See traces/unread_calls.hpp.
bool states_its_data(const Draft& draft) {
  const auto has_size = [](const SideDraft& side) { return side.count || side.bytes || side.counts || side.type; };
  return draft.call.function == Function::Barrier_init || has_size(draft.both) || has_size(draft.send) ||
         has_size(draft.receive);
}

void fill_in_arguments(const Draft& draft, Scope& scope, Call& call) {
  using enum Action;
  const Semantics& meaning = semantics(call.function);
  const bool names_no_group = meaning.variant == Variant::from_groups && !draft.items;
  if (!draft.comm && !names_no_group) call.comm = default_comm(call, scope);
  if (!draft.handle) call.handle = default_handle(call, scope);
  if (!draft.root && has_root(meaning)) call.root = Rank{0};
  if (!draft.reduction && has_reduction(meaning)) call.reduction = Reduction::sum;
  const bool was_unmodelled = meaning.action == inspect && call.function != Function::Request_get_status;
  if (!draft.items && takes_requests(meaning) && !was_unmodelled) call.items = default_requests(call, scope);
  if (!draft.text && meaning.makes == Object::port) call.text = scope.trace().texts.intern("port");
  if (!draft.value && call.function == Function::Init_thread) call.value = 3;
  if (!draft.value && meaning.action == collective && meaning.form == Form::persistent && states_its_data(draft))
    call.value = 1;
  if (!draft.handle && meaning.action == mark_ready && (draft.items || call.function == Function::Grequest_complete))
    call.handle = newest_held(Object::request, call, scope);
  if (!draft.value && meaning.action == Action::abort) call.value = 1;
  if (!draft.value && call.function == Function::Buffer_attach && call.base != Address::automatic)
    throw InputError("MPI_Buffer_attach needs size=BYTES or base=automatic");
  if (!draft.value && (meaning.action == window_post || meaning.action == window_start))
    call.value = call.assertions.has(Assertion::nocheck) ? 1 : 0;
  if (!draft.items && call.function == Function::Comm_create_group)
    throw InputError("MPI_Comm_create_group needs members=RANKS");
  if (meaning.action == spawn || meaning.action == accept || meaning.action == connect || meaning.action == join ||
      meaning.action == bridge_comms) {
    fill_in_dynamic(draft, scope, call);
  }
}

Handle handle_made(const std::optional<std::string>& word, bool implied, Object object, const Scope& scope) {
  if (word && !is_handle_name(*word)) return scope.handles().resolve(*word, object);
  // The line that let go of a number may be another thread's, whose call has yet to return.
  if (implied && word && scope.has_threads()) return scope.handles().never_used(object);
  return implied ? scope.handles().unused(object) : Handle::none;
}

// MPI_Comm_create makes a communicator of the group that it is given.
void take_members_from_group(Call& call, Scope& scope) {
  if (call.empty_group) call.made = Handle::null;
  const List& group = scope.trace().lists[call.send.peers];
  const auto size = scope.membership(call.comm).size;
  if (!size || !is_whole_group(group, *size)) call.items = call.send.peers;
}

bool is_left_out(const Call& call, Scope& scope) {
  const List& members = scope.trace().lists[call.items];
  const auto rank = scope.membership(call.comm).rank;
  return semantics(call.function).action == Action::derive_comm && !members.empty() && rank &&
         std::ranges::find(members, *rank) == members.end();
}

void fill_in_results(const Draft& draft, Scope& scope, Call& call) {
  const Semantics& meaning = semantics(call.function);
  const bool fills = !draft.raw && call.outcome == Outcome::returned;
  call.made = handle_made(draft.made, fills && makes_handle(meaning), made_object(meaning), scope);
  call.request = handle_made(draft.request, fills && makes_request(meaning), Object::request, scope);
  if (fills && meaning.variant == Variant::given_group && !draft.items) take_members_from_group(call, scope);
  if (fills && is_left_out(call, scope)) {
    call.made = Handle::null;
    call.items = ListId::none;
  }
  const bool probes = meaning.action == Action::probe || meaning.action == Action::matched_probe;
  if (fills && probes && call.receive.peer == Rank::null && call.made != Handle::none) call.made = Handle::null;
  const bool has_status = draft.status.given() || (fills && probes && call.receive.peer != Rank::any);
  call.status = has_status && !draft.raw ? status_met(draft.status, call.receive, scope.trace())
                                         : status_as_written(draft.status);
  if (takes_requests(meaning) && call.results == ListId::none)
    call.results = scope.trace().intern(completions_of(draft, call, scope));
}

// A row of such calls shares one list, as in a recording, where a list for each would grow with the square.
void note_drained(const Call& call, Scope& scope) {
  constexpr std::size_t shared_from = 1024;
  const std::size_t size = scope.trace().lists[call.items].size();
  const std::vector<Completion> done = scope.trace().completions(call);
  const bool goes_on = size >= shared_from && !done.empty() && done.front().position + 1 < size;
  scope.process().drained = goes_on ? call.items : ListId::none;
  if (goes_on) scope.process().drained_to = done.front().position;
}

std::string name_given(const std::optional<std::string>& word) { return word && is_handle_name(*word) ? *word : ""; }

}  // namespace

Reading fill_in(const Draft& draft, Scope& scope) {
  Call call = draft.call;
  const bool never_returns = !draft.raw && semantics(call.function).action == Action::abort;
  const Outcome usual = never_returns ? Outcome::unfinished : Outcome::returned;
  call.outcome = draft.outcome.value_or(call.error == ErrorClass::none ? usual : Outcome::rejected);
  call.comm = draft.comm.value_or(Handle::none);
  call.handle = draft.handle.value_or(Handle::none);
  call.root = draft.root.value_or(Rank::none);
  call.reduction = draft.reduction.value_or(Reduction::none);
  call.items = draft.items.value_or(ListId::none);
  call.text = draft.text.value_or(TextId::none);
  call.value = draft.value.value_or(0);
  const bool drains = semantics(call.function).action == Action::complete && !draft.raw && !draft.items &&
                      semantics(call.function).quantifier == Quantifier::any && draft.completions.empty() &&
                      call.outcome == Outcome::returned;
  if (!drains) scope.process().drained = ListId::none;
  if (!draft.raw) fill_in_arguments(draft, scope, call);
  fill_in_sides(draft, scope, call);
  fill_in_results(draft, scope, call);
  if (drains) note_drained(call, scope);
  return {{call, draft.timing}, name_given(draft.made), name_given(draft.request), draft.own_rank};
}

}  // namespace mpirewind::text_format
