// The Program's answers about loops, and how it takes another count. Which recorded cycles the new ones repeat is
// settled by trial: a short sample of the result must run as cleanly as the recording does.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "sim/program/final_objects.hpp"
#include "sim/program/inferred.hpp"
#include "sim/program/loops/loop_finder.hpp"
#include "sim/program/loops/recorded_run.hpp"
#include "traces/describe.hpp"
#include "traces/error.hpp"
#include "traces/limits.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// Counts of calls and of their bytes have to fit 64 bits.
constexpr double recounted_calls_max = 1e13;
// Each trial takes two runs.
constexpr std::size_t late_periods_tried_max = 3;

// Those of its run, and then a bit for each kind of object that it never releases.
std::uint64_t flaws_of(const Program& program) {
  std::uint64_t flaws = flaws_of_run(program).to_ullong();
  const Trace& trace = program.trace();
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    LiveObjects<> objects;
    for_each_lasting_call(trace, as<ProcessId>(process),
                          [&](EventRef event, const Call& call) { objects.follow(trace, event, call); });
    objects.for_each(
        [&](const LiveObject& left) { flaws |= std::uint64_t{1} << (RunFlaws().size() + index(left.kind)); });
  }
  return flaws;
}

// Likeliest first. The last cycle often does something of its own.
std::vector<Repetition> repetitions_for(const Cycles& cycles, std::uint64_t count) {
  const std::size_t recorded = cycles.count();
  if (count < recorded) return {{{count - 1, recorded - 1}}, {{count, recorded}}};
  std::vector<Repetition> repetitions;
  const auto add = [&](CycleRange period) {
    if (std::ranges::count(repetitions, period, &Repetition::period) == 0)
      repetitions.push_back({period, period.size() + count - recorded});
  };
  for (std::size_t back = 0; back < late_periods_tried_max && back <= cycles.steady.first; ++back)
    add({cycles.steady.first - back, cycles.steady.end - back});
  const std::size_t middle = recorded / 2;
  add({middle, middle + 1});
  add({middle - 1, middle + 1});
  return repetitions;
}

// It ends at the same place in the period as the whole does, and has `margin` rounds on either side of its middle one.
std::shared_ptr<const Recounted> sample_of(const Trace& trace, const Cycles& cycles, Repetition repetition,
                                           std::uint64_t margin) {
  const std::uint64_t period = repetition.period.size();
  repetition.cycles = std::min(repetition.cycles, repetition.cycles % period + (2 * margin + 1) * period);
  return std::make_shared<const Recounted>(trace, cycles, repetition);
}

void check_size(const Trace& trace, const Recounted& sample, const Repetition& whole, std::uint64_t count) {
  const double factor =
      static_cast<double>(whole.cycles - whole.period.size()) / static_cast<double>(sample.repetition().added());
  const auto grown = [&](std::size_t before, std::size_t after) {
    return static_cast<double>(before) + (static_cast<double>(after) - static_cast<double>(before)) * factor;
  };
  const bool too_many_processes =
      grown(trace.processes.size(), sample.trace().processes.size()) > trace_limits::processes.most;
  if (too_many_processes || grown(trace.census.calls, sample.trace().census.calls) > recounted_calls_max) {
    throw InputError(fmt::format("--cycles: {} cycles are too many {} to replay; `check --cycles` forecasts them",
                                 format_count(count), too_many_processes ? "processes" : "calls"));
  }
}

CycleLine parse_cycle_line(std::string_view place) {
  const std::size_t colon = place.rfind(':');
  const auto line = colon == std::string_view::npos ? std::nullopt : parse_integer(trim(place.substr(colon + 1)));
  if (!line || *line < 1 || *line > UINT32_MAX || colon == 0)
    throw InputError(fmt::format("--cycle-at {}: expected FILE:LINE, such as solver.c:120", in_quotes(place)));
  return {std::filesystem::path(trim(place.substr(0, colon))).lexically_normal(), static_cast<std::uint32_t>(*line)};
}

// A line that leads to no MPI call is passed once in each iteration of the innermost loop around it.
CycleLine line_with_calls(const Trace& trace, CycleLine line) {
  for (std::size_t site = 0; site < trace.sites.size(); ++site) {
    for (const Frame& frame : trace.sites[as<SiteId>(site)]) {
      if (frame.line == line.line && line.names_file(frame.file)) return line;
    }
  }
  const std::uint32_t given = line.line;
  for (const SourceFile& file : trace.sources) {
    for (const SourceLoop& loop : file.loops) {
      if (line.names_file(file.path) && loop.holds(given)) line.line = loop.first;
    }
  }
  return line;
}

}  // namespace

Program Program::with_cycle_at(std::string_view place) const {
  Program other(*trace_, scale_);
  other.inferred_->owned = inferred_->owned;
  other.inferred_->cycle_at = line_with_calls(*trace_, parse_cycle_line(place));
  if (other.cycles() != nullptr && other.cycles()->loops.front().source().chosen) return other;
  const LoopSource main = cycles() == nullptr ? LoopSource() : cycles()->loops.front().source();
  throw InputError(fmt::format(
      "--cycle-at {}: no process is seen to pass this line twice; name a line in a loop that leads to an MPI call{}",
      in_quotes(place),
      main.file.empty() ? "" : ", such as " + printable(place_of({.file = main.file, .line = main.line}))));
}

