#include "traces/recorder/plan_progress.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "traces/log/records.hpp"
#include "traces/recorder/clock.hpp"

namespace mpirewind::recorder {
namespace {

void write_byte(int file, std::uint64_t offset, std::uint8_t byte) {
  [[maybe_unused]] const ssize_t written = pwrite(file, &byte, 1, static_cast<off_t>(offset));
}

std::uint8_t read_byte(int file, std::uint64_t offset) {
  std::uint8_t byte = 0;
  return pread(file, &byte, 1, static_cast<off_t>(offset)) == 1 ? byte : 0;
}

}  // namespace

PlanProgress::PlanProgress(const std::string& folder, Duration lag)
    : folder_(folder),
      lag_(lag),
      file_(open((folder + "/" + step_results_file).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)),
      abandoned_(file_ < 0) {}

void PlanProgress::report(const PlannedStep& step, StepResult result) const {
  if (step.number != PlannedStep::unnumbered) write_byte(file_, first_step_offset + step.number, raw(result));
}

StepResult PlanProgress::result_of(std::uint64_t step) const {
  return as<StepResult>(read_byte(file_, first_step_offset + step));
}

void PlanProgress::show_holding_up() {
  constexpr Duration interval = std::chrono::milliseconds(100);
  const Duration now = read_clock(CLOCK_MONOTONIC);
  if (now - last_shown_.load() < interval) return;
  last_shown_ = now;
  futimens(file_, nullptr);
}

void PlanProgress::tell(Topic topic, const Notice& notice) const {
  const int file = open(path_of(topic).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return;
  const std::string bytes = encoded(notice);
  [[maybe_unused]] const ssize_t written = write(file, bytes.data(), bytes.size());
  close(file);
}

bool PlanProgress::was_told(Topic topic) const { return access(path_of(topic).c_str(), F_OK) == 0; }

void PlanProgress::abandon() {
  if (!abandoned_.exchange(true)) write_byte(file_, abandoned_offset, 1);
}

bool PlanProgress::is_abandoned() {
  const Duration now = read_clock(CLOCK_MONOTONIC_COARSE);
  if (abandoned_ || now - last_read_.load() < lag_) return abandoned_;
  last_read_ = now;
  if (read_byte(file_, abandoned_offset) != 0) abandoned_ = true;
  return abandoned_;
}

}  // namespace mpirewind::recorder
