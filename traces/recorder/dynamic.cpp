// Spawning and connecting. Which job or client a call met is worked out when the logs are linked.
#include <netdb.h>
#include <sys/socket.h>

#include "traces/recorder/arguments.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

// An array that is too short is the very fault to explain, so nothing here is trusted to be readable.
template <typename Item>
std::span<const Item> readable_items(const Invocation& call, Role role) {
  constexpr int commands_max = 65536;
  const std::size_t length = std::clamp(call.integer(Role::length), 0, commands_max);
  return {call.pointer<Item>(role), readable_bytes(call.pointer(role), length * sizeof(Item)) / sizeof(Item)};
}

void add_command(Invocation& call, const char* command) {
  std::string line = read_string_safely(command);
  // Past the end of a short array lie other pointers, often to the commands' arguments, which no log may keep.
  if (!call.logged.text.empty() && !names_program(line)) line.clear();
  std::ranges::replace(line, '\n', ' ');
  call.logged.text += line + '\n';
}

void read_spawn(Invocation& call) {
  std::vector<std::int64_t> counts;
  if (call.has(Role::commands)) {
    for (const int count : readable_items<int>(call, Role::send_counts)) counts.push_back(count);
    for (const char* command : readable_items<const char*>(call, Role::commands)) add_command(call, command);
  } else {
    counts.push_back(call.integer(Role::value));
    add_command(call, call.pointer<char>(Role::name));
  }
  if (!call.logged.text.empty()) call.logged.text.pop_back();
  call.add_list(CallList::items, counts);
  const std::optional<Bytes> room = room_in_heap_block(call.pointer(Role::error_codes));
  call.logged.fixed.receive.count = room ? static_cast<std::int64_t>(room->count / sizeof(int)) : -1;
}

std::string name_of_end(int socket, int (*get_name)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (get_name(socket, generic, &size) != 0 || getnameinfo(generic, size, host.data(), host.size(), port.data(),
                                                           port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return "unnamed";
  }
  return std::string(host.data()) + ":" + port.data();
}

std::string name_of_socket(int socket) {
  const std::string near = name_of_end(socket, getsockname);
  const std::string far = name_of_end(socket, getpeername);
  return std::min(near, far) + " " + std::max(near, far);
}

}  // namespace

Word port_value(const std::string& name) { return std::hash<std::string>()(name); }

void read_dynamic(Invocation& call) {
  state->mark(log_mark::dynamic);
  if (call.meaning->action == Action::join) {
    call.logged.text = name_of_socket(call.integer(Role::value));
    return;
  }
  const Rank root = call.logged.fixed.root = call.abi->rank(call.integer(Role::root));
  if (raw(root) < 0 || raw(root) != comm_of(call).rank) return;
  if (call.meaning->action == Action::spawn) {
    read_spawn(call);
  } else {
    call.logged.text = read_string_safely(call.pointer<char>(Role::name));
  }
}

void read_parent(Invocation& call) {
  const bool orphan = call.handle_behind(Role::made, Object::communicator) == state->abi.comm_null;
  if (!orphan && !std::exchange(state->parent_taken, true)) read_made_comm(call, Object::communicator);
}

}  // namespace mpirewind::recorder
