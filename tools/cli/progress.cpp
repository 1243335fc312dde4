#include "tools/cli/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "traces/load.hpp"

namespace mpirewind {
namespace {

constexpr auto progress_delay = std::chrono::seconds(1);
constexpr auto progress_period = std::chrono::milliseconds(200);
constexpr int progress_width = 78;
// `timeout` sends its signal to the process, and then again to its group.
constexpr auto same_signal_within = std::chrono::milliseconds(250);
constexpr std::chrono::steady_clock::time_point never_signalled;

std::atomic<bool> interruption_asked = false;
std::atomic<std::chrono::steady_clock::time_point> first_signal;

// No lock and no heap: the replay forks while this thread runs.
void draw_progress_line(std::string_view words) {
  fmt::memory_buffer line;
  fmt::format_to(std::back_inserter(line), "\r{:{}}\r", words, progress_width);
  [[maybe_unused]] const auto written = write(STDERR_FILENO, line.data(), line.size());
}

void on_interruption(int signal) {
  const auto now = std::chrono::steady_clock::now();
  auto first = never_signalled;
  interruption_asked = true;
  if (first_signal.compare_exchange_strong(first, now) || now - first < same_signal_within) return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void catch_interruption(int signal, struct sigaction& before) {
  sigaction(signal, nullptr, &before);
  if (before.sa_handler == SIG_IGN) return;
  struct sigaction action {};
  action.sa_handler = on_interruption;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

}  // namespace

Progress::Progress(const char* activity) : activity_(activity) {
  if (isatty(STDERR_FILENO) == 1) painter_ = std::jthread([this](const std::stop_token& stop) { draw_until(stop); });
}

void Progress::show(const char* activity, double share) {
  activity_ = activity;
  share_ = share;
}

void Progress::draw_until(const std::stop_token& stop) const {
  const auto start = std::chrono::steady_clock::now();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  const auto rest = [&](auto time) {
    return !stopped.wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
  };
  if (!rest(progress_delay)) return;
  do {
    const auto elapsed = std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() - start);
    fmt::memory_buffer words;
    fmt::format_to(std::back_inserter(words), "{} s: {}", elapsed.count(), activity_.load());
    if (const double share = share_; share >= 0) fmt::format_to(std::back_inserter(words), " ({:.0f}%)", 100 * share);
    draw_progress_line({words.data(), words.size()});
  } while (rest(progress_period));
  draw_progress_line("");
}

Trace load_attended(const std::filesystem::path& path) {
  const Progress progress("reading the trace");
  return load_trace(path);
}

Interruption::Interruption() {
  interruption_asked = false;
  first_signal = never_signalled;
  catch_interruption(SIGINT, on_interrupt_);
  catch_interruption(SIGTERM, on_terminate_);
}

Interruption::~Interruption() {
  sigaction(SIGINT, &on_interrupt_, nullptr);
  sigaction(SIGTERM, &on_terminate_, nullptr);
}

void Interruption::ask() { interruption_asked = true; }

bool Interruption::asked() { return interruption_asked; }

}  // namespace mpirewind
