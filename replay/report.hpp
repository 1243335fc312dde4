// Everything that replay, check, confirm and merge have to say, as data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "replay/finding.hpp"

namespace mpirewind {

enum class Verdict : std::uint8_t { pass, fail, inconclusive };

struct TraceSummary {
  std::uint64_t processes = 0;
  std::uint64_t calls = 0;
  std::vector<std::string> unsupported;
  std::string library;      // as recorded
  bool unfinished = false;  // the recorded job hung, crashed, was ended or exited with a failure
};

// What injected faults make of the job.
enum class Course : std::uint8_t { finishes, hangs, aborts, unknown };

struct InjectedFault {
  std::string spec;
  std::optional<Duration> fired;  // when it set in; nothing if it never changed anything
};

struct ReplaySummary {
  Duration simulated{};
  std::string digest;
  std::string library;
  std::string fabric;
  std::optional<Duration> recorded;  // the real run's time from MPI_Init to MPI_Finalize, if the trace shows it
  std::vector<InjectedFault> faults;
  std::optional<Course> course;     // if there are faults
  std::optional<Duration> late_by;  // against the same run without them, if both finish
};

struct SearchSummary {
  std::uint64_t schedules = 0;
  std::uint64_t steps = 0;
  std::uint64_t leads = 0;    // branches whose continuation the trace does not hold
  std::uint64_t reruns = 0;   // of the real program
  std::uint64_t refuted = 0;  // findings that the real program refuted
  bool complete = false;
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

struct Report {
  TraceSummary trace;
  std::optional<ReplaySummary> replay;
  std::optional<SearchSummary> search;
  std::vector<Finding> findings;
  std::vector<std::string> doubts;  // why the absence of an error proves nothing; any one bars a pass
  std::vector<std::string> notes;
  std::vector<SuppressionUse> suppressions;
};

// Fail if there is an error; otherwise inconclusive if there is a doubt or a `possible` finding.
Verdict verdict_of(const Report& report);

}  // namespace mpirewind
