#include "replay/analysis/arguments/tag_bounds.hpp"

#include <algorithm>
#include <cstdint>
#include <tuple>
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
  const Cycles& cycles = *program.cycles();
  std::optional<std::tuple<std::uint64_t, EventRef, std::int64_t>> first;
  for (const Loop& loop : cycles.loops) {
    for (EventRef event{loop.thread(), loop.start(cycles.steady.first)}; event.position < loop.start(cycles.steady.end);
         ++event.position) {
      const Program::TagSteps steps = program.tag_steps(event);
      const auto [step, tag] = std::max(std::pair(steps.send, std::int64_t{raw(program.call(event).send.tag)}),
                                        std::pair(steps.receive, std::int64_t{raw(program.call(event).receive.tag)}));
      if (step <= 0 || tag > library.tag_bound) continue;
      const std::int64_t periods = (library.tag_bound - tag) / step + 1;
      const std::tuple crossing{
          program.cycle_of(event).value() + static_cast<std::uint64_t>(periods) * cycles.steady.size(), event,
          tag + periods * step};
      first = std::min(first.value_or(crossing), crossing);
    }
  }
  if (!first || std::get<0>(*first) > setup.what_if.cycles) return std::nullopt;
  const auto [cycle, event, tag] = *first;
  Diagnosis diagnosis = high_tag(program, tag, library, false);
  diagnosis.add_culprit(event);
  diagnosis.fail_in_cycle(cycle);
  return diagnosis;
}

}  // namespace mpirewind
