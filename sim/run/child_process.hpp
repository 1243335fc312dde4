#pragma once

#include <sys/types.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace mpirewind {

// The child died, which is how SimGrid refuses many things. The message is its complaint, in one line.
class ChildDied : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A file in memory that a child writes and its parent reads afterwards, so that neither waits for the other.
class MemoryFile {
 public:
  MemoryFile();
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  int descriptor() const { return descriptor_; }
  bool post(std::string_view text) const;
  std::string collect() const;

 private:
  int descriptor_;
};

// Runs `work` in a forked copy of this process. Nothing that the child writes to standard error is shown.
class ChildProcess {
 public:
  explicit ChildProcess(const std::function<std::string()>& work);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  // Ends a child whose result nobody asked for.
  ~ChildProcess();

  // Waits for the work's result, once. An InputError or a Defect that it threw is thrown again here.
  std::string result();

 private:
  MemoryFile answer_;
  MemoryFile log_;
  pid_t child_;
};

}  // namespace mpirewind
