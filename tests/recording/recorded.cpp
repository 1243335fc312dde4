#include "tests/recording/recorded.hpp"

#include <unistd.h>

#include <csignal>
#include <fstream>

#include "tests/support/reports.hpp"
#include "tools/job/log_watch.hpp"
#include "traces/load.hpp"
#include "traces/log/log.hpp"

namespace mpirewind {

std::filesystem::path scratch_path() {
  static struct Scratch {
    std::filesystem::path root =
        std::filesystem::temp_directory_path() / ("mpirewind-recording-" + std::to_string(getpid()));
    int used = 0;
    ~Scratch() { std::filesystem::remove_all(root); }
  } scratch;
  std::filesystem::create_directories(scratch.root);
  return scratch.root / std::to_string(++scratch.used);
}

JobOptions job_of(const std::string& mpi, int ranks, std::vector<std::string> words) {
  if (!words[0].starts_with('/')) words[0] = PROGRAMS "/" + words[0] + "." + mpi;
  words.insert(words.begin(), {TESTS "/end_to_end/bin/mpirun" + std::string(mpi == "mpich" ? ".mpich" : ""), "-n",
                               std::to_string(ranks)});
  return {.command = words, .folder = scratch_path(), .hang_timeout = std::chrono::seconds(60), .silent = true};
}

JobOptions ended_when_quiet(JobOptions job, int ranks, Duration quiet) {
  job.inspect = [=, folder = job.folder](Duration so_far) {
    if (so_far < quiet) return false;
    const auto is_under_way = [](const std::filesystem::path& log) {
      return read_log_head(log).pulse.initialised != 0;
    };
    return std::ranges::count_if(list_logs(folder), is_under_way) == ranks;
  };
  return job;
}

// The launcher of MPICH 4.2 leaves the other ranks spinning after an abort.
Recorded::Recorded(const JobOptions& job) : folder(job.folder), result(run_recorded(job)), trace(load_trace(folder)) {
  for (const pid_t left : LogWatch(folder, false).living().pids) kill(left, SIGKILL);
}

std::vector<Event> Recorded::events(int process, std::size_t thread) const {
  const Sequence& sequence = trace[trace.processes.at(process).threads.at(thread)].events;
  std::vector<Event> all;
  for (Position position = 0; position < sequence.size(); ++position) all.push_back(sequence.at(position));
  return all;
}

std::vector<Function> Recorded::functions(int process, std::size_t thread) const {
  std::vector<Function> all;
  for (const Event& event : events(process, thread)) all.push_back(event.call.function);
  return all;
}

Call Recorded::call(int process, Function function, std::size_t nth) const {
  for (const Event& event : events(process)) {
    if (event.call.function == function && nth-- == 0) return event.call;
  }
  throw std::out_of_range(std::string(name_of(function)) + " is not in the trace");
}

Report Recorded::report() const { return recorded_run_report(trace); }

std::string source_line_of(const Frame& frame) {
  std::ifstream file(frame.file);
  std::string line;
  for (std::uint32_t number = 0; number < frame.line; ++number) std::getline(file, line);
  return line;
}

std::string gaps_of(const Trace& trace) {
  std::string text;
  for (const Gap& gap : trace.gaps) text += gap.cause + "\n";
  return text;
}

std::string complaints_of(const Report& report) {
  std::string text;
  for (const Finding& finding : report.findings) text += finding.summary + "\n";
  for (const std::string& doubt : report.doubts) text += doubt + "\n";
  return text;
}

}  // namespace mpirewind
