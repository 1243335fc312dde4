#include "replay/tasks/onset.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "traces/comparison.hpp"
#include "traces/error.hpp"
#include "traces/load.hpp"
#include "traces/validate.hpp"

namespace mpirewind {
namespace {

// A fault may show only on odd counts or the like, so the smallest are tried one by one, while that is cheap.
constexpr std::size_t counts_in_turn_max = 32;
constexpr std::uint64_t calls_in_turn_min = 100'000;

class OnsetSearch {
 public:
  OnsetSearch(const Extrapolation& extrapolation, const Assessment& found, const Assessor& task, const Request& request,
              std::uint64_t Scale::*axis)
      : extrapolation_(extrapolation), found_(found), task_(task), request_(request), axis_(axis) {}

  // Nothing if the recordings do not vary along the axis, or time runs out.
  std::optional<FirstFailure> of(std::size_t diagnosis) {
    const auto [lowest, highest] = std::ranges::minmax(extrapolation_.recorded(), {}, axis_);
    if (lowest.*axis_ == highest.*axis_) return std::nullopt;
    FirstFailure onset{extrapolation_.target().*axis_, lowest.*axis_};
    // Moves `value` up to the first at which something is known, and says whether the diagnosis shows there.
    const auto shows_from = [&](std::uint64_t& value, std::uint64_t end) -> std::optional<bool> {
      for (const std::uint64_t last = std::min(end, value + blanks_in_a_row_max()); value < last; ++value) {
        if (const Showing shows = showing_at(value).at(diagnosis); shows != Showing::unknown)
          return shows == Showing::yes;
        onset.has_blanks = true;
      }
      return std::nullopt;
    };
    std::uint64_t low = onset.lowest;
    const std::uint64_t calls_max = std::max(calls_in_turn_min, 2 * found_.program.trace().census.calls);
    std::uint64_t calls = 0;
    for (std::size_t turns = axis_ == &Scale::ranks ? counts_in_turn_max : 1; turns > 0 && calls < calls_max; --turns) {
      const std::optional<bool> shows = shows_from(low, onset.value);
      if (!shows) break;
      if (*shows) onset.value = low;
      if (!*shows) calls += calls_[low++];
    }
    onset.all_from = low;
    for (std::uint64_t high = onset.value; low < high;) {
      const std::uint64_t middle = low + (high - low) / 2;
      std::uint64_t value = middle;
      const std::optional<bool> shows = shows_from(value, high);
      if (shows.value_or(false)) onset.value = value;
      if (shows.value_or(true)) high = middle;
      if (!shows.value_or(true)) low = value + 1;
    }
    return is_stopped_ ? std::nullopt : std::optional(onset);
  }

 private:
  enum class Showing : std::uint8_t { no, yes, unknown };

  // There are 2 sqrt(n) counts between two squares, and sizes that all counts of ranks divide lie far apart.
  std::uint64_t blanks_in_a_row_max() const { return std::max<std::uint64_t>(1024, extrapolation_.target().ranks); }

  const std::vector<Showing>& showing_at(std::uint64_t value) {
    const auto [entry, added] = known_.try_emplace(value, found_.diagnoses.size(), Showing::unknown);
    is_stopped_ |=
        added && (request_.search.is_out_of_time() || (request_.search.progress && !request_.search.progress(-1)));
    if (!added || is_stopped_) return entry->second;
    Scale scale = extrapolation_.target();
    scale.*axis_ = value;
    const bool needs_all = found_.program.trace().gaps.empty();
    try {
      Extrapolated there = extrapolation_.at(scale, needs_all);
      if (there.has_holes() || (needs_all && !there.unforeseen.empty())) return entry->second;
      validate(there.trace);
      calls_[value] = there.trace.census.calls;
      const Assessment assessment = task_(Program(there.trace), request_);
      for (std::size_t nth = 0; nth < found_.diagnoses.size(); ++nth) {
        const Diagnosis& wanted = found_.diagnoses[nth];
        const bool shows = std::ranges::any_of(assessment.diagnoses, [&](const Diagnosis& one) {
          return one.severity >= wanted.severity && (share_cause(one, wanted) || share_cause(wanted, one));
        });
        entry->second[nth] = shows ? Showing::yes : Showing::no;
      }
    } catch (const InputError&) {
      // The options name a rank or a host that a job of this size lacks.
    }
    return entry->second;
  }

  const Extrapolation& extrapolation_;
  const Assessment& found_;
  const Assessor& task_;
  const Request& request_;
  std::uint64_t Scale::*axis_;
  std::map<std::uint64_t, std::vector<Showing>> known_;
  std::map<std::uint64_t, std::uint64_t> calls_;
  bool is_stopped_ = false;
};

}  // namespace

std::vector<FirstFailures> find_onsets(const Extrapolation& extrapolation, const Assessment& found,
                                       const Assessor& task, Request request) {
  request.watcher = nullptr;
  request.search.shard = 0;
  request.search.shards = 1;
  OnsetSearch by_ranks(extrapolation, found, task, request, &Scale::ranks);
  OnsetSearch by_size(extrapolation, found, task, request, &Scale::size);
  std::vector<FirstFailures> onsets;
  for (std::size_t nth = 0; nth < found.diagnoses.size(); ++nth) onsets.push_back({by_ranks.of(nth), by_size.of(nth)});
  return onsets;
}

std::unique_ptr<Extrapolation> extrapolation_behind(const Trace& trace) {
  const std::optional<Provenance> provenance = provenance_of(trace);
  if (!provenance) return nullptr;
  try {
    std::vector<RecordingAtSize> recordings;
    for (const auto& [scale, path] : provenance->sources) {
      // A pipe would not give its trace again, and might never end.
      if (std::error_code absent;
          !std::filesystem::is_regular_file(path, absent) && !std::filesystem::is_directory(path, absent))
        return nullptr;
      recordings.push_back({path, load_trace(path), scale.size});
    }
    auto extrapolation = std::make_unique<Extrapolation>(std::move(recordings), provenance->target);
    return compare_runs(trace, extrapolation->at(extrapolation->target()).trace).same() ? std::move(extrapolation)
                                                                                        : nullptr;
  } catch (const InputError&) {
    return nullptr;
  }
}

}  // namespace mpirewind
