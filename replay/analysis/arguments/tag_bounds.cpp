#include "replay/analysis/arguments/tag_bounds.hpp"

#include <fmt/format.h>

#include "replay/analysis/arguments/first_calls.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "replay/analysis/resources/wording.hpp"
#include "sim/program/cycles/tags.hpp"
#include "sim/program/relative_tags.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

std::int64_t highest_tag(const Call& call) { return std::max(raw(call.send.tag), raw(call.receive.tag)); }

Finding high_tag_finding(const Trace& trace, EventRef event, std::int64_t tag, const Library& library) {
  Finding finding{.kind = Kind::invalid_argument, .evidence = Evidence::predicted};
  const std::string bound = format_count(static_cast<std::uint64_t>(library.tag_bound));
  finding.summary = fmt::format(
      "{} passes tag {} to {}, above {}", who(trace, event), format_count(static_cast<std::uint64_t>(tag)),
      site_at(trace, event).call,
      library.portable ? "the " + bound + " that every library must allow" : "the bound of " + library.title);
  finding.basis =
      library.portable ? "the recorded library allows more, and another may not" : "its MPI_TAG_UB is " + bound;
  if (library.portable) finding.severity = Severity::warning;
  finding.advice.emplace_back(
      "keep tags within the MPI_TAG_UB attribute of MPI_COMM_WORLD, for instance modulo that bound");
  return finding;
}

}  // namespace

std::optional<Finding> describe_high_tags(const Trace& trace, const Setup& setup) {
  const Library& library = setup.chosen;
  const RelativeTags relative(trace);
  const std::vector<EventRef> events = first_calls_where(trace, [&](ThreadId /*thread*/, const Call& call) {
    return call.outcome != Outcome::rejected && relative.highest_fixed_in(call) > library.tag_bound;
  });
  if (events.empty()) return std::nullopt;
  Finding finding =
      high_tag_finding(trace, events.front(), relative.highest_fixed_in(trace[events.front()].call), library);
  if (relative.bound_was_asked_for()) {
    finding.severity = Severity::warning;
    if (!library.portable) finding.evidence = Evidence::possible;
    finding.basis = "the program asks for MPI_TAG_UB, and the trace cannot show whether this tag follows from it";
    finding.advice = {"if the tag is fixed, derive it from MPI_TAG_UB; if it is derived already, it is safe"};
  }
  for (std::size_t nth = 0; nth < events.size(); ++nth) {
    if (nth == 0 || events[nth].thread != events[nth - 1].thread) add_site(finding, trace, events[nth]);
  }
  return finding;
}

std::optional<Finding> foretell_high_tags(const Trace& trace, const Cycles& cycles, const Setup& setup) {
  const Library& library = setup.concrete();
  Statements statements(trace);
  TagStrides strides(trace, statements);
  for (const Loop& strand : cycles.strands) {
    for (Position position = strand.begin(); position < strand.end(); ++position) {
      strides.learn(strand.thread, false, trace[strand.thread].events.call(position), strand.cycle_at(position));
    }
  }
  strides.conclude();
  std::optional<std::tuple<std::uint64_t, EventRef, std::int64_t>> first;
  const auto period = static_cast<std::int64_t>(cycles.steady.size());
  for (const Loop& strand : cycles.strands) {
    for (Position position = strand.starts[cycles.steady.first]; position < strand.starts[cycles.steady.end];
         ++position) {
      const Call call = trace[strand.thread].events.call(position);
      const std::int64_t tag = highest_tag(call);
      const std::int64_t step = highest_tag(strides.advanced(strand.thread, false, call, period)) - tag;
      if (step <= 0 || tag > library.tag_bound) continue;
      const std::int64_t periods = (library.tag_bound - tag) / step + 1;
      const std::tuple crossing{strand.cycle_at(position) + 1 + static_cast<std::uint64_t>(periods * period),
                                EventRef{strand.thread, position}, tag + periods * step};
      first = std::min(first.value_or(crossing), crossing);
    }
  }
  if (!first || std::get<0>(*first) > setup.what_if.cycles) return std::nullopt;
  const auto [cycle, event, tag] = *first;
  Finding finding = high_tag_finding(trace, event, tag, library);
  add_site(finding, trace, event);
  place_in_cycle(finding, cycle);
  return finding;
}

}  // namespace mpirewind
