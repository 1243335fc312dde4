#include "sim/run/timed/network.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "sim/run/child_process.hpp"
#include "sim/run/timed/lanes.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct Shipment {
  std::uint32_t from;
  std::uint32_t to;
  std::uint64_t bytes;
};

// Starts all shipments at once, and stops at the last arrival.
class Stopwatch : public Network::Listener {
 public:
  Stopwatch(Network& network, const LanePlan& lanes, const std::vector<Shipment>& shipments)
      : network_(&network), lanes_(&lanes), shipments_(&shipments) {}

  bool started() override {
    for (const Shipment& each : *shipments_) {
      network_->transfer(lanes_->of_process[each.from], lanes_->of_process[each.to], {each.bytes}, 0);
    }
    return true;
  }
  bool arrived(std::uint32_t /*transfer*/) override { return ++arrivals_ < shipments_->size(); }
  bool rang(std::uint32_t /*timer*/) override { return true; }

 private:
  Network* network_;
  const LanePlan* lanes_;
  const std::vector<Shipment>* shipments_;
  std::size_t arrivals_ = 0;
};

std::int64_t nanoseconds_for(const Fabric& fabric, std::uint32_t ranks, std::uint32_t ranks_per_node,
                             const std::vector<Shipment>& shipments) {
  Trace trace;
  trace.add_job(ranks);
  const LanePlan lanes = plan_lanes(trace, Placement::packed(trace, ranks_per_node), fabric);
  load_smpi();
  return std::stoll(ChildProcess([&] {
                      Network& network = open_network(lanes.network);
                      Stopwatch stopwatch(network, lanes, shipments);
                      ensure(network.run(stopwatch), "every shipment arrives");
                      return std::to_string(std::llround(network.seconds() * 1e9));
                    }).result());
}

// A byte takes 1 ns on a cable and 0.1 ns in memory. SMPI adds 16 bytes to each message.
Fabric round_fabric(std::string_view shape = "") {
  return parse_fabric(fmt::format("{}\n[network]\nlatency = '1us'\nbandwidth = '1GB/s'\n"
                                  "[memory]\nlatency = '100ns'\nbandwidth = '10GB/s'\ntotal_bandwidth = '20GB/s'",
                                  shape),
                      "round.toml");
}

Fabric platform_file(const std::string& body) {
  const std::filesystem::path file =
      std::filesystem::path(testing::TempDir()) / fmt::format("platform-{}.xml", getpid());
  std::ofstream(file) << R"(<?xml version="1.0"?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">)"
                      << "\n<platform version='4.1'>" << body << "</platform>\n";
  return load_fabric(file);
}

TEST(Network, TakesLatencyPlusSizeOverBandwidth) {
  EXPECT_EQ(nanoseconds_for(round_fabric(), 2, 1, {{0, 1, 9984}}), 2000 + 10000);
  EXPECT_EQ(nanoseconds_for(round_fabric(), 2, 2, {{0, 1, 9984}}), 100 + 1000);
  EXPECT_EQ(nanoseconds_for(round_fabric(), 1, 1, {{0, 0, 9984}}), 100 + 1000);
  EXPECT_EQ(nanoseconds_for(round_fabric(), 2, 1, {{0, 1, 0}}), 2000 + 17);
}

TEST(Network, SharesACableAndTheMemoryBus) {
  EXPECT_EQ(nanoseconds_for(round_fabric(), 3, 1, {{1, 0, 9984}, {2, 0, 9984}}), 2000 + 20000);
  EXPECT_EQ(nanoseconds_for(round_fabric(), 2, 1, {{1, 0, 9984}, {0, 1, 9984}}), 2000 + 10000);
  EXPECT_EQ(nanoseconds_for(round_fabric(), 4, 4, {{0, 1, 9984}, {1, 2, 9984}, {2, 3, 9984}, {3, 0, 9984}}),
            100 + 2000);
}

