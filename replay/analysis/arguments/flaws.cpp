#include "replay/analysis/arguments/flaws.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <span>

#include "sim/program/objects.hpp"
#include "traces/displacements.hpp"
#include "traces/overlap.hpp"
#include "traces/sizes.hpp"

namespace mpirewind {
namespace {

class FlawFinder {
 public:
  FlawFinder(const Trace& trace, const Call& call, std::optional<PeerGroup> peers, std::int64_t tag_bound)
      : trace_(trace), call_(call), meaning_(semantics(call.function)), peers_(peers), tag_bound_(tag_bound) {}

  std::vector<InvalidArgument> find() && {
    check_handles();
    check_peer(call_.send.peer, meaning_.action == Action::window_lock || meaning_.action == Action::window_unlock ||
                                    meaning_.variant == Variant::flush);
    check_peer(call_.receive.peer, true);
    check_root();
    check_tag(call_.send);
    check_tag(call_.receive);
    // A spawn keeps the room for its error codes there.
    if (meaning_.action != Action::spawn) {
      check_data(call_.send);
      check_data(call_.receive);
    }
    if (call_.displacements != ListId::none && meaning_.pattern > Pattern::loose) check_displacements();
    if (call_.displacement < 0 && call_.displacement != no_displacement &&
        object_called_on(call_.function) == Object::file)
      add(Flaw::negative_offset, ErrorClass::argument, call_.displacement);
    if (call_.uncommitted) add(Flaw::uncommitted_type, ErrorClass::type);
    if (call_.in_place) check_in_place();
    check_operator();
    check_memory();
    check_assertions();
    check_group();
    check_topology();
    if (meaning_.action == Action::window_access && call_.send.peer != Rank::null) check_access();
    return std::move(flaws_);
  }

 private:
  void add(Flaw flaw, ErrorClass error, std::int64_t value = 0, std::optional<std::size_t> position = {}) {
    flaws_.push_back({flaw, error, value, position, peers_, tag_bound_});
  }

  void check_handle(Handle handle, ErrorClass error, Object object, std::optional<std::size_t> position = {}) {
    if (handle == Handle::null) add(Flaw::null_handle, error, raw(object), position);
    if (handle == Handle::unknown) add(Flaw::stale_handle, error, raw(object), position);
  }

  void check_handles() {
    if (call_.outcome == Outcome::returned || call_.outcome == Outcome::empty) return;
    const Object object = object_called_on(call_.function);
    check_handle(call_.comm, object == Object::communicator ? ErrorClass::comm : ErrorClass::window, object);
    if (meaning_.frees == Object::op) check_handle(call_.handle, ErrorClass::op, Object::op);
    if (meaning_.frees == Object::datatype) check_handle(call_.handle, ErrorClass::type, Object::datatype);
    if (meaning_.frees == Object::group) check_handle(call_.handle, ErrorClass::group, Object::group);
    if (meaning_.frees == Object::request || meaning_.action == Action::cancel || meaning_.action == Action::mark_ready)
      check_handle(call_.handle, ErrorClass::request, Object::request);
    if (meaning_.frees == Object::communicator && (call_.comm == Handle::world || call_.comm == Handle::self))
      add(Flaw::predefined_communicator, ErrorClass::comm);
    if (!lists_requests(meaning_.action)) return;
    const List& requests = trace_.lists[call_.items];
    const auto bad = std::ranges::find_if(requests, [&](std::int64_t request) {
      return as<Handle>(request) == Handle::unknown ||
             (meaning_.action == Action::start && as<Handle>(request) == Handle::null);
    });
    if (bad == requests.end()) return;
    check_handle(as<Handle>(*bad), ErrorClass::request, Object::request,
                 requests.size() == 1 ? std::nullopt : std::optional<std::size_t>(bad - requests.begin()));
  }

  bool names_a_peer(Rank rank) const { return raw(rank) >= 0 && (!peers_ || index(rank) < peers_->size); }

  void check_peer(Rank peer, bool may_be_any) {
    const bool special = peer == Rank::none || peer == Rank::null || (peer == Rank::any && may_be_any);
    // That call names a rank of its bridge.
    if (!special && meaning_.action != Action::bridge_comms && !names_a_peer(peer))
      add(Flaw::rank, ErrorClass::rank, raw(peer));
  }

  void check_root() {
    const Rank root = call_.root;
    const bool across = (root == Rank::root || root == Rank::null) && (!peers_ || peers_->remote);
    if (root != Rank::none && !across && !names_a_peer(root)) add(Flaw::root, ErrorClass::root, raw(root));
  }

