#include "sim/run/timed/lanes.hpp"

#include <algorithm>

#include "traces/error.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t lanes_wanted_max = 1024;  // more only if there are more hosts
constexpr std::size_t spawned_at_once = 64;     // on each host
constexpr std::size_t calls_for_a_spare_lane = 128;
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
  const auto add_lane = [&](std::size_t host) {
    plan.network.lane_hosts.push_back(static_cast<std::uint32_t>(host));
    return lanes_on[host].emplace_back(as<Lane>(plan.network.lane_hosts.size() - 1));
  };
  const std::size_t lanes_per_host = std::max<std::size_t>(lanes_wanted_max / hosts, 1);
  plan.network.processes.resize(hosts);
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    const std::size_t node = index(placement.node_of(as<ProcessId>(process)));
    const std::size_t host = node < hosts ? node : resident + (node - resident) % hosts_for_spawned;
    std::size_t& processes = plan.network.processes[host];
    const bool comes_on_top = !trace[trace.processes[process].job].spawned || processes < spawned_at_once;
    processes += comes_on_top ? 1 : 0;
    const std::vector<Lane>& lanes = lanes_on[host];
    plan.of_process.push_back(comes_on_top && lanes.size() < lanes_per_host ? add_lane(host)
                                                                            : lanes[process % lanes.size()]);
  }
  const std::size_t with_spare = std::min(lanes_per_host, trace.census.calls / calls_for_a_spare_lane / hosts);
  for (std::size_t host = 0; host < hosts; ++host) {
    while (lanes_on[host].size() < with_spare) add_lane(host);
  }
  return plan;
}

}  // namespace mpirewind
