// Runs of the real program that end as soon as their live trace proves a hang, for `check --` and `confirm`.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "tools/job/job.hpp"
#include "tools/job/reruns.hpp"

namespace mpirewind {

// The folder that the user named, or else a new one in the working folder, which the job's hosts are likely to share.
// The new one is removed again unless it is kept.
class RecordingFolder {
 public:
  explicit RecordingFolder(const std::optional<std::filesystem::path>& named);
  RecordingFolder(const RecordingFolder&) = delete;
  RecordingFolder& operator=(const RecordingFolder&) = delete;
  ~RecordingFolder();

  const std::filesystem::path& path() const { return path_; }
  void keep(bool kept) { kept_ = kept; }

 private:
  std::filesystem::path path_;
  bool named_;
  bool kept_ = false;
};

// A job that only looks hung runs on, and standard error says so.
JobResult run_watched(JobOptions options);

// Nothing if the user interrupted it.
std::optional<ForcedRun> run_forced(JobOptions options, const ForcedRunPlan& plan);

// Each rerun is recorded beside the first run, with its output in a file.
class RecordedReruns : public RealProgram {
 public:
  explicit RecordedReruns(JobOptions first) : first_(std::move(first)) {}

  std::optional<ForcedRun> run(const Rerun& rerun) override;

  // Removes the reruns that the assessment does not name.
  void tidy_up(const Assessment& assessment) const;

 private:
  JobOptions first_;
  std::vector<std::filesystem::path> folders_;
};

}  // namespace mpirewind
