// Which job each spawn started, and which connect each accept took. The recorder sends no message of its own, so this
// is worked out from what launchers tell their processes, from the names of ports, and from the order in time.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "traces/log/worlds.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

class Links {
 public:
  // The trace has a job for each world.
  Links(Trace& trace, const std::vector<World>& worlds) : trace_(trace), worlds_(worlds) {}

  // First every event of the processes that spawn or connect is shown, then they are paired.
  void note(ProcessId process, std::uint32_t thread, const Event& event);
  // Marks the spawned jobs, and adds a gap for peers that were not recorded.
  void pair();
  // The event's call, with the `value` that links it.
  Call linked(ProcessId process, std::uint32_t thread, const Event& event) const;

 private:
  using Key = std::tuple<ProcessId, std::uint32_t, Duration>;

  struct End {
    ProcessId process;
    Event event;
    std::int64_t* value;

    bool returned() const { return event.call.outcome == Outcome::returned; }
    Duration start() const { return event.timing.start; }
    // A call in which the process was stopped, or was aborted by the library, has no duration.
    Duration end() const {
      return returned() || event.timing.duration > Duration{} ? event.timing.end() : Duration::max();
    }
  };

  struct Port {
    std::vector<End> servers;
    std::vector<End> clients;
    bool opened = false;  // by a recorded process
  };

  bool could_start(const End& spawn, const World& world) const;
  void pair_spawns();
  void pair_connections(Port& port);
  void note_unrecorded(const End& end, std::string_view what);

  Trace& trace_;
  const std::vector<World>& worlds_;
  std::map<Key, std::int64_t> values_;
  std::vector<End> spawns_;
  std::map<std::string, Port, std::less<>> ports_;
  std::int64_t connections_ = 0;
  std::set<std::pair<ProcessId, Function>> reported_;
};

}  // namespace mpirewind
