// The call that a thread is in, with any arguments that follow a changed result already replaced.
#pragma once

#include "traces/trace.hpp"

namespace mpirewind::mpi {

struct Step {
  EventRef event;
  ProcessId process;
  const Call& call;
  const Semantics& meaning;
};

}  // namespace mpirewind::mpi
