#include "traces/formats/otf2/collectives.hpp"

#include <algorithm>

#include "traces/limits.hpp"

namespace mpirewind::otf2_format {

std::uint64_t Collectives::own_estimate(const Call& call, const Record& record, const LocalComm& local) const {
  const Pattern pattern = semantics(call.function).pattern;
  const bool varies = name_of(call.function).ends_with('v') || name_of(call.function).ends_with('w');
  const bool is_total = counts_every_peer_ || varies || pattern == Pattern::reduce_scatter;
  const auto share = [&](Bytes all) {
    return is_total && all.count > 0 ? (all.count - 1) / local.size + 1 : all.count;
  };
  const bool is_root = call.root == local.rank;
  switch (pattern) {
    case Pattern::bcast:
    case Pattern::scatter: return is_root ? share(record.sent) : record.received.count;
    case Pattern::gather:
    case Pattern::reduce: return is_root ? share(record.received) : record.sent.count;
    case Pattern::reduce_scatter:
    case Pattern::scan:
    case Pattern::exscan: return share(record.sent);
    default: return share(record.received);
  }
}

bool Collectives::fill(Call& call, const Record& record, const LocalComm& local) {
  const Semantics& meaning = semantics(call.function);
  const Pattern pattern = meaning.pattern;
  call.comm = local.handle;
  if (pattern == Pattern::barrier) return true;
  const std::uint64_t estimate = own_estimate(call, record, local);

  // Nonblocking ones are read as they complete, which the members may do in different orders.
  const Series series{record.comm, call.function};
  const std::size_t ordinal = meaning.form == Form::blocking ? ordinals_[series]++ : 0;
  std::vector<std::int64_t>& blocks = blocks_[series];
  if (estimate > trace_limits::count.most) return false;
  const auto own = static_cast<std::int64_t>(estimate);
  if (ordinal >= blocks.size()) blocks.resize(ordinal + 1, own);
  const Side block{.count = local.size == 1 ? own : blocks[ordinal], .type = bytes_};

  const bool is_root = call.root == local.rank;
  const bool outward = pattern == Pattern::bcast || pattern == Pattern::scatter;
  const bool inward = pattern == Pattern::gather || pattern == Pattern::reduce;
  if (!outward || is_root) call.send = block;
  if (inward ? is_root : pattern != Pattern::bcast || !is_root) call.receive = block;
  if (pattern >= Pattern::reduce) call.reduction = Reduction::user;
  return true;
}

}  // namespace mpirewind::otf2_format
