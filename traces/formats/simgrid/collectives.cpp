// SimGrid writes the arguments that MPI ignores too, such as the send count under MPI_IN_PLACE, so each call is read
// from the half that is always significant.
#include "traces/formats/simgrid/collectives.hpp"

#include <algorithm>

namespace mpirewind::simgrid_format {
namespace {

// As written in the trace.
struct Data {
  std::int64_t count = 0;
  std::int64_t type = 0;
};

class CollectiveReader {
 public:
  CollectiveReader(const Arguments& arguments, Rank rank, std::size_t ranks, Amounts& amounts)
      : arguments_(arguments), rank_(rank), ranks_(ranks), amounts_(&amounts) {
    call_.function = arguments.verb().function;
    call_.comm = Handle::world;
  }

  std::optional<Collective> read() {
    const Pattern pattern = semantics(call_.function).pattern;
    const bool listed = arguments_.verb().name.ends_with('v');
    switch (pattern) {
      case Pattern::barrier: arguments_.expect(0, 0, "no arguments"); break;
      case Pattern::bcast: read_bcast(); break;
      case Pattern::gather:
      case Pattern::scatter: listed ? read_rooted_list(pattern) : read_rooted(pattern); break;
      case Pattern::allgather: listed ? read_allgatherv() : read_unrooted(); break;
      case Pattern::alltoall: listed ? read_alltoallv() : read_unrooted(); break;
      case Pattern::reduce_scatter: read_reduce_scatter(); break;
      default: read_reduction(pattern);
    }
    return too_short_ ? std::nullopt : std::optional(Collective{call_, work_});
  }

 private:
  bool is_root() const { return call_.root == rank_; }

  // The arguments are `lists` lists with an entry for each rank, `fixed` others, and up to `optional` more.
  bool has_lists(std::size_t lists, std::size_t fixed, std::size_t optional, std::string_view form) {
    arguments_.expect(lists + fixed, lists * ranks_ + fixed + optional, form);
    too_short_ = arguments_.size() < lists * ranks_ + fixed;
    return !too_short_;
  }

  Side block(Data first_choice, Data second_choice) {
    const Data& data = first_choice.type == derived_type ? second_choice : first_choice;
    return amounts_->of(data.count, data.type);
  }

  // Counts of a derived type cannot be compared with those of any other, so a byte stands for each block.
  void forget_sizes_if(bool derived) {
    for (Side* side : {&call_.send, &call_.receive}) {
      if (derived && side->type != TypeId::none) *side = amounts_->of(1, derived_type);
    }
  }

  void read_bcast() {
    arguments_.expect(1, 3, "COUNT [ROOT [TYPE]]");
    call_.root = arguments_.root(1);
    (is_root() ? call_.send : call_.receive) = amounts_->of(arguments_.count(0), arguments_.type(2));
  }

  void read_reduction(Pattern pattern) {
    const bool rooted = pattern == Pattern::reduce;
    arguments_.expect(2, rooted ? 4 : 3, rooted ? "COUNT FLOPS [ROOT [TYPE]]" : "COUNT FLOPS [TYPE]");
    if (rooted) call_.root = arguments_.root(2);
    call_.reduction = Reduction::user;
    call_.send = amounts_->of(arguments_.count(0), arguments_.type(rooted ? 3 : 2));
    if (!rooted || is_root()) call_.receive = call_.send;
    work_ = arguments_.flops(1);
  }

  // SimGrid leaves out a receive count of 0, and then four arguments are SEND-COUNT ROOT SEND-TYPE RECEIVE-TYPE. People
  // write SEND-COUNT RECEIVE-COUNT ROOT SEND-TYPE, with equal counts.
  bool lacks_receive_count() const {
    if (arguments_.size() != 4 || arguments_.integer(1) >= static_cast<std::int64_t>(ranks_)) return false;
    return arguments_.integer(0) != arguments_.integer(1) || arguments_.integer(3) == derived_type ||
           arguments_.integer(2) == arguments_.integer(3);
  }

  void read_rooted(Pattern pattern) {
    arguments_.expect(2, 5, "SEND-COUNT RECEIVE-COUNT [ROOT [SEND-TYPE [RECEIVE-TYPE]]]");
    const std::size_t root_at = lacks_receive_count() ? 1 : 2;
    call_.root = arguments_.root(root_at);
    const bool gathers = pattern == Pattern::gather;
    // A count that means nothing at this rank may be anything.
    const auto data = [&](bool sent) {
      const std::int64_t count = sent ? arguments_.count(0) : root_at == 1 ? 0 : arguments_.count(1);
      const std::size_t type_at = std::min(root_at + (sent ? 1 : 2), std::max(arguments_.size() - 1, root_at + 1));
      return Data{count, arguments_.type(type_at)};
    };
    const Data own = data(gathers != is_root());
    (gathers ? call_.send : call_.receive) = amounts_->of(own.count, own.type);
    if (is_root()) (gathers ? call_.receive : call_.send) = amounts_->of(own.count, own.type);
  }

