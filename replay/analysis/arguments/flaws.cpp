#include "replay/analysis/arguments/flaws.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "sim/program/cycles/handles.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

class FlawFinder {
 public:
  FlawFinder(const Trace& trace, const Call& call, std::optional<PeerGroup> peers, std::int64_t tag_bound)
      : trace_(trace), call_(call), meaning_(semantics(call.function)), peers_(peers), tag_bound_(tag_bound) {}

  std::vector<ArgumentFlaw> find() && {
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
    if (call_.uncommitted)
      add(ErrorClass::type, "a datatype that was not committed",
          "MPI_Type_commit must come before any communication with it", false);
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
  void add(ErrorClass error, std::string what, std::string rule, bool certain = true) {
    flaws_.push_back({error, std::move(what), std::move(rule), certain});
  }

  void check_handle(Handle handle, ErrorClass error, std::string_view noun) {
    if (handle == Handle::null)
      add(error, fmt::format("a null {}", noun),
          "a handle is null once it is freed, and where a call that makes one left this rank out", false);
    if (handle == Handle::unknown)
      add(error, fmt::format("an invalid {}", noun), "it was never made, or has been released", false);
  }

  void check_handles() {
    if (call_.outcome == Outcome::returned || call_.outcome == Outcome::empty) return;
    const Object object = object_called_on(call_.function);
    check_handle(call_.comm, object == Object::communicator ? ErrorClass::comm : ErrorClass::window,
                 object == Object::communicator ? "communicator"
                 : object == Object::file       ? "file"
                                                : "window");
    if (meaning_.frees == Object::op) check_handle(call_.handle, ErrorClass::op, "reduction operation");
    if (meaning_.frees == Object::datatype) check_handle(call_.handle, ErrorClass::type, "datatype");
    if (meaning_.frees == Object::group) check_handle(call_.handle, ErrorClass::group, "group");
    if (meaning_.frees == Object::request || meaning_.action == Action::cancel)
      check_handle(call_.handle, ErrorClass::request, "request");
    if (meaning_.frees == Object::communicator && (call_.comm == Handle::world || call_.comm == Handle::self)) {
      add(ErrorClass::comm, "a predefined communicator", "only those that the program made can be freed");
    }
    if (!lists_requests(meaning_.action)) return;
    const List& requests = trace_.lists[call_.items];
    const auto bad = std::ranges::find_if(requests, [&](std::int64_t request) {
      return as<Handle>(request) == Handle::unknown ||
             (meaning_.action == Action::start && as<Handle>(request) == Handle::null);
    });
    if (bad == requests.end()) return;
    check_handle(as<Handle>(*bad), ErrorClass::request,
                 requests.size() == 1 ? "request" : fmt::format("request at index {}", bad - requests.begin()));
  }

  bool names_a_peer(Rank rank) const { return raw(rank) >= 0 && (!peers_ || index(rank) < peers_->size); }

  std::string ranks_allowed() const {
    if (!peers_) return "ranks count from 0";
    return fmt::format("the {} has {}", peers_->remote ? "remote group" : "communicator",
                       peers_->size == 1 ? "only rank 0" : "ranks 0 to " + format_count(peers_->size - 1));
  }

  void check_peer(Rank peer, bool may_be_any) {
    const bool special = peer == Rank::none || peer == Rank::null || (peer == Rank::any && may_be_any);
    // That call names a rank of its bridge.
    if (special || meaning_.action == Action::bridge_comms || names_a_peer(peer)) return;
    add(ErrorClass::rank, peer == Rank::any ? "MPI_ANY_SOURCE as its destination" : "rank " + describe(peer),
        ranks_allowed());
  }

  void check_root() {
    const Rank root = call_.root;
    const bool across = (root == Rank::root || root == Rank::null) && (!peers_ || peers_->remote);
    if (root != Rank::none && !across && !names_a_peer(root))
      add(ErrorClass::root, "root " + describe(root), ranks_allowed());
  }

  void check_tag(const Side& side) {
    if (side.tag == Tag::none || side.peer == Rank::null || (side.tag == Tag::any && &side == &call_.receive)) return;
    if (raw(side.tag) < 0)
      add(ErrorClass::tag, "tag " + describe(side.tag), "a tag must not be negative, and only a receive may take any");
    if (raw(side.tag) > tag_bound_) {
      add(ErrorClass::tag, "tag " + format_count(index(side.tag)),
          "the library's MPI_TAG_UB is " + format_count(static_cast<std::uint64_t>(tag_bound_)), false);
    }
  }

  void check_data(const Side& side) {
    const List& counts = trace_.lists[side.counts];
    const List& types = trace_.lists[side.types];
    for (std::size_t member = 0; member < std::max({counts.size(), types.size(), std::size_t{1}}); ++member) {
      const std::int64_t count = member < counts.size() ? counts[member] : side.count;
      const TypeId type = member < types.size() ? as<TypeId>(types[member]) : side.type;
      if (count >= 0 && type != TypeId::null && type != TypeId::unknown) continue;
      const std::string whose = counts.empty() ? "" : fmt::format(" for rank {}", member);
      if (count < 0)
        return add(ErrorClass::count, fmt::format("count {}{}", count, whose),
                   "a count must not be negative, as one is that overflowed an int");
      if (count == 0 && !counts.empty()) continue;
      return add(ErrorClass::type, trace_.types[type].name + whose, "the datatype was never made, or has been freed",
                 false);
    }
  }

  // MPI 4.1, 6.2.1 and 6.2.3. A root has both halves, and on an intercommunicator its other buffer means nothing.
  void check_in_place() {
    if (call_.root == Rank::root || call_.root == Rank::null) return;
    const Side& roots_half = meaning_.pattern == Pattern::scatter ? call_.send : call_.receive;
    if (peers_ && peers_->remote) {
      add(ErrorClass::buffer, "MPI_IN_PLACE", "it may not be used on an intercommunicator", false);
    } else if (is_rooted(meaning_.pattern) && roots_half.type == TypeId::none) {
      add(ErrorClass::buffer, "MPI_IN_PLACE", "only the root may pass it", false);
    }
  }

  // MPI 4.1, 12.3.4.
  void check_operator() {
    const Reduction op = call_.reduction;
    const bool one_sided = meaning_.action == Action::window_access;
    const bool fetches = call_.function != Function::Accumulate && call_.function != Function::Raccumulate;
    if (op == Reduction::null) add(ErrorClass::op, "MPI_OP_NULL", "a reduction needs an operator");
    if (op == Reduction::user && one_sided)
      add(ErrorClass::op, "an operator of its own", "one-sided calls take only the predefined operators");
    if (op == Reduction::replace && !one_sided) add(ErrorClass::op, describe(op), "it is only for one-sided calls");
    if (op == Reduction::no_op && !(one_sided && fetches))
      add(ErrorClass::op, describe(op), "it is only for the one-sided calls that fetch a value");
  }

  // MPI 4.1, 3.6 and 12.2.1.
  void check_memory() {
    const bool attaches = meaning_.action == Action::attach_buffer;
    if ((!attaches && meaning_.variant != Variant::given_memory) || call_.base == Address::automatic) return;
    if (call_.value < 0) {
      add(ErrorClass::argument, fmt::format("size {}", call_.value),
          "a size must not be negative, as one is that overflowed an int");
    } else if (call_.value > 0 && call_.base == Address::null) {
      add(attaches ? ErrorClass::buffer : ErrorClass::argument,
          "a null pointer with a size of " + format_bytes({static_cast<std::uint64_t>(call_.value)}),
          "there is no memory at that address; allocate it first, or pass size 0");
    }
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
    if (unfit != Assertions::none())
      add(ErrorClass::argument, describe(unfit), "that is none of the assertions which this call takes", false);
  }

  // MPI 4.1, 7.4.2 and 12.5.2.
  void check_group() {
    const bool on_window = meaning_.action == Action::window_post || meaning_.action == Action::window_start;
    const bool in_items = on_window || meaning_.action == Action::group_comm;
    if (!in_items && meaning_.variant != Variant::given_group) return;
    const List& members = trace_.lists[in_items ? call_.items : call_.send.peers];
    if (std::ranges::find(members, raw(Rank::none)) == members.end()) return;
    add(ErrorClass::group, fmt::format("a group with a process outside the {}", on_window ? "window" : "communicator"),
        "every member of the group must belong to it");
  }

  // MPI 4.1, 8.5.1 and 8.5.4.
  void check_topology() {
    if (meaning_.variant == Variant::given_edges) {
      for (const ListId ends : {call_.receive.peers, call_.send.peers}) {
        const auto stray = std::ranges::find_if(trace_.lists[ends], [&](std::int64_t end) {
          return as<Rank>(end) != Rank::null && !names_a_peer(as<Rank>(end));
        });
        if (stray != trace_.lists[ends].end())
          return add(ErrorClass::rank, "an edge with rank " + describe(as<Rank>(*stray)), ranks_allowed());
      }
    }
    const List& agreed = trace_.lists[call_.agreed];
    if (call_.function != Function::Cart_create || agreed.empty() || !peers_) return;
    const auto sizes = std::span(agreed).subspan(1, std::clamp<std::int64_t>(agreed[0], 0, std::ssize(agreed) - 1));
    const double cells = std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies<double>());
    if (cells > peers_->size)
      add(ErrorClass::topology, fmt::format("a grid of {}", fmt::join(sizes, " x ")), ranks_allowed());
  }

