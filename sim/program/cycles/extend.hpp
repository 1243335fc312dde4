// Makes the trace of the same run with another number of cycles. Late cycles are repeated in every loop that belongs
// to the run's main loop, together with the jobs that they start and with whatever later deals with the objects that
// they made. Before the result is handed out, a short version of it must run as cleanly as the recording does.
#pragma once

#include <cstdint>

#include "sim/program/cycles/cycles.hpp"

namespace mpirewind {

struct ExtendedTrace {
  Trace trace;
  Cycles cycles;  // of the new trace
  std::size_t recorded_cycles = 0;
};

// Throws InputError if nothing repeats, or if the cycles cannot be carried on.
ExtendedTrace extend_cycles(const Trace& trace, std::uint64_t count);

// What is wrong with --cycles on a trace without a loop.
inline constexpr const char* no_repeating_part =
    "--cycles: the trace has no repeating part; record at least two cycles";

}  // namespace mpirewind
