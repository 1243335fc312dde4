// The faults of a force plan that concern this process. Each sets in at a call, which the log shows as entered.
#pragma once

#include <optional>
#include <vector>

#include "traces/log/plan.hpp"
#include "traces/recorder/invocation.hpp"

namespace mpirewind::recorder {

// Of one thread, while its process is to be slow.
struct Pace {
  Duration returned{};  // from its last call
  Duration owed{};      // sleeps are too coarse for short gaps, so what they miss or exceed is carried on
};

class InjectedFaults {
 public:
  // Logs them at once, so that a reader also knows of those that never strike.
  InjectedFaults(std::vector<PlannedFault> all, std::int64_t job, std::int64_t rank);

  // Holds the thread up for as long as the faults ask. Gives the one that is to break the call, if any.
  const PlannedFault* meet(Invocation& call, Pace& pace);
  // Only a call that is made to fail returns, with its error code.
  static int break_call(const PlannedFault& fault, Invocation& call);

  void note_return(Pace& pace) const;
  // After any call but a failed poll.
  void note_finished(const Invocation& call);

 private:
  struct Armed {
    PlannedFault plan;
    std::uint64_t calls = 0;
    std::int64_t messages = 0;
    std::optional<Duration> began;
    bool has_struck = false;
  };

  // What the faults make of one call.
  struct Effects {
    Duration standstill{};
    Duration delay{};  // in which the process's earlier messages move on
    const PlannedFault* breaks = nullptr;
  };

  bool counts(const Armed& fault, const Invocation& call, Duration now) const;
  Effects effects_on(const Invocation& call, Pace& pace, Duration now);
  static bool add_effect(Armed& fault, const Invocation& call, Pace& pace, Duration now, Effects& effects);

  std::vector<Armed> faults_;  // guarded by the state's lock
  bool slows_ = false;
  Duration started_;
};

}  // namespace mpirewind::recorder
