// What SimGrid's releases from 3.32 to 4.x spell differently. No other file asks for the version.
#pragma once

#include <simgrid/version.h>

#include <simgrid/s4u/Actor.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/Link.hpp>
#include <simgrid/s4u/NetZone.hpp>
#if SIMGRID_VERSION < 33400
#include <simgrid/kernel/resource/NetworkModelIntf.hpp>
#endif

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace mpirewind::any_simgrid {

namespace s4u = simgrid::s4u;

inline constexpr const char* time_precision_option = SIMGRID_VERSION < 33400 ? "surf/precision" : "precision/timing";

// A zone that lays its own cables, and calls `add_host` for each of its places.
struct Cluster {
  std::vector<std::uint32_t> layout;  // from layout_of()
  double bandwidth;
  double latency;
  std::function<s4u::Host*(s4u::NetZone&)> add_host;
};

inline constexpr const char* zone_name = "fabric";
inline constexpr auto duplex = s4u::Link::SharingPolicy::SPLITDUPLEX;

#if SIMGRID_VERSION_MAJOR >= 4

inline s4u::ActorPtr add_actor(const std::string& name, s4u::Host* host, const std::function<void()>& code) {
#if SIMGRID_VERSION < 40100
  return s4u::Engine::add_actor(name, host, code);
#else
  return host->add_actor(name, code);
#endif
}
inline s4u::Host* add_host(s4u::NetZone& zone, const std::string& name, double speed) {
  return zone.add_host(name, speed);
}
inline s4u::Link* add_link(s4u::NetZone& zone, const std::string& name, double bandwidth) {
  return zone.add_link(name, bandwidth);
}
inline s4u::Link* add_duplex_link(s4u::NetZone& zone, const std::string& name, double bandwidth) {
  return zone.add_split_duplex_link(name, bandwidth);
}

inline s4u::NetZone* root_zone() { return s4u::Engine::get_instance()->get_netzone_root(); }
inline s4u::NetZone* filled(s4u::NetZone* zone, const Cluster& cluster) {
  return zone->set_host_cb(
      [add = cluster.add_host](s4u::NetZone* own, const auto& /*coordinates*/, auto /*number*/) { return add(*own); });
}

inline s4u::NetZone* add_star() { return root_zone()->add_netzone_star(zone_name); }
inline s4u::NetZone* add_fat_tree(const Cluster& cluster) {
  const auto& [layout, bandwidth, latency, add] = cluster;
  return filled(root_zone()->add_netzone_fatTree(zone_name, 2, {layout[0], layout[1]}, {1, layout[2]}, {1, 1},
                                                 bandwidth, latency, duplex),
                cluster);
}
inline s4u::NetZone* add_dragonfly(const Cluster& cluster) {
  const auto& [layout, bandwidth, latency, add] = cluster;
  return filled(root_zone()->add_netzone_dragonfly(zone_name, {layout[0], 1}, {layout[1], 1}, {layout[2], 1}, layout[3],
                                                   bandwidth, latency, duplex),
                cluster);
}
inline s4u::NetZone* add_torus(const Cluster& cluster) {
  const auto& [layout, bandwidth, latency, add] = cluster;
  return filled(root_zone()->add_netzone_torus(zone_name, {layout.begin(), layout.end()}, bandwidth, latency, duplex),
                cluster);
}

#else

inline s4u::ActorPtr add_actor(const std::string& name, s4u::Host* host, const std::function<void()>& code) {
  return s4u::Actor::create(name, host, code);
}
inline s4u::Host* add_host(s4u::NetZone& zone, const std::string& name, double speed) {
  return zone.create_host(name, speed);
}
inline s4u::Link* add_link(s4u::NetZone& zone, const std::string& name, double bandwidth) {
  return zone.create_link(name, bandwidth);
}
inline s4u::Link* add_duplex_link(s4u::NetZone& zone, const std::string& name, double bandwidth) {
  return zone.create_split_duplex_link(name, bandwidth);
}

inline s4u::ClusterCallbacks callbacks_of(const Cluster& cluster) {
  return s4u::ClusterCallbacks([add = cluster.add_host](s4u::NetZone* own, const std::vector<unsigned long>& /*place*/,
                                                        unsigned long /*number*/) {
#if SIMGRID_VERSION < 33500
    return std::pair(add(*own)->get_netpoint(), static_cast<simgrid::kernel::routing::NetPoint*>(nullptr));
#else
    return add(*own);
#endif
  });
}

inline s4u::NetZone* add_star() { return s4u::create_star_zone(zone_name); }
inline s4u::NetZone* add_fat_tree(const Cluster& cluster) {
  const auto& [layout, bandwidth, latency, add] = cluster;
  return s4u::create_fatTree_zone(zone_name, nullptr, {2, {layout[0], layout[1]}, {1, layout[2]}, {1, 1}},
                                  callbacks_of(cluster), bandwidth, latency, duplex);
}
inline s4u::NetZone* add_dragonfly(const Cluster& cluster) {
  const auto& [layout, bandwidth, latency, add] = cluster;
  return s4u::create_dragonfly_zone(zone_name, nullptr, {{layout[0], 1}, {layout[1], 1}, {layout[2], 1}, layout[3]},
                                    callbacks_of(cluster), bandwidth, latency, duplex);
}
inline s4u::NetZone* add_torus(const Cluster& cluster) {
  const auto& [layout, bandwidth, latency, add] = cluster;
  return s4u::create_torus_zone(zone_name, nullptr, {layout.begin(), layout.end()}, callbacks_of(cluster), bandwidth,
                                latency, duplex);
}

#endif

// Joins a host to the middle of a star.
inline void add_spoke(s4u::NetZone& star, const s4u::Host* host, const s4u::Link* cable) {
  const std::vector<s4u::LinkInRoute> route{{cable, s4u::LinkInRoute::Direction::UP}};
#if SIMGRID_VERSION < 33500
  star.add_route(host->get_netpoint(), nullptr, nullptr, nullptr, route, true);
#else
  star.add_route(host, nullptr, route, true);
#endif
}

void set_bandwidth_factors(const s4u::NetZone& zone, const auto& factor_of_transfer) {
#if SIMGRID_VERSION < 33400
  zone.get_network_model()->set_bw_factor_cb(factor_of_transfer);
#else
  zone.set_bandwidth_factor_cb(factor_of_transfer);
#endif
}

}  // namespace mpirewind::any_simgrid
