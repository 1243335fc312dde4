// The chain of work and calls that leads to one moment of one thread. Chains share their beginnings, and a long one is
// summed up, so memory follows the call sites and not the length of the run.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "traces/trace.hpp"

namespace mpirewind {

class CriticalPath {
 public:
  struct Part {
    std::uint32_t site = 0;  // its place in a TimeProfile
    ProcessId process = ProcessId::none;
    bool inside = false;  // the call, and not the work before it

    friend auto operator<=>(const Part&, const Part&) = default;
  };
  using Totals = std::map<Part, Duration>;

  CriticalPath() = default;
  explicit CriticalPath(Duration start) : end_(start) {}

  Duration end() const { return end_; }
  // Nothing changes unless `until` is later than the end.
  void extend(Part part, Duration until);
  Totals totals() const;

 private:
  struct Link {
    std::shared_ptr<const Link> before;
    Part part;
    Duration time{};
  };

  std::shared_ptr<const Totals> earlier_;
  std::shared_ptr<const Link> last_;
  std::uint32_t links_ = 0;
  Duration end_{};
};

}  // namespace mpirewind
