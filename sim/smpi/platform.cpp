#include "sim/smpi/platform.hpp"

#include <simgrid/Exception.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/Link.hpp>
#include <simgrid/s4u/NetZone.hpp>

#include <algorithm>
#include <limits>
#include <string>

#include "sim/smpi/releases.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

namespace s4u = simgrid::s4u;

constexpr double host_speed = 1e9;     // unused: computing takes its recorded time
constexpr double envelope_bytes = 16;  // that SMPI adds to each message
// A host with more processes stands for a trace that does not name its hosts, and one memory bus would only distort it.
constexpr std::size_t processes_on_one_bus_max = 256;

double seconds_in(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// A measured path as a link: the latency lies just below the least time, and the bandwidth is the highest seen.
struct LinkFigures {
  double latency;
  double bandwidth;
};

LinkFigures figures_of(const Link& link, int links_in_path) {
  if (link.measured.empty()) return {seconds_in(link.latency), link.bandwidth};
  const double latency = 0.9 * seconds_in(std::ranges::min(link.measured, {}, &TransferTime::time).time);
  double bandwidth = 0;
  for (const TransferTime& point : link.measured) {
    bandwidth = std::max(bandwidth,
                         (static_cast<double>(point.size.count) + envelope_bytes) / (seconds_in(point.time) - latency));
  }
  return {latency / links_in_path, bandwidth};
}

// Along straight lines between the measurements, and at the last one's bandwidth beyond them.
double measured_seconds(const std::vector<TransferTime>& times, double size) {
  const auto size_of = [](const TransferTime& point) { return static_cast<double>(point.size.count); };
  const auto above = std::ranges::lower_bound(times, size, {}, size_of);
  if (above == times.begin()) return seconds_in(above->time);
  const TransferTime& below = *std::prev(above);
  if (above == times.end()) return seconds_in(below.time) * size / std::max(size_of(below), 1.0);
  const double share = (size - size_of(below)) / (size_of(*above) - size_of(below));
  return seconds_in(below.time) + share * seconds_in(above->time - below.time);
}

// Scales each transfer's bandwidth so that, alone, it takes the measured time.
void follow_measurements(const s4u::NetZone& zone, const Fabric& fabric) {
  if (fabric.memory.measured.empty() && fabric.network.measured.empty()) return;
  const LinkFigures inside = figures_of(fabric.memory, 1);
  const LinkFigures between = figures_of(fabric.network, 1);
  any_simgrid::set_bandwidth_factors(
      zone, [=](double size, const s4u::Host* from, const s4u::Host* to, const auto& /*links*/, const auto& /*zones*/) {
        const std::vector<TransferTime>& times = from == to ? fabric.memory.measured : fabric.network.measured;
        if (times.empty()) return 1.0;
        const LinkFigures& path = from == to ? inside : between;
        return size / (measured_seconds(times, size - envelope_bytes) - path.latency) / path.bandwidth;
      });
}

class PlatformBuilder {
 public:
  explicit PlatformBuilder(const NetworkPlan& plan)
      : plan_(&plan), cable_(figures_of(plan.fabric.network, 2)), copying_(figures_of(plan.fabric.memory, 1)) {}

  std::vector<s4u::Host*> build() {
    // SimGrid 4 asks for a cluster's hosts only when it is sealed.
    s4u::NetZone* zone = make_zone();
    zone->seal();
    hosts_.resize(plan_->hosts.size());
    follow_measurements(*zone, plan_->fabric);
    return hosts_;
  }

 private:
  s4u::Host* add_host(s4u::NetZone& zone) {
    const std::size_t number = hosts_.size();
    s4u::Host* host = any_simgrid::add_host(zone, "node" + std::to_string(number), host_speed)->seal();
    if (number < plan_->processes.size()) add_memory(zone, *host, plan_->processes[number]);
    return hosts_.emplace_back(host);
  }

  s4u::NetZone* make_star() {
    s4u::NetZone* zone = any_simgrid::add_star();
    while (hosts_.size() < plan_->hosts.size()) {
      const s4u::Host* host = add_host(*zone);
      s4u::Link* cable = any_simgrid::add_duplex_link(*zone, host->get_name() + "-cable", cable_.bandwidth);
      any_simgrid::add_spoke(*zone, host, cable->set_latency(cable_.latency)->seal());
    }
    return zone;
  }

  s4u::NetZone* make_zone() {
    const any_simgrid::Cluster cluster{plan_->layout, cable_.bandwidth, cable_.latency,
                                       [this](s4u::NetZone& zone) { return add_host(zone); }};
    switch (plan_->fabric.topology) {
      case Topology::star: break;
      case Topology::fat_tree: return any_simgrid::add_fat_tree(cluster);
      case Topology::dragonfly: return any_simgrid::add_dragonfly(cluster);
      case Topology::torus: return any_simgrid::add_torus(cluster);
    }
    return make_star();
  }

  // A route from the host to itself, over a link that limits each transfer and one that limits them together.
  void add_memory(s4u::NetZone& zone, const s4u::Host& host, std::size_t processes) const {
    const std::optional<double>& total = plan_->fabric.memory_total_bandwidth;
    s4u::Link* core = any_simgrid::add_link(zone, host.get_name() + "-core", copying_.bandwidth);
    // No transfer is faster than its slowest link. A FATPIPE would do the same, in time that is quadratic in their
    // number.
    core->set_latency(copying_.latency)
        ->set_sharing_policy(s4u::Link::SharingPolicy::NONLINEAR,
                             [](double each, int transfers) { return each * (transfers + 1); });
    std::vector route{s4u::LinkInRoute(core->seal())};
    if (total && processes <= processes_on_one_bus_max)
      route.emplace_back(any_simgrid::add_link(zone, host.get_name() + "-bus", *total)->seal());
    zone.add_bypass_route(host.get_netpoint(), host.get_netpoint(), nullptr, nullptr, route);
  }

  const NetworkPlan* plan_;
  LinkFigures cable_;
  LinkFigures copying_;
  std::vector<s4u::Host*> hosts_;
};

std::vector<s4u::Host*> load_platform(const s4u::Engine& engine, const NetworkPlan& plan) {
  // The engine lists hosts by name, which puts h10 before h2.
  static std::vector<s4u::Host*> in_file_order;
  s4u::Host::on_creation_cb([](s4u::Host& host) { in_file_order.push_back(&host); });
  const std::string file = plan.fabric.platform.string();
  try {
    engine.load_platform(file);
  } catch (const std::exception& error) {
    const std::string cause = error.what();
    throw InputError(file + ": SimGrid refuses this platform: " + cause.substr(0, cause.find('\n')));
  }
  std::vector<s4u::Host*> named;
  for (const std::string& name : plan.hosts) named.push_back(engine.host_by_name_or_null(name));
  if (std::ranges::count(named, nullptr) == 0) return named;
  if (in_file_order.size() < plan.hosts.size()) {
    throw InputError(file + ": the processes need " + std::to_string(plan.hosts.size()) +
                     " hosts and the platform has " + std::to_string(in_file_order.size()) +
                     "; put more on each with --ranks-per-node");
  }
  return in_file_order;
}

}  // namespace

std::vector<s4u::Host*> make_platform(const s4u::Engine& engine, const NetworkPlan& plan) {
  if (!plan.fabric.platform.empty()) return load_platform(engine, plan);
  // A fabric's figures are meant as they stand, without SMPI's corrections for TCP on one particular cluster.
  s4u::Engine::set_config("network/model:CM02");
  s4u::Engine::set_config("network/crosstraffic:0");
  s4u::Engine::set_config("network/TCP-gamma:1e18");
  return PlatformBuilder(plan).build();
}

}  // namespace mpirewind
