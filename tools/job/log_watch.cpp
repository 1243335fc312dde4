#include "tools/job/log_watch.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include "traces/error.hpp"
#include "traces/log/log.hpp"
#include "traces/log/notes.hpp"

namespace mpirewind {

LogWatch::LogWatch(std::filesystem::path folder, bool notes_deaths) : folder_(std::move(folder)) {
  if (!notes_deaths) return;
  closings_ = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  inotify_add_watch(closings_, folder_.c_str(), IN_CLOSE_WRITE);
}

LogWatch::~LogWatch() {
  if (closings_ >= 0) close(closings_);
}

bool LogWatch::has_moved(const std::filesystem::path& log, Ticks& last) {
  constexpr Ticks closed = UINT64_MAX;
  const std::optional<LogHeader> header = last == closed ? std::nullopt : read_log_header(log);
  if (!header) {
    if (last != closed) empty_log_ = true;
    return false;
  }
  blind_ |= stops_the_recorder(header->loss);
  const Ticks now = header->seal != 0 ? closed : header->progress;
  return std::exchange(last, now) != now;
}

bool LogWatch::sees_progress() {
  if (!liveliest_.empty() && has_moved(liveliest_, progress_[liveliest_])) return true;
  liveliest_.clear();
  empty_log_ = false;
  for (const std::filesystem::path& log : list_logs(folder_)) {
    if (has_moved(log, progress_[log])) liveliest_ = log;
  }
  return !liveliest_.empty();
}

const std::vector<std::string>& LogWatch::deaths() {
  alignas(inotify_event) std::array<char, 16384> events{};
  for (ssize_t size = 0; closings_ >= 0 && (size = read(closings_, events.data(), events.size())) > 0;) {
    for (std::size_t at = 0; at < static_cast<std::size_t>(size);) {
      const auto* event = reinterpret_cast<const inotify_event*>(&events[at]);
      const std::string name = event->len > 0 ? event->name : "";
      if (name.ends_with(log_extension)) deaths_.push_back(name);
      at += sizeof *event + event->len;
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
