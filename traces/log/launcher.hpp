// What a launcher tells the processes that it starts. The recorder includes this file, and so does `record`, which may
// itself be such a process.
#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>

#include "traces/log/format.hpp"

namespace mpirewind {

// Ends the name of a world that Hydra says was spawned.
inline constexpr std::string_view spawned_world_suffix = " spawned";

struct Launch {
  std::int32_t rank = -1;  // -1 outside a launcher
  std::int32_t size = 0;   // 0 if it is not told
  std::string launch;      // as in LogIdentity
  std::string world;
};

namespace launcher_detail {

inline std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name)) return value;
  }
  return {};
}

// Hydra, the launcher of MPICH and Intel MPI, names the job only on the command line of the proxy behind PMI_FD.
inline std::string hydra_proxy_arguments() {
  const std::string socket = first_variable({"PMI_FD"});
  ucred peer{};
  socklen_t size = sizeof peer;
  if (socket.empty() || getsockopt(std::atoi(socket.c_str()), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return {};
  const int file = open(("/proc/" + std::to_string(peer.pid) + "/cmdline").c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  std::string words(4096, '\0');
  words.resize(std::max<ssize_t>(read(file, words.data(), words.size()), 0));
  close(file);
  return words;
}

inline std::string word_after(const std::string& words, std::string_view option) {
  const std::size_t at = words.find(std::string(option) + '\0');
  return at == std::string::npos ? "" : words.c_str() + at + option.size() + 1;
}

// The values may hold addresses and keys, which do not belong in a trace.
inline std::string digest(const std::string& text) {
  const std::string reversed(text.rbegin(), text.rend());
  return text.empty() ? "" : std::to_string(std::uint64_t{log_checksum(text)} << 32U | log_checksum(reversed));
}

}  // namespace launcher_detail

inline Launch current_launch() {
  using namespace launcher_detail;
  const std::string rank = first_variable({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PMI_ID", "PALS_RANKID"});
  const std::string size = first_variable({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"});
  // A batch script has SLURM_PROCID too, but no step.
  const std::string step = first_variable({"SLURM_STEP_ID"});
  const std::string task = rank.empty() && !step.empty() ? first_variable({"SLURM_PROCID"}) : rank;
  if (task.empty()) return {};
  Launch found{std::atoi(task.c_str()), std::atoi(size.c_str())};

  const std::string proxy = hydra_proxy_arguments();
  if (const std::string group = word_after(proxy, "--pgid"); !group.empty()) {
    found.launch = digest(word_after(proxy, "--control-port"));
    found.world = group;
  } else if (const std::string space = first_variable({"PMIX_NAMESPACE"}); !space.empty()) {
    const std::string head_node = first_variable({"OMPI_MCA_orte_hnp_uri"});
    found.launch = digest(!head_node.empty() ? head_node : space.substr(0, space.rfind('@')));
    found.world = space;
  } else {
    found.launch = digest(first_variable({"PALS_APID", "FLUX_JOB_ID", "SLURM_JOB_ID"}) + step);
  }
  // Since MPICH 4.1 one proxy serves all worlds, and Intel's never names them.
  if (!first_variable({"PMI_SPAWNED"}).empty()) found.world += spawned_world_suffix;
  return found;
}

}  // namespace mpirewind
