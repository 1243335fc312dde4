#include "traces/log/meetings.hpp"

#include <algorithm>
#include <map>

#include "traces/error.hpp"
#include "traces/limits.hpp"
#include "traces/log/events.hpp"
#include "traces/log/worlds.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// Hosts whose clocks are tied have one group.
class HostClocks {
 public:
  explicit HostClocks(const Worlds& worlds) {
    for (const World& world : worlds.list) {
      for (const LoggedProcess& member : world.members) {
        hosts_.try_emplace(member.log.identity.host, Host{hosts_.size()});
        tie(world.identity().host, member.log.identity.host, {});
      }
    }
  }

  std::size_t group_of(const std::string& host) const { return hosts_.at(host).group; }
  Duration lead_of(const std::string& host) const { return hosts_.at(host).lead; }
  bool are_all_tied() const {
    return std::ranges::all_of(hosts_,
                               [&](const auto& host) { return host.second.group == hosts_.begin()->second.group; });
  }

  void tie(const std::string& reference, const std::string& other, Duration lead) {
    const std::size_t from = group_of(other);
    const std::size_t to = group_of(reference);
    if (from == to) return;
    for (auto& [name, host] : hosts_) {
      if (host.group == from) host = {to, std::clamp(host.lead + lead, -trace_limits::time, trace_limits::time)};
    }
  }

 private:
  struct Host {
    std::size_t group;
    Duration lead{};
  };

  std::map<std::string, Host> hosts_;
};

struct MeetingEnd {
  std::string host;
  Duration returned;
};

// A port, a socket, or the spawning of jobs.
struct MeetingPlace {
  std::vector<MeetingEnd> hosting;
  std::vector<MeetingEnd> visiting;

  // One meeting follows another, so with one clock on each side and none missing, the nth ends belong together.
  void tie_clocks(HostClocks& clocks) const {
    constexpr Duration skew_unnoticed = std::chrono::milliseconds(500);
    const std::vector<Duration> hosted = times_on_one_clock(hosting, clocks);
    std::vector<Duration> leads = times_on_one_clock(visiting, clocks);
    if (leads.empty() || leads.size() != hosted.size()) return;
    std::ranges::transform(leads, hosted, leads.begin(), std::minus());
    std::ranges::sort(leads);
    const Duration lead = leads[leads.size() / 2];
    clocks.tie(hosting[0].host, visiting[0].host, std::chrono::abs(lead) > skew_unnoticed ? lead : Duration{});
  }

  static std::vector<Duration> times_on_one_clock(const std::vector<MeetingEnd>& ends, const HostClocks& clocks) {
    std::vector<Duration> times;
    for (const MeetingEnd& end : ends) {
      if (clocks.group_of(end.host) != clocks.group_of(ends[0].host)) return {};
      times.push_back(end.returned - clocks.lead_of(end.host));
    }
    std::ranges::sort(times);
    return times;
  }
};

class MeetingPlaces {
 public:
  MeetingPlaces(SourceLines& lines, LogExtent extent) : sites_(scratch_, lines), extent_(extent) {}

  void add(const World& world) {
    const LoggedProcess& first = world.members.front();
    if (world.is_spawned() && first.log.pulse.initialised != 0)
      spawns_.visiting.push_back({first.log.identity.host, first.time_of(first.log.pulse.initialised)});
    for (const LoggedProcess& member : world.members) {
      if ((member.log.marks & log_mark::dynamic) == 0) continue;
      try {
        Log log = read_log(member.log.path, extent_);
        read_events(log, member.origin, {scratch_, sites_},
                    [&](std::uint32_t /*thread*/, const Event& event) { add(member.log.identity.host, event); });
      } catch (const InputError&) {
        continue;  // it is named when the calls are read
      }
    }
  }

  void tie_clocks(HostClocks& clocks) const {
    for (const auto& [name, place] : ports_) place.tie_clocks(clocks);
    spawns_.tie_clocks(clocks);
  }

 private:
  // Only the root of such a call names a command or a port.
  void add(const std::string& host, const Event& event) {
    if (event.call.outcome != Outcome::returned || event.call.text == TextId::none) return;
    const Action action = semantics(event.call.function).action;
    const MeetingEnd end{host, event.timing.end()};
    if (action == Action::spawn) spawns_.hosting.push_back(end);
    if (action != Action::accept && action != Action::connect && action != Action::join) return;
    MeetingPlace& port = ports_[std::string(trim(scratch_.texts[event.call.text]))];
    const bool hosts =
        action == Action::join ? port.hosting.empty() || port.hosting[0].host == host : action == Action::accept;
    (hosts ? port.hosting : port.visiting).push_back(end);
  }

  Trace scratch_;
  SiteTable sites_;
  LogExtent extent_;
  std::map<std::string, MeetingPlace> ports_;
  MeetingPlace spawns_;
};

}  // namespace

std::vector<LogHead> set_clocks_by_meetings(std::vector<LogHead> logs, SourceLines& lines, LogExtent extent) {
  if (std::ranges::none_of(logs, [](const LogHead& log) { return (log.marks & log_mark::dynamic) != 0; })) return logs;
  const Worlds worlds = sort_into_worlds(logs);
  HostClocks clocks(worlds);
  if (clocks.are_all_tied()) return logs;
  MeetingPlaces places(lines, extent);
  for (const World& world : worlds.list) places.add(world);
  places.tie_clocks(clocks);
  for (LogHead& log : logs) {
    const Duration origin = std::clamp(Duration(log.identity.origin_wall_ns), Duration{}, 2 * trace_limits::time);
    log.identity.origin_wall_ns = (origin - clocks.lead_of(log.identity.host)).count();
  }
  return logs;
}

}  // namespace mpirewind
