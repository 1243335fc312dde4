// The two halves of a call, filled in from a plain size as traces/call.hpp prescribes.
#include <fmt/format.h>

#include "traces/error.hpp"
#include "traces/formats/text/draft.hpp"
#include "traces/formats/text/keys.hpp"
#include "traces/predefined.hpp"

namespace mpirewind::text_format {
namespace {

constexpr std::int64_t unstated_bytes = 8;

template <typename Value>
std::optional<Value> either(const std::optional<Value>& first, const std::optional<Value>& second) {
  return first ? first : second;
}

// What was said of one half, or failing that, of both.
SideDraft merged(const SideDraft& half, const SideDraft& both) {
  const SideDraft& sized = half.count || half.bytes || half.counts ? half : both;
  const SideDraft& typed = half.type || half.types ? half : both;
  return {half.peer,   either(half.tag, both.tag),    sized.count, sized.bytes, typed.type, sized.counts,
          typed.types, either(half.peers, both.peers)};
}

std::int64_t own_rank_in(Handle comm, const Scope& scope) {
  const auto rank = scope.membership(comm).rank;
  if (!rank)
    throw InputError("this process's rank in the communicator is not known; add me=RANK to the call that made it");
  return *rank;
}

std::int64_t elements_in(std::int64_t bytes, const Datatype& type) {
  const auto size = static_cast<std::int64_t>(type.size.count);
  if (size <= 0 || bytes % size != 0) {
    throw InputError(fmt::format("{} bytes are no whole number of elements of {} bytes", bytes, size));
  }
  return bytes / size;
}

Side as_written(const SideDraft& draft, Scope& scope) {
  Side side{draft.count.value_or(0),           draft.peer.value_or(Rank::none),     draft.tag.value_or(Tag::none),
            draft.type.value_or(TypeId::none), draft.counts.value_or(ListId::none), draft.types.value_or(ListId::none),
            draft.peers.value_or(ListId::none)};
  if (draft.bytes) {
    if (!draft.type) side.type = scope.type_named("untyped");
    side.count = elements_in(*draft.bytes, scope.trace().types[side.type]);
  }
  return side;
}

Side with_data(const SideDraft& draft, Scope& scope, bool is_buffer) {
  Side side = as_written(draft, scope);
  if (!draft.type && !draft.types) side.type = scope.type_named("untyped");
  if (draft.counts) {
    side.count = 0;
  } else if (!draft.count && !draft.bytes) {
    side.count = draft.type || draft.types ? 1 : (is_buffer ? unknown_room : unstated_bytes);
  }
  return side;
}

// A half that holds only this member's share of a plain `counts`.
SideDraft own_share(const SideDraft& half, const SideDraft& both, Handle comm, Scope& scope) {
  SideDraft share = merged(half, both);
  if (half.counts || !share.counts) return share;
  if (!share.count && !share.bytes) {
    const List& counts = scope.trace().lists[*share.counts];
    const std::int64_t rank = own_rank_in(comm, scope);
    if (rank >= std::ssize(counts)) throw InputError(fmt::format("'counts' has no entry for rank {}", rank));
    share.count = counts[static_cast<std::size_t>(rank)];
  }
  share.counts.reset();
  return share;
}

void check_lengths(const Side& side, const Call& call, Scope& scope) {
  const Trace& trace = scope.trace();
  const Membership membership = scope.membership(call.comm);
  const bool by_neighbour = is_neighbourhood(semantics(call.function).pattern);
  if (!by_neighbour && (membership.inter || !membership.size)) return;
  const std::int64_t members = by_neighbour ? std::ssize(trace.lists[side.peers]) : *membership.size;
  for (const ListId list : {side.counts, side.types}) {
    if (list == ListId::none || std::ssize(trace.lists[list]) == members) continue;
    throw InputError(fmt::format("a list has {} entries, and needs one for each of {} {}", trace.lists[list].size(),
                                 members, by_neighbour ? "neighbours" : "ranks"));
  }
}

void fill_in_collective(const Draft& draft, Scope& scope, Call& call) {
  using enum Pattern;
  const Pattern pattern = semantics(call.function).pattern;
  bool sends = true;
  bool receives = true;
  if (is_rooted(pattern)) {
    const bool root = is_root(call, scope);
    // On an intercommunicator the root's group has no share of its own (MPI 3.1 section 5.2.2).
    const bool shares = call.root != Rank::root && call.root != Rank::null && !(root && pattern == bcast);
    const bool outward = pattern == bcast || pattern == scatter;
    sends = outward ? root : shares;
    receives = outward ? shares : root;
  }
  const bool sends_share = pattern == gather || pattern == allgather || pattern == neighbour_allgather;
  const bool receives_share = pattern == scatter || pattern == reduce_scatter;
  const auto half = [&](const SideDraft& own, bool share) {
    return with_data(share ? own_share(own, draft.both, call.comm, scope) : merged(own, draft.both), scope, false);
  };
  if (sends) call.send = half(draft.send, sends_share);
  if (receives) call.receive = half(draft.receive, receives_share);
  check_lengths(call.send, call, scope);
  check_lengths(call.receive, call, scope);
}

// Lists that are written, and empty, are known to be so.
void fill_in_peers(const SideDraft& send, const SideDraft& receive, Call& call) {
  call.send.peers = send.peers.value_or(ListId::none);
  call.receive.peers = receive.peers.value_or(ListId::none);
  if (send.peers || receive.peers)
    call.empty_group = call.send.peers == ListId::none && call.receive.peers == ListId::none;
}

bool is_for_all_targets(Function function) {
  return function == Function::Win_sync || name_of(function).ends_with("_all");
}

void address(Side& side, const SideDraft& draft, std::string_view key, Function function) {
  if (!draft.peer) throw InputError(fmt::format("{} needs {}=RANK", name_of(function), key));
  if (!draft.tag && find_key("tag", function, false) != nullptr) side.tag = Tag{0};
}

}  // namespace

bool is_root(const Call& call, const Scope& scope) {
  const Membership membership = scope.membership(call.comm);
  if (call.root == Rank::root) return true;
  // A process of unknown rank came second in a merge, so it is not rank 0.
  if (membership.inter || raw(call.root) < 0 || (!membership.rank && call.root == Rank{0})) return false;
  return raw(call.root) == own_rank_in(call.comm, scope);
}

void fill_in_sides(const Draft& draft, Scope& scope, Call& call) {
  const Semantics& meaning = semantics(call.function);
  const SideDraft send = merged(draft.send, draft.both);
  const SideDraft receive = merged(draft.receive, draft.both);
  if (draft.raw) {
    call.send = as_written(send, scope);
    call.receive = as_written(receive, scope);
    return;
  }
  switch (meaning.action) {
    case Action::collective:
      if (sends_data(meaning)) fill_in_collective(draft, scope, call);
      return;
    case Action::derive_comm: return fill_in_peers(send, receive, call);
    case Action::local:
      if (meaning.variant == Variant::flush)
        call.send.peer = send.peer.value_or(is_for_all_targets(call.function) ? Rank::any : Rank::none);
      return;
    case Action::window_access:
      if (draft.receive.count || draft.receive.bytes || draft.receive.type)
        call.receive = with_data(receive, scope, false);
      break;
    case Action::group_comm:
      call.send.tag = send.tag.value_or(meaning.variant == Variant::from_groups ? Tag::none : Tag{0});
      return;
    case Action::partitioned_send:
    case Action::partitioned_receive:
      if (!send.peer && !receive.peer) return;
      break;
    case Action::spawn:
      if (is_root(call, scope)) call.receive.count = receive.count.value_or(-1);
      return;
    case Action::bridge_comms:
      if (!is_root(call, scope)) return;
      break;
    case Action::window_lock:
    case Action::window_unlock:
      if (!is_for_all_targets(call.function)) break;
      call.send.peer = send.peer.value_or(Rank::any);
      return;
    default: break;
  }
  const bool has_destination = find_key("to", call.function, false) != nullptr;
  const bool has_source = find_key("from", call.function, false) != nullptr;
  if (has_destination) {
    call.send = sends_data(meaning) ? with_data(send, scope, false) : as_written(send, scope);
    address(call.send, send, "to", call.function);
  }
  if (receives_data(meaning)) call.receive = with_data(receive, scope, true);
  if (has_source) {
    if (!receives_data(meaning)) call.receive = as_written(receive, scope);
    address(call.receive, receive, "from", call.function);
  }
}

}  // namespace mpirewind::text_format
