// Words that several kinds of finding share.
#pragma once

#include <string>
#include <vector>

#include "replay/finding.hpp"
#include "sim/machine.hpp"

namespace mpirewind {

// In ascending order, each once.
std::vector<ProcessId> processes_of(const Trace& trace, const std::vector<ThreadId>& threads);
std::vector<std::string> names_of(const Trace& trace, const std::vector<ProcessId>& processes);

// "rank 3" or "ranks 0-2".
std::string who(const Trace& trace, const std::vector<ThreadId>& threads);
std::string who(const Trace& trace, ProcessId process);
std::string who(const Trace& trace, EventRef event);

// "MPI_Send at halo.c:41", or just the name where the trace has no place.
std::string call_at(const Trace& trace, EventRef event);

// "MPI_COMM_WORLD", or "the communicator made by MPI_Comm_dup at solver.c:17".
std::string describe_comm(const Machine& machine, CommId comm);

// Puts the sizes of this run in place of the recorded ones in the text of each site.
void show_scaled_sizes(const Program& program, Finding& finding);

inline constexpr const char* unseen_change_basis =
    "MPI allows this match, and everything that a rank saw before the failure is as recorded";

// How the evidence of a prediction follows from the run's fidelity. A guess is no finding at all.
Evidence evidence_for(Fidelity fidelity);
void grade(Finding& finding, Evidence evidence);

}  // namespace mpirewind
