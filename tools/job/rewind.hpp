// Runs the real program again with a recording's answers or a witness's, and says on standard error where it stops
// and where it leaves them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tools/job/job.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

struct Rewind {
  std::optional<std::filesystem::path> witness;
  std::optional<EventRef> stop;
  std::optional<std::string> debugger;  // a command for the shell
  std::vector<FaultSpec> faults;        // beside those that the recording or the witness has
};

struct RewindResult {
  int status = 0;  // the job's, or the debugger's if the job was ended with it
  bool has_left = false;
};

// Throws InputError, with nothing started, for a witness that is not this trace's or cannot be forced.
RewindResult rewind_job(const Trace& trace, const Rewind& rewind, JobOptions job);

}  // namespace mpirewind
