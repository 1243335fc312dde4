// How each process ended. One that left no last word was either killed with its job or died before it, which only
// the others' pulses and the notes of `record` can tell.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "traces/log/call_table.hpp"
#include "traces/log/notes.hpp"
#include "traces/log/worlds.hpp"

namespace mpirewind {

class Fates {
 public:
  Fates(Trace& trace, SiteTable& sites) : trace_(trace), sites_(sites) {}

  // Once the log's events are in the trace.
  void note(ProcessId process, const Log& log, Duration origin);
  // `watched`: `record` ran around the launcher, so without its notes it was killed together with the job.
  void settle(const std::optional<JobNotes>& notes, Duration wall_origin, bool watched);

 private:
  struct Silence {
    ProcessId process;
    std::string log;
    Duration progress;
    Duration last_seen;
    bool alive;
  };

  bool ends_in(ProcessId process, bool (*fits)(const Call&)) const;
  LoopExit exit_of_window_loop(ThreadId thread) const;
  std::pair<LoopExit, Ticks> window_loop_of(ProcessId process, const Log& log) const;
  void blame_first_death(const JobNotes& notes);

  Trace& trace_;
  SiteTable& sites_;
  std::vector<Silence> silent_;
  std::vector<Silence> quitters_;  // they exited without MPI_Finalize
  std::map<JobId, Duration> last_seen_;
  bool explained_ = false;  // some process ended in a way that makes a launcher kill the rest
};

}  // namespace mpirewind
