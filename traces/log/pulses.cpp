#include "traces/log/pulses.hpp"

#include <algorithm>
#include <thread>

#include "traces/error.hpp"
#include "traces/log/notes.hpp"

namespace mpirewind {

void let_killed_processes_go(const std::filesystem::path& folder) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(150);
  for (const std::filesystem::path& log : list_logs(folder)) {
    while (is_being_written(log)) {
      if (std::chrono::steady_clock::now() > deadline) return;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
}

std::optional<Duration> time_without_pulse(const Worlds& worlds) {
  constexpr Duration second_look = std::chrono::milliseconds(250);
  const LoggedProcess* latest = nullptr;
  const auto last_pulse = [](const LoggedProcess& process) { return process.time_of(process.log.pulse.ticks); };
  for (const World& world : worlds.list) {
    for (const LoggedProcess& member : world.members) {
      const bool exited = (member.log.marks & log_mark::exited) != 0;
      if (!exited && (latest == nullptr || last_pulse(member) > last_pulse(*latest))) latest = &member;
    }
  }
  if (latest == nullptr) return Duration{};
  const LogHead& log = latest->log;
  const Duration age = std::chrono::system_clock::now().time_since_epoch() - worlds.wall_origin - last_pulse(*latest);
  if (std::chrono::abs(age) < pulse_delay_max && (log.identity.host != host_name() || is_being_written(log.path)))
    return std::nullopt;
  std::this_thread::sleep_for(second_look);
  try {
    if (read_log_head(log.path).pulse.ticks != log.pulse.ticks) return std::nullopt;
  } catch (const InputError&) {
    return Duration{};  // the log has just been taken away
  }
  return std::max(age, Duration{});
}

}  // namespace mpirewind