  void check_tag(const Side& side) {
    if (side.tag == Tag::none || side.peer == Rank::null || (side.tag == Tag::any && &side == &call_.receive)) return;
    if (raw(side.tag) < 0) add(Flaw::negative_tag, ErrorClass::tag, raw(side.tag));
    if (raw(side.tag) > tag_bound_) add(Flaw::high_tag, ErrorClass::tag, raw(side.tag));
  }

  void check_data(const Side& side) {
    const List& counts = trace_.lists[side.counts];
    const List& types = trace_.lists[side.types];
    for (std::size_t member = 0; member < std::max({counts.size(), types.size(), std::size_t{1}}); ++member) {
      const std::int64_t count = member < counts.size() ? counts[member] : side.count;
      const TypeId type = member < types.size() ? as<TypeId>(types[member]) : side.type;
      const auto whose = counts.empty() ? std::nullopt : std::optional(member);
      if (count < 0) return add(Flaw::negative_count, ErrorClass::count, count, whose);
      if ((type == TypeId::null || type == TypeId::unknown) && (count > 0 || counts.empty()))
        return add(Flaw::stale_type, ErrorClass::type, raw(type), whose);
    }
  }

  // MPI allows a negative displacement. One has wrapped if the step to it from the block before does not fit an int.
  void check_displacements() {
    for (const auto half : {&Call::send, &Call::receive}) {
      const std::span<const std::int64_t> displacements = displacements_of(trace_, call_, half);
      const List& counts = trace_.lists[(call_.*half).counts];
      double previous = 0;
      for (std::size_t member = 0; member < displacements.size(); ++member) {
        if (counts[member] <= 0) continue;
        const auto own = static_cast<double>(displacements[member]);
        const bool has_wrapped = own >= INT32_MIN && previous <= INT32_MAX && previous - own > INT32_MAX &&
                                 !has_wide_displacements(call_.function);
        if (own < 0 && has_wrapped)
          return add(Flaw::wrapped_displacement, ErrorClass::argument, displacements[member], member);
        if (own < 0 && previous >= 0 && call_.outcome != Outcome::returned)
          add(Flaw::negative_displacement, ErrorClass::argument, displacements[member], member);
        previous = own;
      }
    }
    check_received_blocks();
  }

  // MPI 4.1, 6.5: no place may be written more than once. Nothing comes from MPI_PROC_NULL.
  void check_received_blocks() {
    const Side& side = call_.receive;
    const std::span<const std::int64_t> displacements = displacements_of(trace_, call_, &Call::receive);
    const List& sources = trace_.lists[side.peers];
    std::vector<std::pair<Footprint, std::size_t>> blocks;
    for (std::size_t member = 0; member < displacements.size(); ++member) {
      if (member < sources.size() && sources[member] < 0) continue;
      Footprint bytes = footprint_of(trace_.types[type_of(trace_, side, member)], trace_.lists[side.counts][member])
                            .shifted(displacements[member], displacement_unit(trace_, side));
      if (!bytes.empty()) blocks.emplace_back(std::move(bytes), member);
    }
    std::ranges::stable_sort(blocks, {}, [](const auto& block) { return block.first.low(); });
    for (auto one = blocks.begin(); one != blocks.end(); ++one) {
      for (auto other = one + 1; other != blocks.end() && other->first.low() < one->first.high(); ++other) {
        if (OverlapTest::of(one->first, other->first) != true) continue;
        return add(Flaw::overlapping_blocks, ErrorClass::argument,
                   static_cast<std::int64_t>(std::min(one->second, other->second)),
                   std::max(one->second, other->second));
      }
    }
  }

  // MPI 4.1, 6.2.1 and 6.2.3. A root has both halves, and on an intercommunicator its other buffer means nothing.
  void check_in_place() {
    if (call_.root == Rank::root || call_.root == Rank::null) return;
    const Side& roots_half = meaning_.pattern == Pattern::scatter ? call_.send : call_.receive;
    if (peers_ && peers_->remote) {
      add(Flaw::in_place_across, ErrorClass::buffer);
    } else if (is_rooted(meaning_.pattern) && roots_half.type == TypeId::none) {
      add(Flaw::in_place_beside_root, ErrorClass::buffer);
    }
  }

