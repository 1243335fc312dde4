#include "tools/job/log_watch.hpp"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "traces/error.hpp"
#include "traces/log/log.hpp"
#include "traces/log/notes.hpp"

namespace mpirewind {

LogWatch::LogWatch(std::filesystem::path folder, bool notes_deaths) : folder_(std::move(folder)) {
  if (!notes_deaths) return;
  closings_ = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  inotify_add_watch(closings_, folder_.c_str(), IN_CLOSE_WRITE | IN_DELETE | IN_MOVED_FROM);
}

LogWatch::~LogWatch() {
  if (closings_ >= 0) close(closings_);
}

bool LogWatch::has_advanced(const std::filesystem::path& log, Followed& followed) {
  if (followed.closed) return false;
  struct stat status {};
  // A copy that has taken the log's place stands still, however busy the process is.
  const bool is_there = stat(log.c_str(), &status) == 0 && (followed.file == 0 || followed.file == status.st_ino);
  const std::optional<LogHeader> header = is_there ? read_log_header(log) : std::nullopt;
  if (!header) {
    (followed.file == 0 ? unreadable_log_ : lost_log_) = true;
    return false;
  }
  stopped_recorder_ |= stops_the_recorder(header->loss);
  const bool polls = std::ranges::any_of(header->slots, [](const ThreadSlot& slot) { return slot.attempts > 0; });
  const Followed before = std::exchange(followed, {header->progress, status.st_ino, header->seal != 0, polls});
  return followed.closed || followed.progress != before.progress;
}

bool LogWatch::sees_progress() {
  unreadable_log_ = lost_log_ = false;
  if (!liveliest_.empty() && has_advanced(liveliest_, logs_[liveliest_])) return true;
  liveliest_.clear();
  for (const std::filesystem::path& log : list_logs(folder_)) {
    logs_.try_emplace(log);
    removed_.erase(log.filename());
  }
  for (auto& [log, followed] : logs_) {
    if (has_advanced(log, followed)) liveliest_ = log;
  }
  return !liveliest_.empty();
}

bool LogWatch::sees_polls() const {
  return std::ranges::any_of(logs_, [](const auto& log) { return log.second.polls; });
}

const std::vector<std::string>& LogWatch::deaths() {
  alignas(inotify_event) std::array<char, 16384> events{};
  for (ssize_t size = 0; closings_ >= 0 && (size = read(closings_, events.data(), events.size())) > 0;) {
    for (std::size_t at = 0; at < static_cast<std::size_t>(size);) {
      const auto* event = reinterpret_cast<const inotify_event*>(&events[at]);
      const std::string name = event->len > 0 ? event->name : "";
      at += sizeof *event + event->len;
      if (!name.ends_with(log_extension)) continue;
      if ((event->mask & IN_CLOSE_WRITE) != 0) {
        deaths_.push_back(name);
      } else if (!logs_.contains(folder_ / name)) {
        removed_.insert(name);
      }
    }
  }
  return deaths_;
}

LogWatch::Living LogWatch::living() const {
  Living found;
  for (const std::filesystem::path& log : list_logs(folder_)) {
    if (!is_being_written(log)) continue;
    found.logs.push_back(log.filename());
    try {
      const LogIdentity identity = read_log_head(log).identity;
      if (identity.host == host_name()) found.pids.insert(static_cast<pid_t>(identity.pid));
    } catch (const InputError&) {
      continue;  // it is only being created
    }
  }
  return found;
}

}  // namespace mpirewind
