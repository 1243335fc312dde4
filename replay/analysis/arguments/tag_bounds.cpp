#include "replay/analysis/arguments/tag_bounds.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "sim/program/bindings/relative_tags.hpp"
#include "sim/program/loops/cycles.hpp"
#include "traces/first_calls.hpp"

namespace mpirewind {
namespace {

Diagnosis high_tag(const Program& program, std::int64_t tag, const Library& library, bool asked) {
  const HighTag cause{tag, library.tag_bound, library.portable ? std::nullopt : std::optional(library.title), asked};
  return {program.with_scale(1),
          Kind::invalid_argument,
          library.portable || asked ? Severity::warning : Severity::error,
          asked && !library.portable ? Evidence::possible : Evidence::predicted,
          Blame::application,
          cause};
}

struct TagCrossing {
  std::uint64_t cycle = 0;
  EventRef event;
  std::int64_t tag = 0;

  friend auto operator<=>(const TagCrossing&, const TagCrossing&) = default;
};

// Visits each call of the steady cycles with each of its two tags, and what a period adds to that.
void for_each_steady_tag(const Program& program, const auto& visit) {
  const Cycles& cycles = *program.cycles();
  for (const Loop& loop : cycles.loops) {
    for (EventRef event{loop.thread(), loop.start(cycles.steady.first)}; event.position < loop.start(cycles.steady.end);
         ++event.position) {
      const Program::TagSteps steps = program.tag_steps(event);
      visit(event, raw(program.call(event).send.tag), steps.send);
      visit(event, raw(program.call(event).receive.tag), steps.receive);
    }
  }
}

// Where a tag that moves towards `bound` is first beyond it.
TagCrossing crossing_of(const Program& program, EventRef event, std::int64_t tag, std::int64_t step,
                        std::int64_t bound) {
  const std::int64_t periods = (bound - tag) / step + 1;
  return {program.cycle_of(event).value() + static_cast<std::uint64_t>(periods) * program.cycles()->steady.size(),
          event, tag + periods * step};
}

}  // namespace

std::optional<Diagnosis> high_tags(const Program& program, const Setup& setup) {
  const RelativeTags& relative = program.relative_tags();
  const auto is_high = [&](const Call& call) {
    return call.outcome != Outcome::rejected && relative.highest_fixed_in(call) > setup.chosen.tag_bound;
  };
  std::vector<EventRef> events =
      first_calls_where(program.trace(), [&](ThreadId /*thread*/, const Call& call) { return is_high(call); });
  if (events.empty()) return std::nullopt;
  for (EventRef& event : events) event = program.first_like(event, is_high);
  std::ranges::sort(events);
  Diagnosis diagnosis = high_tag(program, relative.highest_fixed_in(program.call(events.front())), setup.chosen,
                                 relative.bound_was_asked_for());
  for (std::size_t nth = 0; nth < events.size(); ++nth) {
    if (nth == 0 || events[nth].thread != events[nth - 1].thread) diagnosis.add_culprit(events[nth]);
  }
  return diagnosis;
}

std::optional<Diagnosis> forecast_high_tags(const Program& program, const Setup& setup) {
  const Library& library = setup.concrete();
  std::optional<TagCrossing> first;
  for_each_steady_tag(program, [&](EventRef event, std::int64_t tag, std::int64_t step) {
    if (step <= 0 || tag > library.tag_bound) return;
    const TagCrossing crossing = crossing_of(program, event, tag, step, library.tag_bound);
    first = std::min(first.value_or(crossing), crossing);
  });
  if (!first) return std::nullopt;
  Diagnosis diagnosis = high_tag(program, first->tag, library, false);
  diagnosis.add_culprit(first->event);
  diagnosis.fail_in_cycle(first->cycle);
  return diagnosis;
}

void doubt_falling_tags(const Program& program, std::uint64_t cycles, Assessment& assessment) {
  // One that has come down to 0 or to its last step with the recorded loop counts the cycles that are left.
  const std::uint64_t countdown_end = program.cycles()->count() + 2 * program.cycles()->steady.size();
  std::optional<TagCrossing> first;
  for_each_steady_tag(program, [&](EventRef event, std::int64_t tag, std::int64_t step) {
    if (step >= 0) return;
    const TagCrossing crossing = crossing_of(program, event, tag, step, 0);
    if (crossing.cycle > countdown_end) first = std::min(first.value_or(crossing), crossing);
  });
  if (first && first->cycle <= cycles) assessment.doubt(Doubt::Why::tag_falls, {}, first->event).count = first->cycle;
}

}  // namespace mpirewind
