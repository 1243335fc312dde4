#include "traces/recorder/identity.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <array>

#include "traces/log/launcher.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

// Nothing else of the environment is stored. docs/recording.md repeats this list.
constexpr std::array recorded_settings{
    "FI_CXI_RDZV_THRESHOLD",
    "FI_PROVIDER",
    "I_MPI_EAGER_THRESHOLD",
    "I_MPI_FABRICS",
    "I_MPI_OFI_PROVIDER",
    "I_MPI_SPAWN",
    "I_MPI_SPAWN_EXPERIMENTAL",
    "MPIR_CVAR_CH4_NETMOD",
    "MPIR_CVAR_NOLOCAL",
    "MV2_IBA_EAGER_THRESHOLD",
    "MV2_SMP_EAGERSIZE",
    "OMPI_MCA_btl",
    "OMPI_MCA_btl_openib_eager_limit",
    "OMPI_MCA_btl_self_eager_limit",
    "OMPI_MCA_btl_sm_eager_limit",
    "OMPI_MCA_btl_tcp_eager_limit",
    "OMPI_MCA_btl_vader_eager_limit",
    "OMPI_MCA_btl_vader_single_copy_mechanism",
    "OMPI_MCA_coll",
    "OMPI_MCA_mtl",
    "OMPI_MCA_pml",
    "PSM2_MQ_RNDV_HFI_THRESH",
    "PSM2_MQ_RNDV_SHM_THRESH",
    "UCX_RNDV_THRESH",
    "UCX_TLS",
};

// Open MPI names the spawning root as "WORLD.RANK:TAG".
void identify_parent(LogIdentity& identity) {
  const std::string port = environment("OMPI_PARENT_PORT");
  const std::size_t dot = port.rfind('.', port.rfind(':'));
  if (dot == std::string::npos) return;
  identity.parent_world = port.substr(0, dot);
  identity.parent_rank = std::atoi(port.c_str() + dot + 1);
}

}  // namespace

LogIdentity identify_process(const std::string& library_version, const Clock& clock) {
  const Launch launch = current_launch();
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const Duration wall_origin = read_clock(CLOCK_REALTIME) - (read_clock(CLOCK_MONOTONIC) - clock.steady_origin());
  LogIdentity identity{.run = environment("MPIREWIND_RUN"),
                       .launch = launch.launch,
                       .world = launch.world,
                       .host = host.data(),
                       .pid = getpid(),
                       .library = library_version,
                       .origin = clock.origin(),
                       .origin_steady_ns = clock.steady_origin().count(),
                       .origin_wall_ns = wall_origin.count()};
  identify_parent(identity);
  for (const char* name : recorded_settings) {
    if (const std::string value = environment(name); !value.empty()) identity.settings.emplace_back(name, value);
  }
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    identity.settings.emplace_back("RLIMIT_NOFILE", std::to_string(limit.rlim_cur));
  }
  identity.settings.emplace_back("PHYSICAL_MEMORY", std::to_string(physical_memory().count));
  return identity;
}

}  // namespace mpirewind::recorder
