// Settles what a check foretells on the real program, and follows its leads into branches that no trace holds yet.
#pragma once

#include <cstdint>
#include <optional>

#include "replay/confirm/confirmation.hpp"
#include "replay/diagnosis/assessment.hpp"
#include "replay/tasks/request.hpp"

namespace mpirewind {

struct Rerun {
  const ForcedRunPlan& plan;
  const Story& story;
  const Diagnosis* suspected = nullptr;  // what it is to settle; null for leads
  Duration time_limit{};
  bool checks_buffers = false;  // and forces nothing
};

class RealProgram {
 public:
  virtual ~RealProgram() = default;
  // Nothing if the user has asked to stop.
  virtual std::optional<ForcedRun> run(const Rerun& rerun) = 0;
};

inline constexpr std::uint32_t default_reruns = 8;
// The trace of a rerun is mostly the first one again.
inline constexpr std::uint64_t rerun_budget = 5'000'000;

struct RerunLimits {
  std::optional<std::uint32_t> count;  // without one, the time that they take is bounded too
  Duration first_took{};
  Duration hang_timeout{};  // which the user is ready to wait in each
  bool follows_leads = true;
  bool checks_buffers = false;
};

// Checks a first run, and runs the program again. Diagnoses from those runs name their recordings.
Assessment check_with_reruns(const Program& first, const Request& request, RealProgram& program,
                             const RerunLimits& limits);

}  // namespace mpirewind
