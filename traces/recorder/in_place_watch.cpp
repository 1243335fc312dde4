#include "traces/recorder/in_place_watch.hpp"

#include "traces/recorder/buffer_digest.hpp"
#include "traces/recorder/clock.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

// A loop of tests would otherwise spend nearly all its time on copies.
constexpr std::uint64_t all_gaps_up_to = 16;
constexpr std::size_t all_gaps_bytes_max = std::size_t{64} << 10U;
// No library moves so little by rendezvous, which is how a peer comes to write here.
constexpr std::size_t eager_bytes_min = 256;

}  // namespace

LibraryThreads::LibraryThreads() {
  for (const auto& [thread, used] : list_threads()) {
    if (thread != this_thread_id() && name_of_thread(thread) != "mpirewind\n") threads_.push_back(thread);
  }
}

Duration LibraryThreads::processor_time() const {
  Duration total{};
  for (const pid_t thread : threads_) total += processor_time_of(thread);
  return total;
}

std::optional<std::string> InPlaceWatch::look() {
  const Duration start = read_clock(CLOCK_MONOTONIC);
  std::optional<std::string> copy = copy_of_memory(bytes_);
  looking_ += read_clock(CLOCK_MONOTONIC) - start;
  is_unreadable_ |= !copy;
  if (copy) size_ = copy->size();
  return copy;
}

bool InPlaceWatch::begin_gap(std::size_t pending) {
  if (!new_.empty() || is_unreadable_) return false;
  const Duration now = read_clock(CLOCK_MONOTONIC);
  if (++gaps_ == 1) began_ = now;
  librarys_time_ = threads_->processor_time();
  const bool is_cheap = gaps_ <= all_gaps_up_to || size_ * pending <= all_gaps_bytes_max;
  if (is_cheap || 2 * static_cast<std::int64_t>(pending) * looking_ < now - began_) before_ = look();
  return before_.has_value();
}

void InPlaceWatch::end_gap(bool call_makes_progress) {
  const bool was_in_first_round = std::exchange(is_in_first_round_, is_in_first_round_ && !call_makes_progress);
  std::optional<std::string> before = std::exchange(before_, std::nullopt);
  std::optional<std::string> now = before ? look() : std::nullopt;
  if (!before || !now || *now == *before) return;
  // A gap in which a thread of the library has run is none.
  if (threads_->processor_time() != librarys_time_) {
    is_unreadable_ = true;
    return;
  }
  old_ = *std::move(before);
  new_ = *std::move(now);
  // In its first round a reduction receives elsewhere, since the buffer still holds its input.
  may_be_partial_sum_ = reduces_ && !was_in_first_round && new_.size() > eager_bytes_min;
}

InPlaceWatch::Change InPlaceWatch::verdict() const {
  const std::optional<std::string> result = new_.empty() ? std::nullopt : copy_of_memory(bytes_);
  if (!result) return is_unreadable_ ? Change::unreadable : Change::none;
  if (new_.size() <= eager_bytes_min && reduces_) return Change::by_program;
  for (std::size_t at = 0; at < new_.size(); ++at) {
    if (new_[at] != old_[at] && new_[at] != (*result)[at])
      return may_be_partial_sum_ ? Change::by_anyone : Change::by_program;
  }
  return Change::to_result;
}

}  // namespace mpirewind::recorder
