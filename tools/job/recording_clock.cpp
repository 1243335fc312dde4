#include "tools/job/recording_clock.hpp"

#include "traces/error.hpp"
#include "traces/log/notes.hpp"
#include "traces/log/worlds.hpp"

namespace mpirewind {

Duration time_of_day_in(const std::filesystem::path& recording) {
  const Duration now = std::chrono::system_clock::now().time_since_epoch();
  std::vector<LogHead> logs;
  for (const std::filesystem::path& log : list_logs(recording)) {
    try {
      logs.push_back(read_log_head(log));
    } catch (const InputError&) {
      continue;  // it is only being created
    }
  }
  if (logs.empty()) return now;
  const Worlds worlds = sort_into_worlds(std::move(logs));
  const std::string host = host_name();
  for (const World& world : worlds.list) {
    for (const LoggedProcess& member : world.members) {
      const LogIdentity& identity = member.log.identity;
      if (identity.host == host) return worlds.wall_origin + member.origin + (now - Duration(identity.origin_wall_ns));
    }
  }
  return now;
}

}  // namespace mpirewind
