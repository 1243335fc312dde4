// Watches one run that differs from the recording, for the ceilings and the known defects that it meets.
#pragma once

#include <bitset>

#include "replay/analysis/resources/attached_buffer.hpp"
#include "replay/analysis/resources/defect_watch.hpp"
#include "replay/analysis/resources/ledger.hpp"
#include "replay/options/setup.hpp"
#include "replay/report.hpp"
#include "sim/program/cycles/extend.hpp"

namespace mpirewind {

class RunAudit {
 public:
  // If the program is that of an extended trace, `extended` is that trace. All three must outlive the audit.
  RunAudit(const Program& program, const Setup& setup, const ExtendedTrace* extended = nullptr);
  RunAudit(const RunAudit&) = delete;
  RunAudit& operator=(const RunAudit&) = delete;

  // For a run in which time decides.
  std::vector<Observer*> observers();
  // A fault sets this ceiling, given as NAME=N, from now on.
  void lower_ceiling(const std::string& limit);

  // In place of watch(): makes the untimed runs that could meet anything, which for most traces are none.
  void rehearse();

  void add_findings(Report& report) const;

 private:
  bool applies(const Breach& breach) const;
  std::optional<std::uint64_t> cycle_of(EventRef event) const;
  bool was_recorded(EventRef event) const;
  void add_exhaustion(Report& report) const;
  void add_overflow(Report& report) const;
  void add_defect(const KnownDefect& defect, Report& report) const;

  const Program* program_;
  const Setup* setup_;
  const ExtendedTrace* extended_;
  std::array<Library, 1> library_;
  Ledger ledger_;
  AttachedBuffers buffers_;
  AttachedBuffers buffers_if_late_;
  DefectWatch defects_;
  std::bitset<resource_count> lowered_;
  mutable std::optional<std::vector<Cycles>> readings_;
};

}  // namespace mpirewind