  // MPI 4.1, 12.3.4.
  void check_operator() {
    const Reduction op = call_.reduction;
    const bool one_sided = meaning_.action == Action::window_access;
    if (op == Reduction::null) add(Flaw::null_operator, ErrorClass::op);
    if (op == Reduction::user && one_sided) add(Flaw::own_operator, ErrorClass::op);
    if (op == Reduction::replace && !one_sided) add(Flaw::one_sided_operator, ErrorClass::op);
    if (op == Reduction::no_op && !(one_sided && fetches(call_.function))) add(Flaw::fetching_operator, ErrorClass::op);
  }

  // MPI 4.1, 3.6 and 12.2.1.
  void check_memory() {
    const bool attaches = meaning_.action == Action::attach_buffer;
    if ((!attaches && meaning_.variant != Variant::given_memory) || call_.base == Address::automatic) return;
    if (call_.value < 0) add(Flaw::negative_size, ErrorClass::argument);
    if (call_.value > 0 && call_.base == Address::null)
      add(Flaw::null_memory, attaches ? ErrorClass::buffer : ErrorClass::argument);
  }

  // MPI 4.1, 12.5.5. It does not forbid those that mean nothing to the call, though libraries refuse them.
  void check_assertions() {
    using enum Assertion;
    const bool is_fence = meaning_.variant == Variant::fence;
    const bool exposes = is_fence || meaning_.action == Action::window_post;
    Assertions unfit = Assertions::none();
    for (const auto& [assertion, fits] : {std::pair{nocheck, !is_fence},
                                          {nostore, exposes},
                                          {noput, exposes},
                                          {noprecede, is_fence},
                                          {nosucceed, is_fence},
                                          {other, false}}) {
      if (call_.assertions.has(assertion) && !fits) unfit.add(assertion);
    }
    if (unfit != Assertions::none()) add(Flaw::assertion, ErrorClass::argument, unfit.bits);
  }

  // MPI 4.1, 7.4.2 and 12.5.2.
  void check_group() {
    const bool in_items = meaning_.action == Action::window_post || meaning_.action == Action::window_start ||
                          meaning_.action == Action::group_comm;
    if (!in_items && meaning_.variant != Variant::given_group) return;
    if (std::ranges::count(trace_.lists[in_items ? call_.items : call_.send.peers], raw(Rank::none)) > 0)
      add(Flaw::foreign_member, ErrorClass::group);
  }

  // MPI 4.1, 8.5.1 and 8.5.4.
  void check_topology() {
    if (meaning_.variant == Variant::given_edges) {
      for (const ListId ends : {call_.receive.peers, call_.send.peers}) {
        const auto stray = std::ranges::find_if(trace_.lists[ends], [&](std::int64_t end) {
          return as<Rank>(end) != Rank::null && !names_a_peer(as<Rank>(end));
        });
        if (stray != trace_.lists[ends].end()) return add(Flaw::edge, ErrorClass::rank, *stray);
      }
    }
    const List& agreed = trace_.lists[call_.agreed];
    if (call_.function != Function::Cart_create || agreed.empty() || !peers_) return;
    const auto sizes = std::span(agreed).subspan(1, std::clamp<std::int64_t>(agreed[0], 0, std::ssize(agreed) - 1));
    if (std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies<double>()) > peers_->size)
      add(Flaw::large_grid, ErrorClass::topology, std::ssize(sizes));
  }

  // MPI 4.1, 12.3.1 and 12.3.2: the data moves as in a message, which must fit. MPI_BOTTOM is null too, but goes with
  // a datatype of absolute addresses.
  void check_access() {
    const Bytes local = size_of(trace_, call_.send);
    const Bytes target = size_of(trace_, call_.receive);
    if (call_.base == Address::null && local > Bytes{} && trace_.types[call_.send.type].true_lower_bound == 0)
      add(Flaw::null_buffer, ErrorClass::buffer);
    if (trace_.types[call_.send.type].size == Bytes{} || trace_.types[call_.receive.type].size == Bytes{}) return;
    const bool writes = !fetches(call_.function);
    if (writes ? local > target : target > local) add(writes ? Flaw::large_write : Flaw::large_read, ErrorClass::count);
  }

  const Trace& trace_;
  const Call& call_;
  const Semantics& meaning_;
  std::optional<PeerGroup> peers_;
  std::int64_t tag_bound_;
  std::vector<InvalidArgument> flaws_;
};

}  // namespace

std::vector<InvalidArgument> flaws_in(const Trace& trace, const Call& call, std::optional<PeerGroup> peers,
                                      std::int64_t tag_bound) {
  return FlawFinder(trace, call, peers, tag_bound).find();
}

}  // namespace mpirewind