  void read_rooted_list(Pattern pattern) {
    const bool gathers = pattern == Pattern::gather;
    if (!has_lists(1, 1, 3,
                   gathers ? "SEND-COUNT, a count for each rank, [ROOT [SEND-TYPE [RECEIVE-TYPE]]]"
                           : "a count for each rank, RECEIVE-COUNT [ROOT [SEND-TYPE [RECEIVE-TYPE]]]"))
      return;
    call_.root = arguments_.root(ranks_ + 1);
    const std::int64_t type = arguments_.type(ranks_ + (gathers == is_root() ? 3 : 2));
    Side& own = gathers ? call_.send : call_.receive;
    if (is_root()) {
      const List counts = arguments_.counts(gathers ? 1 : 0, ranks_);
      own = amounts_->of(counts[index(rank_)], type);
      (gathers ? call_.receive : call_.send) = amounts_->of(counts, type);
    } else {
      own = amounts_->of(arguments_.count(gathers ? 0 : ranks_), type);
    }
    forget_sizes_if(type == derived_type);
  }

  void read_unrooted() {
    arguments_.expect(2, 4, "SEND-COUNT RECEIVE-COUNT [SEND-TYPE [RECEIVE-TYPE]]");
    if (arguments_.size() == 3 && arguments_.integer(0) == 0) {  // SimGrid left out a receive count of 0
      call_.send = amounts_->of(0, arguments_.type(2));
    } else {
      const Data sent{arguments_.count(0), arguments_.type(2)};
      call_.send = block({arguments_.count(1), arguments_.size() == 3 ? sent.type : arguments_.type(3)}, sent);
    }
    call_.receive = call_.send;
  }

  void read_allgatherv() {
    if (!has_lists(1, 1, ranks_ + 2, "SEND-COUNT, a count for each rank, [SEND-TYPE RECEIVE-TYPE] [displacements]"))
      return;
    const bool displacements_alone = arguments_.size() == 2 * ranks_ + 1 && ranks_ > 2;
    const std::int64_t type = arguments_.type(displacements_alone ? arguments_.size() : ranks_ + 2);
    const List counts = arguments_.counts(1, ranks_);
    call_.send = amounts_->of(counts[index(rank_)], type);
    call_.receive = amounts_->of(counts, type);
    forget_sizes_if(type == derived_type);
  }

  void read_alltoallv() {
    if (!has_lists(2, 2, 2, "a total and a count for each rank, to send and to receive, [SEND-TYPE [RECEIVE-TYPE]]"))
      return;
    const std::int64_t sent = arguments_.type(2 * ranks_ + 2);
    const std::int64_t received = arguments_.type(2 * ranks_ + 3);
    call_.send = amounts_->of(arguments_.counts(1, ranks_), sent);
    call_.receive = amounts_->of(arguments_.counts(ranks_ + 2, ranks_), received);
    forget_sizes_if(sent == derived_type || received == derived_type);
  }

  // For MPI_Reduce_scatter_block SimGrid writes as many zeros as the count, and then the type.
  bool is_block_form() const {
    if (arguments_.size() == 0 || arguments_.size() == ranks_ + 2) return false;
    for (std::size_t at = 0; at + 1 < arguments_.size(); ++at) {
      if (arguments_[at] != "0") return false;
    }
    return true;
  }

  void read_reduce_scatter() {
    call_.reduction = Reduction::user;
    if (is_block_form()) {
      const std::size_t last = arguments_.size() - 1;
      const bool blocks = call_.function == Function::Reduce_scatter;
      call_.function = blocks ? Function::Reduce_scatter_block : Function::Ireduce_scatter_block;
      call_.receive = call_.send = amounts_->of(static_cast<std::int64_t>(last), arguments_.type(last));
    } else if (has_lists(1, 1, 1, "a count for each rank, FLOPS [TYPE]")) {
      const List counts = arguments_.counts(0, ranks_);
      call_.send = amounts_->of(counts, arguments_.type(ranks_ + 1));
      call_.receive = amounts_->of(counts[index(rank_)], arguments_.type(ranks_ + 1));
      work_ = arguments_.flops(ranks_);
    }
  }

  Arguments arguments_;
  Rank rank_;
  std::size_t ranks_;
  Amounts* amounts_;
  Call call_;
  Duration work_{};
  bool too_short_ = false;
};

}  // namespace

std::optional<Collective> read_collective(const Arguments& arguments, Rank rank, std::size_t ranks, Amounts& amounts) {
  return CollectiveReader(arguments, rank, ranks, amounts).read();
}

}  // namespace mpirewind::simgrid_format
