// Settles what a check foretells on the real program, and follows its leads into branches that no trace holds yet.
#pragma once

#include <cstdint>
#include <optional>

#include "replay/confirm/confirmation.hpp"
#include "replay/diagnosis/assessment.hpp"
#include "replay/tasks/request.hpp"

namespace mpirewind {

class RealProgram {
 public:
  virtual ~RealProgram() = default;
  // `suspected` is what the run is to settle, or null for a lead. Nothing if the user has asked to stop.
  virtual std::optional<ForcedRun> run(const Lead& way, const Diagnosis* suspected) = 0;
};

// Checks a first run, and runs the program again at most `reruns_max` times. Diagnoses from those runs name their
// recordings.
Assessment check_with_reruns(const Program& first, const Request& request, RealProgram& program,
                             std::uint32_t reruns_max);

}  // namespace mpirewind
