// The registers and the top of the stack of another thread, got without stopping it and without a signal, which would
// cut its system calls short. /proc shows where a thread sleeps. One that runs is sampled by the kernel, as for perf.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>

#include "traces/recorder/processor.hpp"
#include "traces/recorder/stacks/memory.hpp"
#include "traces/units.hpp"

namespace mpirewind::recorder {

// By DWARF's numbers.
using Registers = std::array<std::optional<Word>, program_counter + 1>;

struct Snapshot {
  Registers registers;  // of a thread that sleeps, only the stack pointer and the program counter are known
  std::string stack;    // from the stack pointer upwards
};

// Nothing if the system does not allow it, or the thread gets no processor until `deadline` on the steady clock.
std::optional<Snapshot> snapshot_of(pid_t thread, const Memory& memory, Duration deadline);

}  // namespace mpirewind::recorder
