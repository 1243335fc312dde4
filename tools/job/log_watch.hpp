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
  bool sees_processes() const { return !progress_.empty(); }
  // Whether some process runs unrecorded, so that it may well make progress unseen.
  bool blind() const { return blind_ || empty_log_; }

  // The names of the logs that their processes on this host let go of, in that order. Call it often enough.
  const std::vector<std::string>& deaths();

  struct Living {
    std::vector<std::string> logs;
    std::set<pid_t> pids;  // of this host
  };
  Living living() const;

 private:
  bool has_moved(const std::filesystem::path& log, Ticks& last);

  std::filesystem::path folder_;
  std::map<std::filesystem::path, Ticks> progress_;
  std::filesystem::path liveliest_;
  bool blind_ = false;
  bool empty_log_ = false;  // at the last look: it is being begun, or the disk had no room for its header
  int closings_ = -1;
  std::vector<std::string> deaths_;
};

}  // namespace mpirewind
