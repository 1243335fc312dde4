// Watches one run that differs from the recording, for the ceilings and the known defects that it meets.
#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "models/setup.hpp"
#include "replay/analysis/resources/attached_buffer.hpp"
#include "replay/analysis/resources/defect_watch.hpp"
#include "replay/analysis/resources/holdings_watch.hpp"
#include "replay/diagnosis/assessment.hpp"

namespace mpirewind {

class ResourceWatch {
 public:
  // Both must outlive it.
  ResourceWatch(const Program& program, const Setup& setup);
  ResourceWatch(const ResourceWatch&) = delete;
  ResourceWatch& operator=(const ResourceWatch&) = delete;
  ~ResourceWatch() = default;

  // For a run in which time decides.
  std::vector<Observer*> observers();
  // A fault sets this ceiling, given as NAME=N, from now on.
  void lower_ceiling(const std::string& limit);
  // In place of observers(): makes the untimed runs that could meet anything, which for most traces are none.
  void run_at_extreme_paces();

  // A known defect may strike only after so many calls.
  std::uint64_t calls_before_last_defect() const;
  std::vector<Diagnosis> diagnoses() const;

 private:
  bool applies(const Shortage& shortage) const;
  std::optional<Diagnosis> exhaustion() const;
  std::optional<Diagnosis> overflow() const;
  std::optional<Diagnosis> defect(const std::vector<Encounter>& met) const;
  std::optional<Diagnosis> high_tag() const;

  const Program* program_;
  const Setup* setup_;
  std::array<Library, 1> library_;
  HoldingsWatch holdings_;
  AttachedBuffers buffers_;
  bool overflows_only_if_late_ = false;
  DefectWatch defects_;
  std::bitset<resource_count> lowered_;
};

}  // namespace mpirewind
