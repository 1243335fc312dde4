#include "traces/log/links.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr std::int64_t peer_unrecorded = -1;
constexpr Duration clock_slack = std::chrono::seconds(1);  // between two hosts

// Only the root of such a call names a command or a port.
bool needs_link(const Call& call) {
  const Action action = semantics(call.function).action;
  if (action == Action::spawn) return call.items != ListId::none || call.text != TextId::none;
  return (action == Action::accept || action == Action::connect || action == Action::join) && call.text != TextId::none;
}

Duration slack_between(const Trace& trace, ProcessId process, std::string_view host) {
  return trace.texts[trace[process].host] == host ? std::chrono::milliseconds(1) : clock_slack;
}

}  // namespace

void Links::note(ProcessId process, std::uint32_t thread, const Event& event) {
  const Call& call = event.call;
  const auto port = [&]() -> Port& { return ports_[std::string(trim(trace_.texts[call.text]))]; };
  if (semantics(call.function).makes == Object::port) port().opened = true;
  if (!needs_link(call)) return;
  const Action action = semantics(call.function).action;
  std::int64_t& value = values_[{process, thread, event.timing.start}] = action == Action::spawn ? peer_unrecorded : 0;
  if (call.outcome == Outcome::rejected && (action != Action::spawn || was_made_to_fail(call))) return;
  const End end{process, event, &value};
  if (action == Action::spawn) {
    spawns_.push_back(end);
  } else if (action == Action::join) {
    Port& socket = port();
    (socket.servers.empty() || socket.servers[0].process == process ? socket.servers : socket.clients).push_back(end);
  } else {
    (action == Action::accept ? port().servers : port().clients).push_back(end);
  }
}

Call Links::linked(ProcessId process, std::uint32_t thread, const Event& event) const {
  Call call = event.call;
  if (!needs_link(call)) return call;
  const auto found = values_.find({process, thread, event.timing.start});
  call.value = found != values_.end() ? found->second : peer_unrecorded;
  return call;
}

void Links::note_unrecorded(const End& end, std::string_view what) {
  *end.value = peer_unrecorded;
  const Function function = end.event.call.function;
  if (!reported_.emplace(end.process, function).second) return;
  trace_.gaps.push_back({end.process, fmt::format("{} of rank {} {} that was not recorded", name_of(function),
                                                  trace_.name_of(end.process), what)});
}

bool Links::could_start(const End& spawn, const World& world) const {
  const Process& root = trace_[spawn.process];
  const LogIdentity& parent = worlds_[index(root.job)].identity();
  const LogIdentity& child = world.identity();
  if (&parent == &child) return false;
  // A process that was started without a launcher does not know the name of its own world.
  if (!child.parent_world.empty() && !parent.world.empty()) {
    return names_parent(child, parent) && child.parent_rank == raw(root.rank);
  }
  if (!parent.launch.empty() && parent.launch != child.launch) return false;
  std::uint64_t asked = 0;
  for (const std::int64_t count : trace_.lists[spawn.event.call.items]) asked += static_cast<std::uint64_t>(count);
  return world.is_spawned() && (asked >= world.size || !spawn.returned());
}

// A job enters MPI_Init while its spawn is in progress.
void Links::pair_spawns() {
  std::ranges::stable_sort(spawns_, {}, &End::start);
  std::list<const End*> open;
  auto next = spawns_.begin();
  for (std::size_t job = 0; job < worlds_.size(); ++job) {
    const World& world = worlds_[job];
    if (!world.is_spawned()) continue;
    const Duration start = world.start();
    const auto slack = [&](const End* spawn) { return slack_between(trace_, spawn->process, world.identity().host); };
    for (; next != spawns_.end() && next->start() <= start + clock_slack; ++next) open.push_back(&*next);
    open.remove_if([&](const End* spawn) { return spawn->end() < start - clock_slack; });
    const auto parent = std::ranges::find_if(open, [&](const End* spawn) {
      return spawn->start() <= start + slack(spawn) && spawn->end() >= start - slack(spawn) &&
             could_start(*spawn, world);
    });
    if (parent == open.end()) {
      const ProcessId first = trace_.jobs[job].first;
      trace_.gaps.push_back(
          {first, fmt::format("the process that spawned rank {} was not recorded", trace_.name_of(first))});
      continue;
    }
    *(*parent)->value = static_cast<std::int64_t>(job);
    trace_.jobs[job].spawned = true;
    open.erase(parent);
  }
  for (const End& spawn : spawns_) {
    if (*spawn.value == peer_unrecorded && spawn.returned()) note_unrecorded(spawn, "started a job");
  }
}

// The two ends of a connection overlap in time, and a port makes its connections one after another.
void Links::pair_connections(Port& port) {
  const auto by_end = [](const End& end) { return std::pair(end.end(), end.start()); };
  std::ranges::stable_sort(port.servers, {}, by_end);
  std::ranges::stable_sort(port.clients, {}, by_end);
  auto first_free = port.clients.begin();
  bool strangers = false;
  for (const End& server : port.servers) {
    const std::string& host = trace_.texts[trace_[server.process].host];
    const auto client = std::find_if(first_free, port.clients.end(), [&](const End& end) {
      const Duration slack = slack_between(trace_, end.process, host);
      return *end.value == 0 && (server.returned() || end.returned()) && end.start() - slack <= server.end() &&
             server.start() - slack <= end.end();
    });
    if (client != port.clients.end()) {
      *server.value = *client->value = ++connections_;
      first_free = std::find_if(first_free, port.clients.end(), [](const End& end) { return *end.value == 0; });
    } else if (server.returned() || strangers) {
      strangers = true;
      note_unrecorded(server, server.returned() ? "met a peer" : "may wait for a peer");
    }
  }
  const bool served_elsewhere = !port.opened && port.servers.empty();
  for (const End& client : port.clients) {
    if (*client.value != 0 || !(client.returned() || served_elsewhere)) continue;
    note_unrecorded(client, client.returned() ? "met a peer" : "waits for a peer");
  }
}

void Links::pair() {
  pair_spawns();
  for (auto& [name, port] : ports_) pair_connections(port);
}

}  // namespace mpirewind
