#include "traces/recorder/log_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>

#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

// A window is an eighth of the log so far, so that little is reserved in vain and the file seldom grows.
constexpr std::uint64_t window_size_min = 8 << 10;
constexpr std::uint64_t window_size_max = 2 << 20;

bool write_at(int file, std::string_view bytes, std::uint64_t offset) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(file, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    bytes.remove_prefix(written);
    offset += written;
  }
  return true;
}

char* map_shared(int file, std::uint64_t offset, std::size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, static_cast<off_t>(offset));
  if (start == MAP_FAILED) return nullptr;
  madvise(start, size, MADV_DONTFORK);
  return static_cast<char*>(start);
}

// Not 0, 1 or 2 even if one is closed, or the program would print into the log. Above the launcher's socket too: Linux
// closes a killed process's files from the highest down, so this log is closed before the launcher kills any other.
int create_new_file(const std::string& stem, std::string& path) {
  int file = -1;
  for (int attempt = 0; file < 0 && (attempt == 0 || errno == EEXIST); ++attempt) {
    path = stem + (attempt == 0 ? "" : "." + std::to_string(attempt)) + std::string(log_extension);
    file = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
  const auto launchers = static_cast<int>(std::strtol(environment("PMI_FD").c_str(), nullptr, 10));
  if (file < 0 || file > std::max(launchers, STDERR_FILENO)) return file;
  const int moved = fcntl(file, F_DUPFD_CLOEXEC, std::max(launchers, STDERR_FILENO) + 1);
  if (moved < 0 && file > STDERR_FILENO) return file;
  close(file);
  return moved;
}

}  // namespace

std::unique_ptr<LogFile> LogFile::create(const std::string& stem, const std::string& identity, const Pulse& pulse,
                                         Bytes size_max) {
  auto log = std::make_unique<LogFile>();
  LogHeader& first = log->header();
  first.identity_size = identity.size();
  first.identity_sum = log_checksum(identity);
  first.part_capacity = (size_max.count - first.offset_of(0)) / 2;
  first.pulses[0] = pulse;
  first.progress = pulse.ticks;

  std::string path;
  log->descriptor_ = create_new_file(stem, path);
  if (log->descriptor_ < 0) return nullptr;
  flock(log->descriptor_, LOCK_EX);  // tells readers that the process lives
  struct stat facts {};
  fstat(log->descriptor_, &facts);
  log->device_ = facts.st_dev;
  log->inode_ = facts.st_ino;
  struct statfs volume {};
  log->on_nfs_ = fstatfs(log->descriptor_, &volume) == 0 && volume.f_type == NFS_SUPER_MAGIC;

  errno = EFBIG;
  log->file_size_ = first.offset_of(0);
  if (log->file_size_ > file_size_limit() || !write_at(log->descriptor_, std::string(bytes_of(first)) + identity, 0)) {
    const int cause = errno;
    [[maybe_unused]] const int failed =
        ftruncate(log->descriptor_, 0);  // an empty log tells that a process went unrecorded
    log->abandon();
    errno = cause;
    return nullptr;
  }
  log->mapped_ = log->map_header();
  if (!log->mapped_) first.marks |= log_mark::unmapped;
  log->part_ = log->header_->parts.data();
  log->part_offset_ = first.offset_of(0);
  log->open_era();
  return log;
}

bool LogFile::map_header() {
  char* start = environment("MPIREWIND_NO_MMAP").empty() ? map_shared(descriptor_, 0, sizeof(LogHeader)) : nullptr;
  if (start != nullptr) header_ = reinterpret_cast<LogHeader*>(start);
  return start != nullptr;
}

// The program may have closed our descriptor, and have a file of its own under that number.
bool LogFile::still_ours() const {
  struct stat facts {};
  return fstat(descriptor_, &facts) == 0 && facts.st_dev == device_ && facts.st_ino == inode_;
}

bool LogFile::was_cut() const {
  struct stat facts {};
  return detached_ || (still_ours() && fstat(descriptor_, &facts) == 0 && std::cmp_less(facts.st_size, file_size_));
}

bool LogFile::detach(const void* address) {
  if (!mapped_) return false;
  for (const std::span<char> mapping : {std::span(reinterpret_cast<char*>(header_), sizeof *header_), mapping_}) {
    if (reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(mapping.data()) >= mapping.size())
      continue;
    detached_ = true;
    return mmap(mapping.data(), mapping.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                0) != MAP_FAILED;
  }
  return false;
}

