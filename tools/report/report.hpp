// An Assessment in words: everything that replay, check, confirm and merge have to say.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/report/finding.hpp"
#include "tools/report/time_table.hpp"

namespace mpirewind {

struct TraceSummary {
  std::uint64_t processes = 0;
  std::uint64_t calls = 0;
  std::vector<std::string> unsupported;
  std::string library;      // as recorded
  bool unfinished = false;  // the recorded job hung, crashed, was ended or exited with a failure
};

// How the runs with faults went.
struct FaultRuns {
  struct Count {
    Course course = Course::finishes;
    std::uint64_t runs = 0;
  };

  std::string library;
  std::vector<Count> courses;
  std::optional<Duration> late_by;  // at most, where the job finishes
  Duration without_faults{};
  std::vector<std::string> never_fired;
};

struct SearchSummary {
  std::uint64_t schedules = 0;
  std::uint64_t steps = 0;
  std::uint64_t leads = 0;    // branches whose continuation the trace does not hold
  std::uint64_t reruns = 0;   // of the real program
  std::uint64_t refuted = 0;  // findings that the real program refuted
  bool complete = false;
  std::uint64_t sites = 0;           // with a freedom
  std::vector<std::string> untried;  // those of them where some answer was not tried
  std::optional<FaultRuns> fault_runs;
  std::string coverage;  // what was and was not searched, in a line
  std::uint32_t shard = 0;
  std::uint32_t shards = 1;
  std::string task;  // the same in all shards of one search, and in no others; empty if there is one shard
};

// One entry of a suppression file, and how many findings it took out of the report.
struct SuppressionUse {
  std::string place;  // "FILE:LINE"
  std::string entry;
  std::uint64_t hits = 0;
};

// How a replay's time differs from that of an earlier one.
struct TimeComparison {
  std::string file;  // of its report
  std::vector<TimeChange> changes;
};

struct Report {
  TraceSummary trace;
  std::optional<ReplaySummary> replay;
  std::optional<SearchSummary> search;
  std::vector<Finding> findings;
  std::vector<std::string> doubts;  // why the absence of an error proves nothing; any one bars a pass
  std::vector<std::string> notes;
  std::vector<SuppressionUse> suppressions;
  TimeTable simulated_time;
  TimeTable recorded_time;
  std::optional<TimeComparison> baseline;
};

inline Verdict verdict_of(const Report& report) { return verdict_of(report.findings, !report.doubts.empty()); }

}  // namespace mpirewind
