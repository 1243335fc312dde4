#include "sim/program/extrapolation/extrapolation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "sim/program/extrapolation/rank_writer.hpp"
#include "traces/error.hpp"
#include "traces/last_calls.hpp"
#include "traces/limits.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// Two to fit a law, and one to test it.
constexpr std::size_t scales_min = 3;

[[noreturn]] void refuse_recording(const RecordingAtSize& recording, std::string_view cause) {
  throw InputError(fmt::format("{}: {}", printable(recording.name), printable(cause)));
}

Scale scale_of(const RecordingAtSize& recording) { return {recording.trace.processes.size(), recording.problem_size}; }

void require_whole_run(const RecordingAtSize& recording) {
  const Trace& trace = recording.trace;
  if (is_extrapolated(trace)) refuse_recording(recording, "this trace is extrapolated itself; give the recordings");
  if (!trace.gaps.empty())
    refuse_recording(recording, "laws need whole recordings, and this has a gap: " + trace.gaps.front().cause);
  if (trace.jobs.size() > 1) refuse_recording(recording, "a run of several jobs cannot be extrapolated");
  for (std::size_t number = 0; number < trace.processes.size(); ++number) {
    const auto process = as<ProcessId>(number);
    const Ending& ending = trace[process].ending;
    if (ending.fate != Fate::exited || ending.code != 0 || has_crashed(trace, process)) {
      refuse_recording(
          recording, fmt::format("laws need runs that finished, and rank {} did not; see why with: mpirewind check {}",
                                 number, recording.name));
    }
    if (trace[process].threads.size() > 1)
      refuse_recording(recording,
                       fmt::format("rank {} calls MPI from several threads, which cannot be extrapolated", number));
  }
}

// Gives the target's value, which is the recorded one if it was left open.
std::uint64_t settle_axis(const std::vector<Scale>& recorded, std::uint64_t Scale::*axis, std::uint64_t wanted,
                          std::string_view what, std::string_view option) {
  std::set<std::uint64_t> values;
  for (const Scale& scale : recorded) values.insert(scale.*axis);
  if (values.size() == 1 && (wanted == 0 || wanted == *values.begin())) return *values.begin();
  if (wanted == 0)
    throw InputError(fmt::format("the recordings differ in their {}, so give the one to reach with {}", what, option));
  if (values.size() < scales_min) {
    throw InputError(
        fmt::format("the recordings have {} of the {}, and {} are needed: two to fit a law and one to test it",
                    format_count(values.size(), "value"), what, scales_min));
  }
  if (wanted < *values.begin()) {
    throw InputError(
        fmt::format("{} {} is below the smallest recording's {}, where no law was tested; record that run instead",
                    option, wanted, *values.begin()));
  }
  return wanted;
}

void require_independent_axes(const std::vector<Scale>& recorded) {
  for (auto one = recorded.begin(); one != recorded.end(); ++one) {
    for (auto other = recorded.begin(); other != one; ++other) {
      if (one->ranks == other->ranks || one->size == other->size) return;
    }
  }
  throw InputError(
      "the problem size and the number of ranks change together in all recordings, so their effects cannot be told "
      "apart; "
      "add one that changes only one of them");
}

// Of the laws for who calls whom.
void add_grid_choices(const std::vector<laws::Block>& blocks, std::set<laws::GridChoice>& choices) {
  for (const laws::Block& block : blocks) {
    add_grid_choices(block.body, choices);
    if (!block.is_loop()) laws::add_grid_choices(block.count, choices);
    for (std::size_t slot = 0; slot < block.arguments.size(); ++slot) {
      if (laws::slots()[slot].domain == laws::Domain::rank)
        laws::add_grid_choices(block.arguments[slot].value, choices);
    }
  }
}

// For small counts, an axis of one grid often has the extent of an axis of another.
void doubt_lesser_grids(const std::vector<laws::Block>& outline, std::deque<laws::Grid>& grids) {
  std::set<laws::GridChoice> choices;
  add_grid_choices(outline, choices);
  const auto explains_all_of = [&](const laws::Grid& one, const laws::Grid& other) {
    return std::ranges::all_of(
        choices, [&](const laws::GridChoice& fit) { return fit.contains(&one) || !fit.contains(&other); });
  };
  for (laws::Grid& grid : grids) {
    const auto explains_more = [&](const laws::Grid& other) {
      return explains_all_of(other, grid) && !explains_all_of(grid, other);
    };
    if (grid.axes() > 1 && std::ranges::any_of(grids, explains_more)) grid.doubt();
  }
}

