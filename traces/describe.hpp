// Calls and places in the words of a report. Names from the trace are left as they are: whoever prints the result
// makes it safe for that medium.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "traces/frames.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// What was asked, such as "MPI_Send(64 B, dest=1, tag=0, MPI_COMM_WORLD)".
std::string describe(const Trace& trace, const Call& call);

// What happened, such as "source=2, tag=7, 64 B" or "never returned". Empty if there is nothing to say.
std::string describe_result(const Trace& trace, const Call& call);

// "1, 2, 3", up to a dozen of them.
std::string describe_numbers(const List& numbers);
// What the members of a collective must agree on, such as "2, 4, 3, 1, 1 as ndims, dims and periods".
std::string describe_agreed(const Trace& trace, const Call& call);

// Such as "died of SIGSEGV at solve.c:12".
std::string describe(const Trace& trace, const Ending& ending);

// "halo.c:41", or without debugging information "app+0x11c9".
std::string place_of(const Frame& frame);

// "halo.c:41 in exchange()".
std::string describe(const Frame& frame);

// The shown frame, described. Empty for an empty stack.
std::string describe(const Stack& stack);

std::string describe(Rank rank);              // "3", "MPI_ANY_SOURCE"
std::string describe(Tag tag);                // "7", "MPI_ANY_TAG"
std::string describe(Reduction reduction);    // "MPI_SUM"
std::string describe(ErrorClass error);       // "MPI_ERR_RANK"
std::string describe(Assertions assertions);  // "MPI_MODE_NOPUT|MPI_MODE_NOSTORE"; empty if it has none
std::string signal_name(int signal);          // "SIGSEGV"

// "rank 3", or "ranks 0-3, 7 and 1:0". Past `runs_max` runs of neighbours, the rest are counted.
std::string describe(const Trace& trace, std::span<const ProcessId> processes, std::size_t runs_max = 6);

}  // namespace mpirewind