  Bytes size_of(const Side& side) const {
    return trace_.types[side.type].size * static_cast<std::uint64_t>(std::max<std::int64_t>(side.count, 0));
  }

  // MPI 4.1, 12.3.1 and 12.3.2: the data moves as in a message, which must fit. MPI_BOTTOM is null too, but goes with
  // a datatype of absolute addresses.
  void check_access() {
    const Bytes local = size_of(call_.send);
    const Bytes target = size_of(call_.receive);
    if (call_.base == Address::null && local > Bytes{} && trace_.types[call_.send.type].true_lower_bound == 0)
      add(ErrorClass::buffer, "a null buffer", "there is no memory at that address");
    if (trace_.types[call_.send.type].size == Bytes{} || trace_.types[call_.receive.type].size == Bytes{}) return;
    constexpr std::array writers{Function::Put, Function::Rput, Function::Accumulate, Function::Raccumulate};
    const bool writes = std::ranges::find(writers, call_.function) != writers.end();
    if (writes ? local <= target : target <= local) return;
    add(ErrorClass::count,
        fmt::format("{} at the origin and {} at the target", format_bytes(local), format_bytes(target)),
        fmt::format("the data must fit into the buffer at the {}", writes ? "target" : "origin"));
  }

  const Trace& trace_;
  const Call& call_;
  const Semantics& meaning_;
  std::optional<PeerGroup> peers_;
  std::int64_t tag_bound_;
  std::vector<ArgumentFlaw> flaws_;
};

}  // namespace

std::vector<ArgumentFlaw> flaws_in(const Trace& trace, const Call& call, std::optional<PeerGroup> peers,
                                   std::int64_t tag_bound) {
  return FlawFinder(trace, call, peers, tag_bound).find();
}

}  // namespace mpirewind