// Runs of one program start at the same line, and have more in common than their start and end.
bool are_one_program(const laws::Recordings& all, const std::set<StatementId>& one,
                     const std::set<StatementId>& other) {
  const auto count_in = [&](const std::set<StatementId>& among, auto is_wanted) {
    return std::ranges::count_if(
        one, [&](StatementId id) { return among.contains(id) && is_wanted(semantics(all[id].function).action); });
  };
  const auto starts = [](Action action) { return action == Action::init; };
  const auto works = [](Action action) { return action != Action::init && action != Action::finalize; };
  return (count_in(other, starts) > 0 || count_in(one, starts) == 0) &&
         (count_in(other, works) > 0 || count_in(one, works) == 0);
}

}  // namespace

bool Extrapolated::has_holes() const { return std::ranges::count(unforeseen, laws::Loss::hole, &Unforeseen::loss) > 0; }

Extrapolation::Extrapolation(std::vector<RecordingAtSize> recordings, Scale target) {
  std::ranges::for_each(recordings, require_whole_run);
  std::ranges::stable_sort(recordings, {}, scale_of);
  std::vector<std::int64_t> counts;
  for (const RecordingAtSize& recording : recordings) {
    if (!recorded_.empty() && recorded_.back() == scale_of(recording)) {
      refuse_recording(recording,
                       fmt::format("another recording has {} too{}", format_count(recorded_.back().ranks, "rank"),
                                   recording.problem_size == 0 ? "; if their problems differ in size, give --sizes"
                                                               : ", and the same problem size"));
    }
    recorded_.push_back(scale_of(recording));
    counts.push_back(static_cast<std::int64_t>(recorded_.back().ranks));
  }
  if (recorded_.size() < scales_min)
    throw InputError(fmt::format("at least {} recordings are needed: two to fit a law and one to test it", scales_min));
  trace_limits::processes.check(target.ranks);
  target_ = {settle_axis(recorded_, &Scale::ranks, target.ranks, "number of ranks", "--ranks"),
             settle_axis(recorded_, &Scale::size, target.size, "problem size", "--size")};
  require_independent_axes(recorded_);

  recordings_ = std::make_unique<laws::Recordings>(
      std::ranges::any_of(recordings, [](const RecordingAtSize& one) { return one.trace.census.wildcards; }));
  for (const RecordingAtSize& recording : recordings) {
    recordings_->add_sources(recording.trace);
    conditions_.add(recording.trace);
  }
  conditions_.read(recordings_->tables().sources);
  std::set<StatementId> before;
  for (std::size_t nth = 0; nth < recordings.size(); ++nth) {
    std::set<StatementId> own = recordings_->add(recordings[nth].trace, static_cast<std::int64_t>(recorded_[nth].size));
    if (!are_one_program(*recordings_, before, own)) {
      refuse_recording(recordings[nth],
                       fmt::format("its call sites are not those of {}, so it is of another program or another build",
                                   recordings[nth - 1].name));
    }
    before = std::move(own);
  }
  vocabulary_ = std::make_unique<laws::Vocabulary>(
      counts, std::ranges::count(recorded_, recorded_.front().size, &Scale::size) < std::ssize(recorded_));
  laws::Fitter fitter(*vocabulary_);
  outline_ = outline_of(*recordings_, fitter);
  doubt_lesser_grids(outline_, vocabulary_->grids);

  const Trace& last = recordings.back().trace;
  surroundings_ = recordings_->tables();
  surroundings_.library = last.library;
  surroundings_.settings = last.settings;
  surroundings_.blind_spots = last.blind_spots;
  host_ = last.texts[last.processes.front().host];
  const auto on_first_host = std::ranges::count(last.processes, last.processes.front().host, &Process::host);
  if (on_first_host < std::ssize(last.processes)) ranks_per_host_ = static_cast<std::uint32_t>(on_first_host);
}

Extrapolated Extrapolation::at(Scale scale, bool stops_at_first_gap) const {
  Extrapolated result{surroundings_};
  Trace& trace = result.trace;
  trace.add_job(static_cast<std::uint32_t>(scale.ranks));
  for (Process& process : trace.processes) {
    process.host =
        trace.texts.intern(ranks_per_host_ == 0 ? host_ : fmt::format("host{}", index(process.rank) / ranks_per_host_));
  }
  laws::write_ranks(*this, scale, stops_at_first_gap, result);
  result.untried = conditions_.at(scale, recorded_);
  if (std::ranges::count(recorded_, scale) == 0) result.unread = conditions_.unread();
  set_provenance({.target = scale}, trace);
  trace.seal();
  return result;
}

}  // namespace mpirewind
