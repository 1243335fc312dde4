// Runs the programs of this folder under the recorder, and looks into their traces.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "tools/job/job.hpp"
#include "tools/report/report.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// Its parameter is "openmpi" or "mpich".
using OnBothMpis = ::testing::TestWithParam<std::string>;
#define MPIREWIND_ON_BOTH_MPIS(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values("openmpi", "mpich"), [](const auto& test) { return test.param; })

// A path that does not exist yet, and is removed when the tests end.
std::filesystem::path scratch_path();

// `words` are a program of this folder and its arguments.
JobOptions job_of(const std::string& mpi, int ranks, std::vector<std::string> words);

// Has the job ended once `ranks` processes are past MPI_Init and no call has finished for this long.
JobOptions ended_when_quiet(JobOptions job, int ranks, Duration quiet);

struct Recorded {
  explicit Recorded(const JobOptions& job);

  std::vector<Event> events(int process, std::size_t thread = 0) const;
  std::vector<Function> functions(int process, std::size_t thread = 0) const;
  // The nth such call of the process's first thread. Throws if there is none.
  Call call(int process, Function function, std::size_t nth = 0) const;
  Call last_call(int process) const { return events(process).back().call; }
  const Ending& ending(int process) const { return trace.processes.at(process).ending; }
  const List& list(ListId id) const { return trace.lists[id]; }
  // What `check` says of the run as it was.
  Report report() const;

  std::filesystem::path folder;
  JobResult result;
  Trace trace;
};

std::string source_line_of(const Frame& frame);
std::string gaps_of(const Trace& trace);
// Its findings and doubts, a line each.
std::string complaints_of(const Report& report);

}  // namespace mpirewind
