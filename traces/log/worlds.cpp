#include "traces/log/worlds.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "traces/limits.hpp"
#include "traces/log/launcher.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

// MPI_Init makes the processes of a job meet, so hosts that disagree by more than this on when it ended are skewed.
constexpr Duration skew_tolerated = std::chrono::milliseconds(500);

Duration wall_origin_of(const LogHead& log) {
  return std::clamp(Duration(log.identity.origin_wall_ns), Duration{}, 2 * trace_limits::time);
}

// A launcher that does not name its worlds shows them only by starting a rank again.
std::vector<World> group_logs(std::vector<LogHead> logs) {
  std::ranges::stable_sort(logs, {}, wall_origin_of);
  struct Series {
    std::vector<std::size_t> worlds;
    std::map<std::uint32_t, std::size_t> starts;  // of each rank
  };
  std::map<std::tuple<std::string, std::string, std::string, std::int32_t>, Series> named;
  std::vector<World> worlds;
  for (LogHead& log : logs) {
    const LogIdentity& identity = log.identity;
    const auto rank = static_cast<std::uint32_t>(std::max(log.pulse.rank, 0));
    const auto size = std::max(static_cast<std::uint32_t>(std::max(log.pulse.size, 0)), rank + 1);
    Series& series = named[{identity.run, identity.launch, identity.world, log.pulse.size}];
    const std::size_t turn = series.starts[rank]++;
    if (turn == series.worlds.size()) {
      series.worlds.push_back(worlds.size());
      worlds.emplace_back();
    }
    World& world = worlds[series.worlds[turn]];
    world.size = std::max(world.size, size);
    const Duration origin = wall_origin_of(log);
    world.members.push_back({std::move(log), rank, origin});
  }
  for (World& world : worlds) std::ranges::sort(world.members, {}, &LoggedProcess::rank);
  return worlds;
}

void correct_skew(std::vector<World>& worlds) {
  std::map<std::string, Duration> skews;
  for (const World& world : worlds) {
    const auto met = [](const LoggedProcess& member) { return member.time_of(member.log.pulse.initialised); };
    const auto placed = std::ranges::find_if(world.members, [&](const LoggedProcess& member) {
      return member.log.pulse.initialised != 0 && skews.contains(member.log.identity.host);
    });
    std::optional<Duration> meeting;
    if (placed != world.members.end()) meeting = met(*placed) - skews[placed->log.identity.host];
    for (const LoggedProcess& member : world.members) {
      if (member.log.pulse.initialised == 0) continue;
      if (!meeting) meeting = met(member);
      const Duration skew = met(member) - *meeting;
      skews.try_emplace(member.log.identity.host, std::chrono::abs(skew) > skew_tolerated ? skew : Duration{});
    }
  }
  for (World& world : worlds) {
    for (LoggedProcess& member : world.members) member.origin -= skews[member.log.identity.host];
  }
}

// Jobs belong together if one `record` or one launcher started them, or if they connect while they both run.
std::size_t count_runs(const std::vector<World>& worlds) {
  std::set<std::string> seen;
  std::size_t runs = 0;
  std::optional<Duration> open_until;
  std::set<std::tuple<std::string, std::int64_t, Ticks>> processes;
  for (const World& world : worlds) {
    const LogIdentity& identity = world.identity();
    const std::string& name = identity.run.empty() ? identity.launch : identity.run;
    const bool copied = !processes.emplace(identity.host, identity.pid, identity.origin).second;
    const bool dynamic = std::ranges::any_of(
        world.members, [](const LoggedProcess& member) { return (member.log.marks & log_mark::dynamic) != 0; });
    const bool known = !name.empty() && !seen.insert(name).second;
    const bool meets = (dynamic || world.is_spawned()) && open_until && world.start() <= *open_until;
    if (copied || (!known && !meets)) ++runs;
    if (!dynamic) continue;
    for (const LoggedProcess& member : world.members) {
      open_until = std::max(open_until.value_or(Duration{}), member.time_of(member.log.pulse.ticks) + skew_tolerated);
    }
  }
  return runs;
}

}  // namespace

// Open MPI 5 names a world "LAUNCH@N", but tells its children a number: a hash of the launch above the 16 low bits of
// N.
bool names_parent(const LogIdentity& child, const LogIdentity& parent) {
  const std::size_t at = parent.world.rfind('@');
  const std::optional<std::int64_t> told = parse_integer(child.parent_world);
  if (at == std::string::npos || !told) return child.parent_world == parent.world;
  const std::optional<std::int64_t> number = parse_integer(std::string_view(parent.world).substr(at + 1));
  return child.launch == parent.launch && number &&
         static_cast<std::uint16_t>(*told) == static_cast<std::uint16_t>(*number);
}

bool World::is_spawned() const {
  return std::ranges::any_of(members, [](const LoggedProcess& member) {
    const LogHead& log = member.log;
    // The library tells of parents only once MPI_Init has returned, and a child may wait there for them.
    const bool said_by_launcher = log.pulse.initialised == 0 && log.identity.world.ends_with(spawned_world_suffix);
    return log.pulse.parents > 0 || !log.identity.parent_world.empty() || said_by_launcher;
  });
}

Duration World::start() const { return std::ranges::min_element(members, {}, &LoggedProcess::origin)->origin; }

Worlds sort_into_worlds(std::vector<LogHead> logs) {
  Worlds worlds{.list = group_logs(std::move(logs))};
  correct_skew(worlds.list);
  std::ranges::stable_sort(worlds.list, {}, &World::start);
  worlds.wall_origin = worlds.list.front().start();
  for (World& world : worlds.list) {
    for (LoggedProcess& member : world.members)
      member.origin = std::min(member.origin - worlds.wall_origin, trace_limits::time / 4);
  }
  worlds.runs = count_runs(worlds.list);
  return worlds;
}

}  // namespace mpirewind
