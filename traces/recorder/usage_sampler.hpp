// Notes with some calls how much memory and how many descriptors the process holds. A sample costs some ten
// microseconds, so they come ever more rarely: by the count of each site's calls, which at first shows a loop call by
// call; by the count of all calls, which covers a quick run; and by the clock, some 3,000 times in a day.
#pragma once

#include "traces/recorder/invocation.hpp"

namespace mpirewind::recorder {

class UsageSampler {
 public:
  // For a call that returned at `end`.
  void consider(Invocation& call, Ticks end) {
    ++calls_;
    if (++call.site->uses >= call.site->next_sampled_use || calls_ >= next_call_ || end >= next_time_) [[unlikely]]
      sample_if_due(call, end);
  }

 private:
  void sample_if_due(Invocation& call, Ticks end);

  std::uint64_t calls_ = 0;
  std::uint64_t next_call_ = 0;
  Ticks next_time_ = 0;
  Ticks interval_ = 0;
  Ticks spent_on_sites_ = 0;
};

}  // namespace mpirewind::recorder
