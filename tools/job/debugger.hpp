// Runs the user's debugger beside a job.
#pragma once

#include <sys/types.h>

#include <string>

namespace mpirewind {

// Has a shell run the command with the pid as its last argument, and gives its status as a shell would. It has the
// terminal meanwhile, so that Ctrl-C reaches it and not the job. A signal that is to end us ends it too, and stays
// pending for the job's SignalQueue.
int run_debugger(const std::string& command, pid_t debugged);

}  // namespace mpirewind
