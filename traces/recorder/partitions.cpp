// Partitioned messages, and the calls by which a program marks a request ready.
#include "traces/recorder/arguments.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {

void read_partitioned(Invocation& call) {
  CallFields& fixed = call.logged.fixed;
  const bool sends = call.has(Role::dest);
  LoggedSide& side = sends ? fixed.send : fixed.receive;
  fixed.value = call.integer(Role::value);
  const auto size = static_cast<std::int64_t>(call.word(Role::partition_size));
  if (__builtin_mul_overflow(fixed.value, size, &side.count) || size < 0) side.count = -1;
  side.peer = call.abi->rank(call.integer(sends ? Role::dest : Role::source));
  side.tag =
      sends ? Abi::send_tag(call.integer(Role::send_tag)) : call.abi->receive_tag(call.integer(Role::receive_tag));
  side.type = find_type(call, call.handle(Role::type));
  const std::uint64_t channel = mix(mix(sends ? 1 : 2, raw(side.peer)), raw(side.tag));
  call.add_list(CallList::items, std::array{++comm_of(call).persistent_requests[channel]});
}

// Another thread may be waiting for the request, so it is not claimed. A partition that it lacks is the last one read.
void read_marked(Invocation& call) {
  const Word value = call.handle(Role::request);
  const Handle request = value == call.abi->request_null ? Handle::null : state->requests.find(value);
  call.logged.fixed.handle = request;
  if (raw(request) < 0 || call.binding->function == Function::Grequest_complete) return;
  const std::int64_t count = state->requests[request].origin.call.fixed.value;
  std::vector<std::int64_t> marked;
  if (call.has(Role::partitions)) {
    const std::size_t length =
        std::clamp<std::int64_t>(call.integer(Role::length), 0, std::max<std::int64_t>(count, 0));
    const int* listed = call.pointer<int>(Role::partitions);
    marked.assign(listed, listed + readable_bytes(listed, length * sizeof(int)) / sizeof(int));
  } else {
    const std::int64_t last = call.integer(call.has(Role::last_partition) ? Role::last_partition : Role::value);
    for (std::int64_t partition = call.integer(Role::value); partition <= last; ++partition) {
      marked.push_back(partition);
      if (partition < 0 || partition >= count) break;
    }
  }
  call.add_list(CallList::items, marked);
}

}  // namespace mpirewind::recorder
