// Follows a job through the headers of its logs, which is cheap enough to do several times a second.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "traces/log/format.hpp"

namespace mpirewind {

class LogWatch {
 public:
  LogWatch(std::filesystem::path folder, bool notes_deaths);
  ~LogWatch();
  LogWatch(const LogWatch&) = delete;
  LogWatch& operator=(const LogWatch&) = delete;

  // Whether a process has started or finished a call since the last look. It reads no more logs than it takes to tell.
  bool sees_progress();
  bool sees_processes() const { return !logs_.empty(); }
  // Whether some thread was in a run of failed polls at the last look that saw no progress.
  bool sees_polls() const;
  // Whether some process runs unrecorded or out of our sight, so that it may well make progress unseen.
  bool blind() const { return stopped_recorder_ || unreadable_log_ || has_lost_a_log(); }
  // Whether the log of a process that was running has been moved, removed, replaced or emptied.
  bool has_lost_a_log() const { return lost_log_ || !removed_.empty(); }

  // The names of the logs that their processes on this host let go of, in that order. Call it often enough.
  const std::vector<std::string>& deaths();

  struct Living {
    std::vector<std::string> logs;
    std::set<pid_t> pids;  // of this host
  };
  Living living() const;

 private:
  struct Followed {
    Ticks progress = 0;
    ino_t file = 0;  // 0 until its header has been read
    bool closed = false;
    bool polls = false;
  };

  bool has_advanced(const std::filesystem::path& log, Followed& followed);

  std::filesystem::path folder_;
  std::map<std::filesystem::path, Followed> logs_;
  std::filesystem::path liveliest_;
  bool stopped_recorder_ = false;
  bool unreadable_log_ = false;    // at the last look: it is being begun, or the disk had no room for its header
  bool lost_log_ = false;          // at the last look
  std::set<std::string> removed_;  // before any look had seen them
  int closings_ = -1;
  std::vector<std::string> deaths_;
};

}  // namespace mpirewind
