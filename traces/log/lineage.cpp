#include "traces/log/lineage.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

Lineage::Comm comm_from(const Traffic& traffic) {
  return {traffic.name,
          traffic.rank,
          traffic.size,
          traffic.collectives,
          {traffic.offspring.begin(), traffic.offspring.end()}};
}

}  // namespace

bool makes_comm_handle(const Call& call) {
  const Semantics& meaning = semantics(call.function);
  return raw(call.made) >= 0 && (meaning.makes == Object::communicator || meaning.makes == Object::window ||
                                 meaning.makes == Object::file || meaning.action == Action::get_parent);
}

Lineage::Lineage(const Trace& trace, ProcessId process, const EarlierTraffic* earlier) : trace_(trace) {
  const std::int64_t rank = raw(trace[process].rank);
  comms_[Handle::world] = {Traffic::world, rank, trace[trace[process].job].size};
  comms_[Handle::self] = {Traffic::self_of(rank), 0, 1};
  if (earlier != nullptr) unclaimed_ = *earlier;
  for (const Handle handle : {Handle::world, Handle::self}) {
    if (const auto counted = unclaimed_.extract(handle)) comms_[handle] = comm_from(counted.mapped());
  }
}

Lineage::Comm* Lineage::find(Handle handle) {
  const auto found = comms_.find(handle);
  return found != comms_.end() ? &found->second : nullptr;
}

Lineage::Comm& Lineage::add(const Call& call) {
  if (const auto counted = unclaimed_.extract(call.made)) return comms_[call.made] = comm_from(counted.mapped());
  const Action action = semantics(call.function).action;
  Comm* const parent = find(call.comm);
  if (parent == nullptr ||
      (action != Action::derive_comm && (action != Action::group_comm || call.results != ListId::none)))
    return comms_[call.made] = {};
  const List& members = trace_.lists[call.items];
  const std::uint64_t brood = brood_of(members, call.send.tag);
  Comm made{name_of_offspring(parent->name, brood, parent->offspring[brood]++), parent->rank, parent->size};
  if (!members.empty()) {
    made.rank = std::ranges::find(members, parent->rank) - members.begin();
    made.size = std::ssize(members);
  }
  return comms_[call.made] = std::move(made);
}

}  // namespace mpirewind
