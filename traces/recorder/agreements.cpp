// What the members of a collective must agree on, beyond its root and its data: a topology, a group, a file's mode.
#include "traces/recorder/arguments.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

// A length that is junk must not lead us past the array, where the library may have refused the call.
std::span<const int> readable_ints(const Invocation& call, Role role, int length) {
  const std::size_t wanted = std::max(length, 0) * sizeof(int);
  return {call.pointer<int>(role), wanted == 0 ? 0 : readable_bytes(call.pointer(role), wanted) / sizeof(int)};
}

int dimensions_of(const Invocation& call) {
  if (call.has(Role::length)) return call.integer(Role::length);
  int topology = Abi::undefined;
  int dimensions = 0;
  if (phase == Phase::recording && comm_of(call).size > 0) ask<"PMPI_Topo_test">(call.handle(Role::comm), &topology);
  if (topology == call.abi->cartesian) ask<"PMPI_Cartdim_get">(call.handle(Role::comm), &dimensions);
  return dimensions;
}

void add_topology(const Invocation& call, std::vector<std::int64_t>& agreed) {
  const auto append = [&](std::span<const int> values) { agreed.insert(agreed.end(), values.begin(), values.end()); };
  if (call.has(Role::agreed_array)) {
    agreed.push_back(call.integer(Role::length));
    const std::span<const int> array = readable_ints(call, Role::agreed_array, call.integer(Role::length));
    append(array);
    if (call.has(Role::edges) && !array.empty()) append(readable_ints(call, Role::edges, array.back()));
  }
  if (!call.has(Role::agreed_flags)) return;
  for (const int flag : readable_ints(call, Role::agreed_flags, dimensions_of(call)))
    agreed.push_back(flag != 0 ? 1 : 0);
}

void read_edges(Invocation& call) {
  const auto read = [&](CallList into, Role ranks, Role degree) {
    const std::span<const int> passed = readable_ints(call, ranks, call.integer(degree));
    std::vector<std::int64_t>& lists = call.begin_list(into, passed.size());
    for (const int rank : passed) lists.push_back(raw(call.abi->rank(rank)));
  };
  read(CallList::receive_peers, Role::sources, Role::receive_count);
  read(CallList::send_peers, Role::edges, Role::send_count);
  if (call.integer(Role::receive_count) == 0 && call.integer(Role::send_count) == 0)
    call.logged.fixed.flags |= call_flag::empty_group;
}

}  // namespace

void read_agreements(Invocation& call) {
  if (call.meaning->variant == Variant::given_group) return read_group(call, CallList::send_peers);
  if (call.meaning->variant == Variant::given_edges) return read_edges(call);
  std::vector<std::int64_t> agreed;
  if (call.has(Role::agreed_offset)) agreed.push_back(static_cast<std::int64_t>(call.word(Role::agreed_offset)));
  // MPI 4.1, 7.4.2: a process may stay out of a split by type.
  if (call.has(Role::agreed) && call.integer(Role::agreed) != Abi::undefined)
    agreed.push_back(call.integer(Role::agreed));
  if (call.has(Role::agreed_flag)) agreed.push_back(call.integer(Role::agreed_flag) != 0 ? 1 : 0);
  add_topology(call, agreed);
  if (!agreed.empty()) call.add_list(CallList::agreed, agreed);
}

}  // namespace mpirewind::recorder
