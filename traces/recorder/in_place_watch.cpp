#include "traces/recorder/in_place_watch.hpp"

#include <bit>

#include "traces/recorder/buffer_digest.hpp"
#include "traces/recorder/clock.hpp"

namespace mpirewind::recorder {
namespace {

// A loop of tests would otherwise copy the buffer at each.
constexpr std::uint64_t all_gaps_up_to = 16;
// No library moves so little by rendezvous, which is how a peer comes to write here.
constexpr std::size_t eager_bytes_min = 256;
// The two clocks cannot be read at one instant.
constexpr Duration clock_blur = std::chrono::microseconds(20);

Duration time_of_other_threads() {
  const Duration own = read_clock(CLOCK_THREAD_CPUTIME_ID);
  return read_clock(CLOCK_PROCESS_CPUTIME_ID) - own;
}

}  // namespace

void InPlaceWatch::begin_gap() {
  if (!new_.empty() || (++gaps_ > all_gaps_up_to && !std::has_single_bit(gaps_))) return;
  if (gaps_ == 1) {
    began_ = read_clock(CLOCK_MONOTONIC);
    others_time_ = time_of_other_threads();
  }
  before_ = copy_of_memory(bytes_);
}

void InPlaceWatch::end_gap() {
  const std::optional<std::string> before = std::exchange(before_, std::nullopt);
  std::optional<std::string> now = before ? copy_of_memory(bytes_) : std::nullopt;
  if (!now || now == before) return;
  old_ = *before;
  new_ = *std::move(now);
  // In its first round a reduction receives elsewhere, since the buffer still holds its input.
  const bool may_be_received = gaps_ > 1 && new_.size() > eager_bytes_min;
  // A library's progress thread spins, where the recorder's own takes a thousandth of the time.
  const bool may_have_progressed =
      time_of_other_threads() - others_time_ > clock_blur + (read_clock(CLOCK_MONOTONIC) - began_) / 16;
  may_be_partial_sum_ = reduces_ && (may_be_received || may_have_progressed);
}

InPlaceWatch::Change InPlaceWatch::verdict() const {
  const std::optional<std::string> result = new_.empty() ? std::nullopt : copy_of_memory(bytes_);
  if (!result) return Change::none;
  if (may_be_partial_sum_) return Change::by_anyone;
  if (new_.size() <= eager_bytes_min && reduces_) return Change::by_program;
  for (std::size_t at = 0; at < new_.size(); ++at) {
    if (new_[at] != old_[at] && new_[at] != (*result)[at]) return Change::by_program;
  }
  return Change::by_anyone;
}

}  // namespace mpirewind::recorder
