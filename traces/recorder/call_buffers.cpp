#include "traces/recorder/call_buffers.hpp"

#include "traces/recorder/arguments.hpp"

namespace mpirewind::recorder {
namespace {

bool is_reduction(Pattern pattern) { return pattern >= Pattern::reduce && pattern <= Pattern::exscan; }

class BufferReader {
 public:
  explicit BufferReader(const Invocation& call) : call_(call), fixed_(call.logged.fixed), comm_(comm_of(call)) {}

  std::vector<CallBuffer> read() && {
    switch (call_.meaning->action) {
      case Action::send:
      case Action::receive:
      case Action::send_receive: read_messages(); break;
      case Action::matched_receive:
        if (fixed_.handle != Handle::null) add_counted(word(0), Role::count, Role::type, true);
        break;
      case Action::partitioned_send:
      case Action::partitioned_receive: read_partitions(); break;
      case Action::window_access: read_origin(); break;
      case Action::attach_buffer:
        if (call_.binding->function == Function::Buffer_attach && call_flag::base_in(fixed_.flags) == Address::memory)
          add(call_.word(Role::base), {0, fixed_.value}, true);
        break;
      default:
        if (call_.has(Role::file) && call_.has(Role::count)) {
          add_counted(before(Role::count), Role::count, Role::type,
                      name_of(call_.binding->function).find("read") != std::string_view::npos);
        } else if (call_.meaning->pattern > Pattern::loose && comm_.size > 0) {
          read_collective();
        }
    }
    const bool replaces = call_.meaning->action == Action::send_receive && call_.has(Role::buffer);
    const Pattern pattern = call_.meaning->pattern;
    const bool rewrites_input =
        (fixed_.flags & call_flag::in_place) != 0 && (is_reduction(pattern) || pattern == Pattern::alltoall);
    for (CallBuffer& buffer : found_) {
      buffer.holds_sums = is_reduction(pattern);
      buffer.is_in_place = buffer.is_written && (replaces || rewrites_input);
    }
    return std::move(found_);
  }

 private:
  Word word(std::size_t position) const { return (*call_.words)[position]; }
  // A buffer comes right before its count, except in a reduction.
  Word before(Role count) const { return (&call_.word(count))[-1]; }

  static Footprint elements(Word type, std::int64_t count) {
    if (count <= 0) return {};
    const TypeInfo* info = find_type_info(type);
    return info != nullptr ? info->times(count) : Footprint::unknown();
  }
  static std::int64_t extent_of(Word type) {
    const TypeInfo* info = find_type_info(type);
    return info != nullptr ? info->description.extent : 0;
  }

  // MPI_BOTTOM is 0 in every ABI.
  void add(Word address, const Footprint& bytes, bool is_written) {
    if (!bytes.empty() || !bytes.known())
      found_.push_back({bytes.shifted(static_cast<std::int64_t>(address)), is_written});
  }
  void add_counted(Word address, Role count, Role type, bool is_written) {
    add(address, elements(call_.handle(type), call_.count(count)), is_written);
  }

  void read_messages() {
    const bool receives = call_.has(Role::source) && fixed_.receive.peer != Rank::null;
    const bool replaces = call_.has(Role::buffer) && receives;
    if (call_.has(Role::dest) && fixed_.send.peer != Rank::null && !replaces)
      add_counted(before(Role::send_count), Role::send_count, Role::send_type, false);
    if (receives) add_counted(before(Role::receive_count), Role::receive_count, Role::receive_type, true);
  }

  void read_partitions() {
    const bool sends = call_.has(Role::dest);
    const LoggedSide& side = sends ? fixed_.send : fixed_.receive;
    const Word type = call_.handle(Role::type);
    if (side.peer == Rank::null || side.count <= 0) return;
    if (!sends) return add(word(0), elements(type, side.count), true);
    const std::int64_t each = side.count / fixed_.value;
    for (std::int64_t nth = 0; nth < fixed_.value; ++nth)
      add(word(0), elements(type, each).shifted(nth * each, extent_of(type)), false);
  }

  // MPI 4.1, 12.3.4: under MPI_NO_OP the origin's arguments are ignored.
  void read_origin() {
    if (fixed_.send.peer == Rank::null) return;
    const Footprint local = elements(call_.handle(Role::type), fixed_.send.count);
    const bool has_result = call_.signature->position[index(Role::base)] > 0;
    if (has_result && fixed_.reduction != Reduction::no_op) {
      const auto count = call_.binding->large ? static_cast<std::int64_t>(word(1)) : static_cast<int>(word(1));
      add(word(0), call_.has(Role::count) ? elements(call_.abi->handle(word(2)), count) : local, false);
    }
    add(call_.word(Role::base), local, fetches(call_.binding->function));
    if (call_.has(Role::compared))
      found_.push_back({local.shifted(static_cast<std::int64_t>(call_.word(Role::compared))), false, true});
  }

