// Builds the probe with the user's MPI compiler, which makes it fit any library, and runs it under their launcher.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "models/calibration.hpp"

namespace mpirewind {

// The compiler that belongs to the launcher: mpicc.mpich for mpirun.mpich, /opt/bin/mpicc for /opt/bin/mpiexec.
std::string compiler_for(const std::vector<std::string>& launcher);

struct ProbeRun {
  std::vector<std::string> launcher;
  std::string compiler;
  std::filesystem::path folder;  // that all nodes can see; the probe lives in it for the time of the run
  Duration time_limit{};
};

// Throws InputError if no path between two ranks was measured.
Calibration run_probe(const ProbeRun& run);

}  // namespace mpirewind
