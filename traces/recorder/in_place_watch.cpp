#include "traces/recorder/in_place_watch.hpp"

#include "traces/recorder/buffer_digest.hpp"
#include "traces/recorder/clock.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

using Kind = LoggedConflict::Kind;

// A loop of tests would otherwise spend nearly all its time on copies.
constexpr std::uint64_t all_gaps_up_to = 16;
constexpr std::size_t all_gaps_bytes_max = std::size_t{64} << 10U;
// No library moves so little by rendezvous, which is how a peer comes to write here.
constexpr std::size_t eager_bytes_min = 256;
// Of a larger buffer only the digest is kept.
constexpr std::int64_t copied_span_max = std::int64_t{256} << 20U;

bool is_copied(const Footprint& bytes) { return bytes.high() - bytes.low() <= copied_span_max; }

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
  std::optional<std::string> seen;
  if (is_copied(bytes_)) {
    seen = copy_of_memory(bytes_);
  } else if (const auto digest = digest_of_memory(bytes_)) {
    seen = std::to_string(*digest);
  }
  looking_ += read_clock(CLOCK_MONOTONIC) - start;
  if (!seen) doubt_ = Kind::unreadable;
  if (seen) size_ = is_copied(bytes_) ? seen->size() : copied_span_max;
  return seen;
}

bool InPlaceWatch::begin_gap(const Gap& gap) {
  end_gap(false);
  if (!new_.empty() || doubt_ == Kind::unreadable) return false;
  const Duration now = read_clock(CLOCK_MONOTONIC);
  if (gaps_.empty()) began_ = now;
  librarys_time_ = threads_->processor_time();
  is_beside_mpi_ = gap.beside_mpi;
  const bool is_cheap = ++gaps_[gap.after_site] <= all_gaps_up_to || size_ * gap.pending <= all_gaps_bytes_max;
  if (is_cheap || 2 * static_cast<std::int64_t>(gap.pending) * looking_ < now - began_) before_ = look();
  if (!before_ && !doubt_) doubt_ = Kind::sampled;
  return before_.has_value();
}

void InPlaceWatch::end_gap(bool call_makes_progress) {
  const bool was_in_first_round =
      std::exchange(is_in_first_round_, is_in_first_round_ && !call_makes_progress && !is_beside_mpi_);
  std::optional<std::string> before = std::exchange(before_, std::nullopt);
  std::optional<std::string> now = before ? look() : std::nullopt;
  if (!before || !now || *now == *before) return;
  if (is_beside_mpi_ || threads_->processor_time() != librarys_time_ || !is_copied(bytes_)) {
    doubt_ = Kind::changed_unseen;
    is_in_first_round_ = false;
    return;
  }
  old_ = *std::move(before);
  new_ = *std::move(now);
  // In its first round a reduction receives elsewhere, since the buffer still holds its input.
  may_be_partial_sum_ = reduces_ && !was_in_first_round && new_.size() > eager_bytes_min;
}

std::optional<Kind> InPlaceWatch::judge_change() const {
  const std::optional<std::string> result = copy_of_memory(bytes_);
  if (!result) return Kind::unmapped;
  if (new_.size() <= eager_bytes_min && reduces_) return Kind::changed;
  for (std::size_t at = 0; at < new_.size(); ++at) {
    if (new_[at] != old_[at] && new_[at] != (*result)[at])
      return may_be_partial_sum_ ? Kind::changed_by_anyone : Kind::changed;
  }
  return Kind::changed_to_result;
}

std::optional<Kind> InPlaceWatch::verdict() {
  end_gap(false);
  return new_.empty() ? doubt_ : judge_change();
}

}  // namespace mpirewind::recorder
