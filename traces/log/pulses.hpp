// Whether the processes of a recording still run. A lock on its log tells that of a process only where the file system
// has locks, and says nothing of one that is suspended.
#pragma once

#include <filesystem>
#include <optional>

#include "traces/log/worlds.hpp"

namespace mpirewind {

// A pulse may take this long to reach another host.
inline constexpr Duration pulse_delay_max = std::chrono::seconds(3);

// A process that has just been killed keeps its lock while the system takes it apart. This waits that long at most.
void let_killed_processes_go(const std::filesystem::path& folder);

// Nothing while some process writes pulses, and otherwise the time since the last one. Where the clocks leave a doubt,
// it takes a quarter of a second to see whether another comes.
std::optional<Duration> time_without_pulse(const Worlds& worlds);

}  // namespace mpirewind
