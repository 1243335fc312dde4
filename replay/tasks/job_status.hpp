// What a job is doing now, as far as the ends of its logs show.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "replay/tasks/liveness.hpp"
#include "traces/log/recording.hpp"

namespace mpirewind {

enum class JobState : std::uint8_t {
  moving,  // a call has finished within the last second, or within the time of two steps
  quiet,   // none has, which proves nothing
  hung,    // see Liveness::hung
  ended,
};

struct ThreadPlace {
  enum class Where : std::uint8_t {
    outside,  // of MPI, with its own stack
    after,    // outside too, but only its last call is known
    polling,
    inside,
  };

  Where where = Where::after;
  std::optional<Function> function;  // of its last call
  SiteId stack = SiteId::none;

  friend auto operator<=>(const ThreadPlace&, const ThreadPlace&) = default;
};

// Processes whose threads are at the same places.
struct ProcessGroup {
  std::vector<ProcessId> processes;
  std::vector<ThreadPlace> threads;  // those that have called MPI, then the others that are in the program's own code
  Ending ending;                     // of the one that finished a call last
};

struct JobStatus {
  Program program;
  JobState state = JobState::quiet;
  std::optional<Duration> quiet;      // since any process finished a call; nothing if none has started or is left
  std::optional<Duration> suspended;  // for this long, its processes have been alive without a pulse
  std::optional<SitePasses> steps;
  LiveJudgement judgement;
  std::vector<ProcessGroup> groups;  // the culprits of a hang first, then the smallest
};

JobStatus judge_status(RecentCalls recent);

}  // namespace mpirewind