TEST(Network, CarriesMessagesAbove4GiB) {
  EXPECT_NEAR(nanoseconds_for(round_fabric(), 2, 1, {{0, 1, 6'000'000'000}}), 6'000'002'016, 1);
  EXPECT_NEAR(nanoseconds_for(round_fabric(), 2, 1, {{0, 1, 100'000'000'000}}), 100'000'004'032, 2);
}

TEST(Network, CountsTheHopsOfEachTopology) {
  const Fabric tree = round_fabric("topology = 'fat-tree'\nnodes_per_switch = 4\noversubscription = 4");
  EXPECT_EQ(nanoseconds_for(tree, 8, 1, {{0, 3, 984}}), 2000 + 1000);
  EXPECT_EQ(nanoseconds_for(tree, 8, 1, {{0, 4, 984}, {1, 5, 984}}), 4000 + 2000);
  const Fabric ring = round_fabric("topology = 'torus'\ndimensions = 1");
  EXPECT_EQ(nanoseconds_for(ring, 8, 1, {{0, 3, 984}}), 3000 + 1000);
  EXPECT_EQ(nanoseconds_for(ring, 8, 1, {{0, 7, 984}}), 1000 + 1000);
  const Fabric dragonfly = round_fabric("topology = 'dragonfly'\nnodes_per_switch = 2");
  EXPECT_EQ(nanoseconds_for(dragonfly, 16, 1, {{0, 1, 984}}), 2000 + 1000);
  EXPECT_EQ(nanoseconds_for(dragonfly, 16, 1, {{0, 2, 984}}), 3000 + 1000);
}

TEST(Network, JoinsAllNodesOfEveryBuiltInFabric) {
  for (const std::string_view name : built_in_fabrics()) {
    for (const std::uint32_t nodes : {1, 2, 37}) {
      std::vector<Shipment> shipments;
      for (std::uint32_t from = 0; from < nodes; ++from) {
        for (std::uint32_t to = 0; to < nodes; to += 3) shipments.push_back({from, to, 8});
      }
      EXPECT_GT(nanoseconds_for(load_fabric(std::string(name)), nodes, 1, shipments), 0) << name << ' ' << nodes;
    }
  }
}

TEST(Network, FollowsMeasuredTimes) {
  Fabric fabric = round_fabric();
  fabric.memory_total_bandwidth.reset();
  fabric.memory.measured = {{{0}, Duration{400}}, {{1000}, Duration{600}}, {{2000}, Duration{3000}}};
  fabric.network.measured = {{{8}, Duration{9000}}};
  EXPECT_EQ(nanoseconds_for(fabric, 2, 2, {{0, 1, 500}}), 500);
  EXPECT_EQ(nanoseconds_for(fabric, 2, 2, {{0, 1, 1500}}), 1800);
  EXPECT_EQ(nanoseconds_for(fabric, 2, 2, {{0, 1, 8000}}), 12000);
  EXPECT_EQ(nanoseconds_for(fabric, 2, 1, {{0, 1, 4}}), 9000);
}

TEST(Network, TakesAPlatformFileWithItsOwnSettings) {
  const Fabric fabric = platform_file(
      "<config><prop id='network/model' value='CM02'/><prop id='network/crosstraffic' value='0'/></config>"
      "<cluster id='c' prefix='h' suffix='' radical='0-1' speed='1Gf' bw='1GBps' lat='1us'/>");
  EXPECT_EQ(nanoseconds_for(fabric, 2, 1, {{0, 1, 984}}), 2000 + 1000);
  EXPECT_THAT(
      [&] {
        nanoseconds_for(fabric, 3, 1, {{0, 1, 8}});
      },
      ThrowsMessage<InputError>(HasSubstr("need 3 hosts and the platform has 2")));
  std::filesystem::remove(fabric.platform);
}

TEST(Network, RunsAPlatformFileUnderSmpisOwnModel) {
  const Fabric fabric =
      platform_file("<cluster id='c' prefix='h' suffix='' radical='0-1' speed='1Gf' bw='1GBps' lat='1us'/>");
  // The factors of smpi/lat-factor and smpi/bw-factor for 732 to 1,426 bytes.
  EXPECT_NEAR(nanoseconds_for(fabric, 2, 1, {{0, 1, 984}}), 2000 * 1.9503 + 1000 / 0.341987, 1);
  std::filesystem::remove(fabric.platform);
}

TEST(Network, TurnsSimGridsComplaintsIntoOneLine) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer complains first, when SimGrid throws on a stack of its own";
#endif
  EXPECT_THAT(
      [] {
        nanoseconds_for(platform_file("<clutter/>"), 2, 1, {{0, 1, 8}});
      },
      ThrowsMessage<InputError>(HasSubstr("SimGrid refuses this platform")));
  const Fabric apart =
      platform_file("<zone id='z' routing='Full'><host id='a' speed='1Gf'/><host id='b' speed='1Gf'/></zone>");
  EXPECT_THAT(
      [&] {
        nanoseconds_for(apart, 2, 1, {{0, 1, 8}});
      },
      ThrowsMessage<ChildDied>(HasSubstr("no connecting path")));
  std::filesystem::remove(apart.platform);
}

TEST(Lanes, AreFewForManyShortJobs) {
  Trace trace;
  trace.add_job(2);
  for (int job = 0; job < 5000; ++job) trace.add_job(1, true);
  EXPECT_EQ(plan_lanes(trace, Placement::recorded(trace), {}).network.lane_hosts.size(), 64);
  EXPECT_EQ(plan_lanes(trace, Placement::packed(trace, 1), {}).network.hosts.size(), 2 + 1024);
}

}  // namespace
}  // namespace mpirewind
