#include "sim/run/child_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <new>
#include <system_error>
#include <utility>

#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// The exit statuses by which the child says what its answer is.
enum class Answer : std::uint8_t { result = 70, input_error, defect, no_memory };

void flush_output() {
  std::cout.flush();
  static_cast<void>(std::fflush(nullptr));
}

// Skips destructors and exit handlers, which are the parent's to run.
[[noreturn]] void answer_with(Answer answer, std::string_view text, const MemoryFile& box) {
  flush_output();
  _exit(box.post(text) ? raw(answer) : raw(Answer::no_memory));
}

// SimGrid aborts when an allocation fails, or goes on with the null pointer.
void die_telling_why(int signal) {
  if (errno == ENOMEM) _exit(raw(Answer::no_memory));
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

[[noreturn]] void be_the_child(const std::function<std::string()>& work, const MemoryFile& box, const MemoryFile& log) {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(log.descriptor(), STDERR_FILENO);
  // An exception does not get out of one of SimGrid's actors.
  std::set_new_handler([] { _exit(raw(Answer::no_memory)); });
  errno = 0;
  for (const int signal : {SIGABRT, SIGSEGV}) std::signal(signal, die_telling_why);
  try {
    answer_with(Answer::result, work(), box);
  } catch (const InputError& error) {
    answer_with(Answer::input_error, error.what(), box);
  } catch (const std::bad_alloc&) {
    answer_with(Answer::no_memory, "", box);
  } catch (const std::exception& error) {
    answer_with(Answer::defect, error.what(), box);
  } catch (...) {
    answer_with(Answer::defect, "an unknown exception ended the replay", box);
  }
}

std::string complaint_in(const std::string& log, int status) {
  for (const std::string_view line : split(log, '\n')) {
    if (!line.empty()) return printable(line);
  }
  return WIFSIGNALED(status) ? fmt::format("ended by signal {}", WTERMSIG(status))
                             : fmt::format("ended with status {}", WEXITSTATUS(status));
}

pid_t start_child(const std::function<std::string()>& work, const MemoryFile& box, const MemoryFile& log) {
  flush_output();
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) be_the_child(work, box, log);
  return child;
}

}  // namespace

MemoryFile::MemoryFile() : descriptor_(memfd_create("mpirewind", MFD_CLOEXEC)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "memfd_create");
}

MemoryFile::~MemoryFile() { close(descriptor_); }

bool MemoryFile::post(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t written = write(descriptor_, text.data(), text.size());
    if (written <= 0) return false;
    text.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

std::string MemoryFile::collect() const {
  return read_file(fmt::format("/proc/self/fd/{}", descriptor_), Bytes::unlimited());
}

SharedProgress::SharedProgress() {
  void* memory = mmap(nullptr, sizeof(Page), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  page_ = new (memory) Page;
}

SharedProgress::~SharedProgress() { munmap(page_, sizeof(Page)); }

ChildProcess::ChildProcess(const std::function<std::string()>& work) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  alive_ = ends[0];
  child_ = start_child(work, answer_, log_);
  close(ends[1]);
}

ChildProcess::~ChildProcess() {
  close(alive_);
  if (child_ > 0 && kill(child_, SIGKILL) == 0) waitpid(child_, nullptr, 0);
}

std::string ChildProcess::result(const std::function<void()>& meanwhile) {
  ensure(child_ > 0, "a child's result is taken once");
  for (pollfd end{alive_}; meanwhile && poll(&end, 1, 100) <= 0;) meanwhile();
  const pid_t child = std::exchange(child_, 0);
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "waitpid");
  }
  const int answer = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  if (answer == raw(Answer::result)) return answer_.collect();
  if (answer == raw(Answer::input_error)) throw InputError(answer_.collect());
  if (answer == raw(Answer::defect)) throw Defect(answer_.collect());
  if (answer == raw(Answer::no_memory)) throw std::bad_alloc();
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
    throw InputError("a process that did part of the work was killed, as happens when the system is out of memory");
  const std::string log = log_.collect();
  // SimGrid takes an actor's stack from posix_memalign(), which need not set errno.
  if (log.find("Failed to allocate stack") != std::string::npos) throw std::bad_alloc();
  throw ChildDied(complaint_in(log, status));
}

}  // namespace mpirewind