  // The blocks of those members for which is_wanted(member) holds.
  void add_blocks(const CollectiveHalf& half, std::size_t members, bool is_written, const auto& is_wanted) {
    const bool is_listed = call_.has(half.counts);
    if (is_listed && (call_.pointer(half.counts) == nullptr || call_.pointer(half.displacements) == nullptr ||
                      (call_.has(half.types) && call_.pointer(half.types) == nullptr)))
      return;
    Footprint all;
    for (std::size_t member = 0; member < members; ++member) {
      const std::int64_t count = is_listed ? call_.count_at(half.counts, member) : call_.count(half.count);
      if (count <= 0 || !is_wanted(member)) continue;
      const bool in_bytes = call_.has(half.types);
      const Word type = in_bytes ? call_.abi->handle_at(call_.pointer(half.types), member) : call_.handle(half.type);
      all.add(elements(type, count),
              is_listed ? displacement_at(call_, half, member) : static_cast<std::int64_t>(member) * count,
              in_bytes ? 1 : extent_of(type));
    }
    add(before(is_listed ? half.counts : half.count), all, is_written);
  }

  void read_reduction(bool sends, bool receives, bool in_place) {
    const Word type = call_.handle(Role::type);
    std::int64_t total = call_.has(Role::count) ? call_.count(Role::count) : 0;
    std::int64_t own = total;
    if (call_.meaning->pattern == Pattern::reduce_scatter) {
      own = fixed_.receive.count;
      total *= comm_.size;
      for (const std::int64_t count : call_.list(CallList::send_counts)) total += count;
    }
    if (sends && !in_place) add(word(0), elements(type, total), false);
    if (receives) add(word(1), elements(type, in_place ? total : own), true);
  }

  void read_collective() {
    const Pattern pattern = call_.meaning->pattern;
    const bool in_place = (fixed_.flags & call_flag::in_place) != 0;
    // Only the halves that are significant were given a type.
    bool sends = fixed_.send.type != 0 || !call_.list(CallList::send_types).empty();
    bool receives = fixed_.receive.type != 0 || !call_.list(CallList::receive_types).empty();
    if (is_reduction(pattern))
      return read_reduction(sends, receives && (pattern != Pattern::exscan || comm_.rank > 0), in_place);
    if (in_place) (pattern == Pattern::scatter ? receives : sends) = false;
    const auto is_rank = [](const std::vector<std::int64_t>& peers) {
      return [&peers](std::size_t nth) { return peers[nth] >= 0; };
    };
    const auto all = [](std::size_t /*member*/) { return true; };
    if (is_neighbourhood(pattern)) {
      if (pattern == Pattern::neighbour_alltoall) {
        add_blocks(sending, comm_.destinations.size(), false, is_rank(comm_.destinations));
      } else if (std::ranges::any_of(comm_.destinations, [](std::int64_t peer) { return peer >= 0; })) {
        add_blocks(sending, 1, false, all);
      }
      return add_blocks(receiving, comm_.sources.size(), true, is_rank(comm_.sources));
    }
    // In place, a member's own block stays where it is, and only an allgather reads it.
    const auto is_own = [&](std::size_t member) { return in_place && static_cast<int>(member) == comm_.rank; };
    const bool sends_to_each = pattern == Pattern::scatter || pattern == Pattern::alltoall;
    const bool receives_from_each = pattern != Pattern::scatter && pattern != Pattern::bcast;
    if (sends) add_blocks(sending, sends_to_each ? comm_.peers() : 1, false, std::not_fn(is_own));
    if (receives) add_blocks(receiving, receives_from_each ? comm_.peers() : 1, true, std::not_fn(is_own));
    if (in_place && pattern == Pattern::allgather) {
      const std::size_t others = found_.size();
      add_blocks(receiving, comm_.peers(), false, is_own);
      if (found_.size() > others) found_.back().may_be_result = true;
    }
  }

  const Invocation& call_;
  const CallFields& fixed_;
  const CommInfo& comm_;
  std::vector<CallBuffer> found_;
};

}  // namespace

std::vector<CallBuffer> buffers_of(const Invocation& call) { return BufferReader(call).read(); }

}  // namespace mpirewind::recorder
