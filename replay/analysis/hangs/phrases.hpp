// Words that several kinds of finding share.
#pragma once

#include <string>
#include <vector>

#include "replay/finding.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

// In ascending order, each once.
std::vector<ProcessId> processes_of(const Trace& trace, const std::vector<ThreadId>& threads);
std::vector<std::string> names_of(const Trace& trace, const std::vector<ProcessId>& processes);

// "rank 3" or "ranks 0-2".
std::string who(const Trace& trace, const std::vector<ThreadId>& threads);
std::string who(const Trace& trace, ProcessId process);
std::string who(const Trace& trace, EventRef event);

struct CallGroup {
  Function function = Function::Other;
  std::vector<ThreadId> threads;
};

// By the call that each thread is in.
std::vector<CallGroup> group_by_function(const Machine& machine, const std::vector<ThreadId>& threads);

// The one word or the other, by the number of their processes.
const char* by_number(const Trace& trace, const std::vector<ThreadId>& threads, const char* one, const char* several);

// "rank 0 waits in MPI_Bcast and ranks 1-3 poll MPI_Iprobe"
std::string waiting_phrase(const Machine& machine, const std::vector<ThreadId>& threads);

// For how long none of their processes had finished a call.
Duration quiet_time(const Trace& trace, const std::vector<ThreadId>& threads);

// "MPI_Send at halo.c:41", or just the name where the trace has no place.
std::string call_at(const Trace& trace, EventRef event);

// "window", "file", or else "communicator".
std::string_view noun_for(Object object);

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