Program Program::with_cycles(std::uint64_t count) const {
  ensure(!inferred_->recounted, "only a recorded program takes another count");
  if (count == 0) throw InputError("--cycles: expected at least 1");
  if (cycles() == nullptr) throw InputError(no_repeating_part);
  const std::uint64_t allowed = flaws_of(with_scale(1));
  for (const Cycles& reading : readings()) {
    for (const Repetition& repetition : repetitions_for(reading, count)) {
      std::shared_ptr<const Recounted> sample = sample_of(*trace_, reading, repetition, 1);
      if (sample->longest_life() > 1) sample = sample_of(*trace_, reading, repetition, sample->longest_life());
      const Program trial(std::make_shared<Inferred>(sample, sample));
      if ((flaws_of(trial) & ~allowed) != 0) continue;
      if (sample->repetition() == repetition) return trial.with_scale(scale_);
      check_size(*trace_, *sample, repetition, count);
      auto whole = std::make_shared<const Recounted>(*trace_, reading, repetition);
      return Program(std::make_shared<Inferred>(std::move(whole), sample)).with_scale(scale_);
    }
  }
  throw InputError(
      fmt::format("--cycles: the {} of the trace cannot be carried on to {}, since their calls would no "
                  "longer match; record more cycles, or ones that are more alike",
                  format_count(cycles()->count(), "cycle"), format_count(count)));
}

const ThreadLoops& Program::loops(ThreadId thread) const {
  if (const auto known = inferred_->loops.find(thread); known != inferred_->loops.end()) return known->second;
  const ProcessId process = process_of(thread);
  std::vector<ThreadLoops> found =
      ThreadLoops::of_process(*trace_, process, inferred_->statements, inferred_->cycle_at);
  for (std::size_t at = 0; at < found.size(); ++at)
    inferred_->loops.emplace(trace()[process].threads[at], std::move(found[at]));
  return inferred_->loops.at(thread);
}

ThreadLoops Program::loops_inside(const Loop& loop, std::size_t cycle) const {
  Statements& statements = inferred_->statements;
  return ThreadLoops::of(*trace_, statements,
                         find_loops(*trace_, statements, {loop.thread(), loop.start(cycle)}, loop.start(cycle + 1)));
}

const std::vector<Cycles>& Program::readings() const {
  if (!inferred_->readings) inferred_->readings = find_cycles(with_scale(1));
  return *inferred_->readings;
}

const Cycles* Program::cycles() const { return readings().empty() ? nullptr : readings().data(); }

std::optional<Repetition> Program::repetition() const {
  return inferred_->recounted ? std::optional(inferred_->recounted->repetition()) : std::nullopt;
}

EventRef Program::first_like(EventRef event, const std::function<bool(const Call&)>& holds) const {
  if (!inferred_->recounted) return event;
  const auto [first, period] = inferred_->recounted->rounds_before(event);
  const auto in_round = [&, first = first, period = period](Position round) {
    return EventRef{event.thread, first + round * period};
  };
  Position round = 0;
  for (Position known = (event.position - first) / period; round < known;) {
    const Position middle = std::midpoint(round, known);
    holds(call(in_round(middle))) ? known = middle : round = middle + 1;
  }
  return in_round(round);
}

std::optional<std::uint64_t> Program::cycle_of(EventRef event) const {
  const Cycles* run = cycles();
  if (run == nullptr) return std::nullopt;
  std::multimap<ThreadId, const Loop*>& by_thread = inferred_->cycle_loops;
  if (by_thread.empty()) {
    for (const Loop& loop : run->loops) by_thread.emplace(loop.thread(), &loop);
  }
  for (auto [loop, end] = by_thread.equal_range(event.thread); loop != end; ++loop) {
    if (loop->second->holds(event)) return loop->second->cycle_at(event.position) + 1;
  }
  const auto job = run->jobs.find(trace()[process_of(event.thread)].job);
  return job == run->jobs.end() ? std::nullopt : std::optional<std::uint64_t>(job->second + 1);
}

bool Program::was_recorded(EventRef event) const {
  if (!inferred_->recounted) return true;
  const std::uint64_t recorded =
      cycles()->count() - static_cast<std::uint64_t>(inferred_->recounted->repetition().added());
  return cycle_of(event).value_or(cycles()->count()) <= recorded;
}

Program::TagSteps Program::tag_steps(EventRef event) const {
  std::optional<CountingTags>& tags = inferred_->counting_tags;
  if (!tags) {
    tags.emplace(*trace_);
    for (const Loop& loop : cycles()->loops) {
      for (Position position = loop.begin(); position < loop.end(); ++position)
        tags->learn({loop.thread(), Rank::none}, call({loop.thread(), position}), loop.cycle_at(position));
    }
    tags->conclude(cycles()->steady.size());
  }
  const Call now = call(event);
  const auto period = static_cast<std::int64_t>(cycles()->steady.size());
  const Call later = tags->advanced({event.thread, Rank::none}, now, period);
  return {std::int64_t{raw(later.send.tag)} - raw(now.send.tag),
          std::int64_t{raw(later.receive.tag)} - raw(now.receive.tag)};
}

}  // namespace mpirewind
