#include "traces/recorder/system.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "traces/recorder/clock.hpp"

namespace mpirewind::recorder {
namespace {

constexpr std::uintptr_t smallest_page = 4096;

// The kernel reads the signal set before it looks at the invalid request, and says which of the two was wrong.
bool page_is_readable(std::uintptr_t page) {
  constexpr std::size_t kernel_sigset_size = 8;
  return page != 0 && (syscall(SYS_rt_sigprocmask, -1, page, nullptr, kernel_sigset_size) == 0 || errno != EFAULT);
}

// Counted from 1, as in proc(5).
std::uint64_t process_statistic(int field) {
  const std::string line = read_small_file("/proc/self/stat");
  std::size_t at = line.rfind(')');
  for (int passed = 2; passed < field && at != std::string::npos; ++passed) at = line.find(' ', at + 1);
  return at == std::string::npos ? 0 : std::strtoull(line.c_str() + at, nullptr, 10);
}

}  // namespace

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string read_small_file(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  std::string bytes;
  std::array<char, 1024> block{};
  for (ssize_t got = 0; (got = read(file, block.data(), block.size())) > 0;) bytes.append(block.data(), got);
  close(file);
  return bytes;
}

std::string in_lower_case(std::string text) {
  for (char& letter : text) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return text;
}

bool names_program(const std::string& command) {
  const auto is_program = [](const std::string& path) {
    struct stat facts {};
    return stat(path.c_str(), &facts) == 0 && S_ISREG(facts.st_mode) && (facts.st_mode & S_IXUSR) != 0;
  };
  const std::string folders = environment("PATH") + ":";
  for (std::size_t start = 0, end = 0; (end = folders.find(':', start)) != std::string::npos; start = end + 1) {
    if (is_program(folders.substr(start, end - start) + "/" + command)) return true;
  }
  return is_program(command);
}

std::uint64_t file_size_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

void say(const std::string& message) {
  const std::string line = "mpirewind: " + message + "\n";
  struct stat stream {};
  if (fstat(STDERR_FILENO, &stream) != 0 ||
      (S_ISREG(stream.st_mode) && stream.st_size + line.size() > file_size_limit()))
    return;
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

std::size_t readable_bytes(const void* start, std::size_t size) {
  const auto first = reinterpret_cast<std::uintptr_t>(start);
  std::uintptr_t page = first / smallest_page * smallest_page;
  while (page < first + size && page_is_readable(page)) page += smallest_page;
  return page <= first ? 0 : std::min(size, page - first);
}

std::string read_string_safely(const char* text) {
  const std::size_t readable = readable_bytes(text, smallest_page);
  return readable == 0 ? "" : std::string(text, strnlen(text, readable));
}

// Walks the blocks from the heap's start, by the size in front of each. Only a walk that ends exactly at the heap's end
// is believed, which rules out other allocators, other users of sbrk(), and a heap that changed meanwhile.
std::optional<Bytes> room_in_heap_block(const void* pointer) {
  constexpr int heap_start_field = 47;
  constexpr std::uintptr_t alignment = 16;
  constexpr std::uintptr_t size_field = sizeof(std::size_t);
  const auto target = reinterpret_cast<std::uintptr_t>(pointer);
  const auto end = reinterpret_cast<std::uintptr_t>(sbrk(0));
  std::uintptr_t block = (process_statistic(heap_start_field) + alignment - 1) / alignment * alignment;
  if (block == 0 || target < block || target >= end) return std::nullopt;
  std::optional<Bytes> room;
  while (block + alignment <= end) {
    const std::size_t size = *reinterpret_cast<const std::size_t*>(block + size_field) / alignment * alignment;
    if (size == 0 || size > end - block) return std::nullopt;
    // A block's user may also fill the first field of the next block.
    const std::uintptr_t usable_end = block + size + size_field;
    if (target >= block + alignment && target < usable_end) room = Bytes{usable_end - target};
    block += size;
  }
  return block == end ? room : std::nullopt;
}

// Most answers come within microseconds, which a sleep would make a hundred.
void pause_briefly(Duration waited) {
  constexpr Duration spin_time = std::chrono::microseconds(10);
  constexpr Duration yield_time = std::chrono::milliseconds(10);
  constexpr useconds_t pause_us = 100;
  if (waited >= spin_time) waited < yield_time ? sched_yield() : usleep(pause_us);
}

pid_t this_thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

// The clock is what pthread_getcpuclockid() gives, for a thread of which we know only the id.
Duration processor_time_of(pid_t thread) {
  return read_clock(static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3U | 6U));
}

std::map<pid_t, Duration> list_threads() {
  std::map<pid_t, Duration> threads;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc/self/task"), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    if (const pid_t thread = std::atoi(entry->d_name)) threads[thread] = processor_time_of(thread);
  }
  if (!threads.contains(this_thread_id())) threads.clear();
  return threads;
}

std::string name_of_thread(pid_t thread) {
  return read_small_file("/proc/self/task/" + std::to_string(thread) + "/comm");
}

std::string system_call_of(pid_t thread) {
  return read_small_file("/proc/self/task/" + std::to_string(thread) + "/syscall");
}

std::int64_t open_descriptors() {
  // From Linux 6.2 on, the folder's size is their number. The log is not the program's.
  if (struct stat facts{}; stat("/proc/self/fd", &facts) == 0 && facts.st_size > 0) return facts.st_size - 1;
  DIR* folder = opendir("/proc/self/fd");
  if (folder == nullptr) return -1;
  std::int64_t entries = 0;
  while (readdir(folder) != nullptr) ++entries;
  closedir(folder);
  return entries - 4;  // ".", "..", this listing and the log
}

MemoryUse memory_use() {
  const std::string line = read_small_file("/proc/self/statm");
  if (line.empty()) return {};
  std::array<std::int64_t, 6> bytes{};  // size, resident, shared, text, libraries, data
  const char* rest = line.c_str();
  for (std::int64_t& field : bytes) {
    char* end = nullptr;
    field = std::strtoll(rest, &end, 10) * sysconf(_SC_PAGESIZE);
    rest = end;
  }
  return {bytes[1], bytes[2], bytes[5]};
}

Bytes physical_memory() {
  return {static_cast<std::uint64_t>(std::max(sysconf(_SC_PHYS_PAGES), 0L) * sysconf(_SC_PAGESIZE))};
}

}  // namespace mpirewind::recorder