int LogFile::extend(std::uint64_t size) {
  if (!still_ours()) return EBADF;
  if (size <= file_size_) return 0;
  if (size > file_size_limit()) return EFBIG;
  int error = EINTR;
  while (error == EINTR) {
    error = posix_fallocate(descriptor_, static_cast<off_t>(file_size_), static_cast<off_t>(size - file_size_));
  }
  if (error == EINVAL || error == EOPNOTSUPP) {
    error = write_at(descriptor_, std::string(size - file_size_, '\0'), file_size_) ? 0 : errno;
  }
  if (error == 0) file_size_ = size;
  return error;
}

int LogFile::place_window(std::uint64_t position, std::uint64_t end) {
  if (const int error = extend(end)) return error;
  if (!mapped_) {
    flush();
    buffer_.resize(end - position);
    unwritten_ = cursor_ = buffer_.data();
    limit_ = cursor_ + buffer_.size();
    return 0;
  }
  const std::uint64_t start = position - position % static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  char* window = map_shared(descriptor_, start, end - start);
  if (window == nullptr) return errno;
  constexpr int populate_for_writing = 23;  // since Linux 5.14; one call costs less than a fault for each page
  madvise(window, end - start, populate_for_writing);
  const std::span<char> earlier = std::exchange(mapping_, {window, end - start});
  if (!earlier.empty()) munmap(earlier.data(), earlier.size());
  cursor_ = window + (position - start);
  limit_ = window + (end - start);
  return 0;
}

void LogFile::move_window(std::size_t size) {
  if (part_ != &nowhere_ && was_cut()) lose(Loss::cut);
  if (part_ != &nowhere_ && used_ + size > own_header_->part_capacity) lose(Loss::oversized);
  if (part_ != &nowhere_) {
    const std::uint64_t position = part_offset_ + used_;
    const std::uint64_t ample = std::clamp(position / 8, window_size_min, window_size_max);
    const std::uint64_t wanted = std::min(position + ample, part_offset_ + own_header_->part_capacity);
    const int error = place_window(position, std::max(position + size, std::min(wanted, file_size_limit())));
    if (error == 0) return;
    lose(Loss::cannot_write, error);
  }
  buffer_.resize(std::max(size, window_size_min));
  cursor_ = buffer_.data();
  limit_ = cursor_ + buffer_.size();
}

void LogFile::turn_part() {
  flush();
  used_ = 0;
  sum_ = log_checksum({});
  if (part_ == &nowhere_) return;
  const std::size_t next = era_ % 2;
  part_ = &header_->parts[next];
  publish(part_->era, std::uint64_t{0});
  *part_ = {};
  publish_restart({});
  part_offset_ = own_header_->offset_of(next);
  flush();
  move_window(1);
}

void LogFile::lose(Loss loss, int error_number) {
  if (part_ == &nowhere_) return;
  header_->loss_errno = error_number;
  header_->loss = loss;
  flush();
  part_ = &nowhere_;
  // `record` says it once for the whole job.
  if ((loss == Loss::cannot_write || loss == Loss::cut) && environment("MPIREWIND_RUN").empty()) {
    say("process " + std::to_string(getpid()) + " runs on, but its later calls are not recorded: " +
        (error_number != 0 ? std::strerror(error_number) : std::string(describe(loss))));
  }
}

void LogFile::flush() {
  if (mapped_ || !still_ours()) return;
  if (part_ != &nowhere_) {
    const std::string_view fresh(unwritten_, cursor_);
    write_at(descriptor_, fresh, part_offset_ + used_ - fresh.size());
    unwritten_ = cursor_;
  }
  write_at(descriptor_, bytes_of(*header_), 0);
}

// An NFS client keeps changes to itself for half a minute, and the job would look hung from another host.
void LogFile::share() const {
  if (on_nfs_ && still_ours()) fdatasync(descriptor_);
}

void LogFile::close() {
  if (was_cut()) return lose(Loss::cut);
  const std::uint64_t size = header_->size_in_use();
  if (size <= file_size_ && still_ours() && ftruncate(descriptor_, static_cast<off_t>(size)) == 0) {
    file_size_ = size;
    header_->close();
  }
  flush();
}

void LogFile::abandon() const {
  if (still_ours()) ::close(descriptor_);
}

}  // namespace mpirewind::recorder
