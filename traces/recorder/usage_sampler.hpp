// Notes with some calls how much memory and how many descriptors the process holds. A sample costs some twenty
// microseconds, so they come ever more rarely: by the count of a site's calls, which shows a short loop step by step,
// and by the clock, which follows a long run. A day has about 4,000 of the latter.
#pragma once

#include "traces/recorder/clock.hpp"
#include "traces/recorder/invocation.hpp"

namespace mpirewind::recorder {

class UsageSampler {
 public:
  // For a call that returned at `end`.
  void consider(Invocation& call, Ticks end, const Clock& clock) {
    if (++call.site->uses >= call.site->next_sampled_use || end >= next_time_) [[unlikely]]
      sample_if_due(call, end, clock);
  }

 private:
  void sample_if_due(Invocation& call, Ticks end, const Clock& clock);

  Ticks next_time_ = 0;
  Ticks interval_ = 0;
  Ticks spent_on_counts_ = 0;
};

}  // namespace mpirewind::recorder
