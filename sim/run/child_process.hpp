#pragma once

#include <sys/types.h>

#include <atomic>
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

// How far a child has come, and whether its parent still wants it to go on.
class SharedProgress {
 public:
  SharedProgress();
  SharedProgress(const SharedProgress&) = delete;
  SharedProgress& operator=(const SharedProgress&) = delete;
  ~SharedProgress();

  // For the child.
  bool report(double share) const {
    page_->share = share;
    return !page_->stopped;
  }
  // For the parent.
  void pass_to(const std::function<bool(double)>& progress) const { page_->stopped = !progress(page_->share); }

 private:
  struct Page {
    std::atomic<double> share = 0;
    std::atomic<bool> stopped = false;
  };

  Page* page_;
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
  // `meanwhile` is called ten times a second.
  std::string result(const std::function<void()>& meanwhile = {});

 private:
  MemoryFile answer_;
  MemoryFile log_;
  int alive_ = -1;  // a pipe whose other end the child holds
  pid_t child_ = 0;
};

}  // namespace mpirewind
