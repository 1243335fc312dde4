// How many reruns may be made, and for how long.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "tools/job/reruns.hpp"

namespace mpirewind {

class RerunAllowance {
 public:
  // The clock starts now. `deadline` is that of --time-limit.
  RerunAllowance(const RerunLimits& limits, std::optional<std::chrono::steady_clock::time_point> deadline);

  bool allows(bool for_leads) const { return count_ < limits_.count.value_or(default_reruns) && has_time(for_leads); }
  // It comes on top of the default number.
  bool allows_buffer_check() const { return count_ < limits_.count.value_or(UINT32_MAX) && has_time(false); }
  bool has_time(bool for_leads) const;
  // What all reruns for leads may take, if there is a bound other than --time-limit.
  std::optional<Duration> time_for_leads() const;
  // For how long a plan for leads waits for an answer.
  Duration patience() const;
  // Counts a rerun, and gives the time after which it is cut off.
  Duration begin_rerun();
  // After which no search of a rerun's trace is to go on.
  std::optional<std::chrono::steady_clock::time_point> deadline() const;

 private:
  Duration unit() const;
  Duration elapsed() const { return std::chrono::steady_clock::now() - began_; }

  RerunLimits limits_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::uint32_t count_ = 0;
};

}  // namespace mpirewind
