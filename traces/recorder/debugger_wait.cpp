#include "traces/recorder/debugger_wait.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

bool is_traced() {
  const std::string status = read_small_file("/proc/thread-self/status");
  return status.find("TracerPid:") != std::string::npos && status.find("TracerPid:\t0\n") == std::string::npos;
}

}  // namespace

void wait_for_debugger(const std::function<void()>& announce, const std::function<void()>& meanwhile) {
  constexpr useconds_t interval_us = 10'000;
  // Under Yama only an ancestor could attach otherwise.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  announce();
  // One sighting may be from the moment between a debugger's attaching and its stopping us.
  for (int sightings = 0; sightings < 2; sightings = is_traced() ? sightings + 1 : 0) {
    meanwhile();
    usleep(interval_us);
  }
}

}  // namespace mpirewind::recorder
