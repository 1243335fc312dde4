#include "sim/run/timed/lanes.hpp"

#include <algorithm>

#include "traces/error.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t lanes_wanted_max = 8192;  // more only if there are more hosts
constexpr std::size_t lanes_for_spawned = 64;   // on each host
// Nodes that hold only spawned processes share this many hosts, so that a long run of short jobs needs no more.
constexpr std::size_t hosts_for_spawned = 1024;

// How many nodes it takes to hold the processes that were there from the start.
std::size_t resident_nodes(const Trace& trace, const Placement& placement) {
  std::size_t resident = 0;
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    if (trace[trace.processes[process].job].spawned) continue;
    resident = std::max(resident, index(placement.node_of(as<ProcessId>(process))) + 1);
  }
  return resident;
}

}  // namespace

LanePlan plan_lanes(const Trace& trace, const Placement& placement, const Fabric& fabric) {
  ensure(placement.node_count() > 0, "a trace has a process");
  const std::size_t resident = resident_nodes(trace, placement);
  const std::size_t hosts = std::min(placement.node_count(), resident + hosts_for_spawned);
  LanePlan plan{{fabric, layout_of(fabric, static_cast<std::uint32_t>(hosts))}};
  for (std::size_t host = 0; host < hosts; ++host) plan.network.hosts.push_back(placement.name_of(as<NodeId>(host)));

  std::vector<std::vector<Lane>> lanes_on(hosts);
  const std::size_t lanes_per_host = std::max<std::size_t>(lanes_wanted_max / hosts, 1);
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    const std::size_t node = index(placement.node_of(as<ProcessId>(process)));
    const std::size_t host = node < hosts ? node : resident + (node - resident) % hosts_for_spawned;
    const bool spawned = trace[trace.processes[process].job].spawned;
    std::vector<Lane>& lanes = lanes_on[host];
    if (lanes.size() < (spawned ? std::min(lanes_per_host, lanes_for_spawned) : lanes_per_host)) {
      plan.of_process.push_back(lanes.emplace_back(as<Lane>(plan.network.lane_hosts.size())));
      plan.network.lane_hosts.push_back(static_cast<std::uint32_t>(host));
    } else {
      plan.of_process.push_back(lanes[process % lanes.size()]);
    }
  }
  return plan;
}

}  // namespace mpirewind
