#pragma once

#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>

#include "traces/trace.hpp"

namespace mpirewind {

// While it lives, a line on standard error says what is going on. Only on a terminal, and only after a second.
class Progress {
 public:
  // Activities are string literals, such as "reading the trace".
  explicit Progress(const char* activity);

  // Any thread may call this. `share` is from 0 to 1, or negative if unknown.
  void show(const char* activity, double share = -1);

 private:
  void draw_until(const std::stop_token& stop) const;

  std::atomic<const char*> activity_;
  std::atomic<double> share_ = -1;
  std::jthread painter_;
};

// load_trace() with a Progress.
Trace load_attended(const std::filesystem::path& path);

// While it lives, the first Ctrl-C or SIGTERM only asks for the result so far. One that comes later ends the process.
class Interruption {
 public:
  Interruption();
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  // For a signal that was taken from the queue, and so did not reach the handler.
  static void ask();
  static bool asked();

 private:
  struct sigaction on_interrupt_ {};
  struct sigaction on_terminate_ {};
};

}  // namespace mpirewind
