// Settles what a check foretells on the real program, and follows its leads into branches that no trace holds yet.
#pragma once

#include <optional>
#include <vector>

#include "replay/confirm/confirmation.hpp"
#include "replay/options/request.hpp"

namespace mpirewind {

class RealProgram {
 public:
  virtual ~RealProgram() = default;

  // Nothing if the user has asked to stop.
  virtual std::optional<ForcedRun> run(const ForcedRunPlan& forecast) = 0;
};

// Checks the trace of a first run, and runs the program again at most `reruns_max` times. Findings from those runs name
// their recordings.
Report check_with_reruns(const Trace& first, const Request& request, RealProgram& program, std::uint32_t reruns_max);

}  // namespace mpirewind
