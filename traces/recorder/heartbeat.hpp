// A thread that writes a pulse ten times a second, from MPI_Init to MPI_Finalize. It tells a hung process from a slow
// one, and one that died early from one that was killed with its job. In a silence it also logs the threads' stacks.
// It takes no signal of the program's and never calls MPI.
#pragma once

namespace mpirewind::recorder {

void start_heartbeat();
// Publishes State::pulse, as of now. The caller holds State::threads_mutex.
void write_pulse();
// The caller holds the state's lock.
void last_pulse();

}  // namespace mpirewind::recorder
