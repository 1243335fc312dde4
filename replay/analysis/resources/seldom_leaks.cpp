#include "replay/analysis/resources/seldom_leaks.hpp"

#include <algorithm>
#include <set>
#include <string>

#include "replay/analysis/resources/resource_usage.hpp"
#include "sim/program/growth/source_evidence.hpp"
#include "traces/frames.hpp"
#include "traces/last_calls.hpp"
#include "traces/merged_events.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

// How many such objects the library has room for, if any ceiling counts them.
std::optional<double> room_for(Holding holding, const Library& library) {
  std::optional<double> room;
  for (std::size_t resource = 0; resource < resource_count; ++resource) {
    const Supply& supply = library.resources[as<Resource>(resource)];
    if (!supply.ceiling || supply.costs[holding] <= 0) continue;
    const double fit = static_cast<double>(*supply.ceiling - supply.base) / static_cast<double>(supply.costs[holding]);
    room = std::min(room.value_or(fit), fit);
  }
  return room;
}

// The calls of a loop's first pass that come before its first cycle, and those of its last that come after the last.
std::pair<Position, Position> span_with_edges(const Trace& trace, const Loop& loop) {
  const Sequence& events = trace[loop.thread()].events;
  Statements statements(trace);
  const NestingPath& inside = statements.path_of(statements.of(events.call(loop.begin())));
  const auto level = std::ranges::find_if(inside, [&](const Nesting& one) {
    return one.depth == loop.source().depth && (one.kind != Nesting::Kind::loop || one.line == loop.source().line);
  });
  const auto is_inside = [&](Position at) {
    return std::cmp_greater(shared_levels(inside, statements.path_of(statements.of(events.call(at)))),
                            level - inside.begin());
  };
  Position begin = loop.begin();
  Position end = loop.end();
  while (begin > 0 && is_inside(begin - 1)) --begin;
  while (end < events.size() && is_inside(end)) ++end;
  return {begin, end};
}

// What those calls made, and the loop did not release.
std::vector<Allocation> kept_from_edges(const Trace& trace, const Loop& loop) {
  const auto [begin, end] = span_with_edges(trace, loop);
  if (begin == loop.begin() && end == loop.end()) return {};
  ResourceUsage usage;
  for_each_lasting_call(trace, trace[loop.thread()].process,
                        [&, first = begin, last = end](EventRef event, const Call& call) {
                          if (event.thread == loop.thread() && event.position >= first && event.position < last)
                            usage.follow(trace, event, call);
                        });
  std::vector<Allocation> kept;
  for (const HeldResource& item : usage.items()) {
    if (!loop.holds(item.made))
      kept.push_back({.last = item, .kept = 1, .teardown = Teardown::one_by_one, .keeps_all = true});
  }
  return kept;
}

class SiteJudge {
 public:
  SiteJudge(const AnalysisInput& input, const Loop& loop, const std::set<std::string>& leaking)
      : input_(input), trace_(input.trace()), loop_(loop), leaking_(leaking) {}

  bool bars_pass(const Allocation& site) const {
    if (site.used_later || site.kept == 0) return false;
    const std::optional<double> room = room_for(site.last.holding, input_.library);
    const std::optional<std::uint64_t> asked = input_.setup.what_if.cycles;
    if (!asked) {
      return room && (site.recurrence == Recurrence::likely || (site.kept < rises_min && comes_round(site))) &&
             finalize_of(trace_, trace_[loop_.thread()].process);
    }
    if (site.growth) return false;
    if (site.recurrence != Recurrence::none || comes_round(site)) return true;
    // Without the source, a set-up on first use looks like a leak that starts anew right after the recording.
    const auto period = static_cast<double>(loop_.cycles() - last_cycle_of(site));
    return room && is_unread(site) && static_cast<double>(site.kept) * static_cast<double>(*asked) / period > *room;
  }

 private:
  const Stack& stack_of(const Allocation& site) const { return trace_.sites[trace_.call(site.last.made).site]; }

  std::size_t last_cycle_of(const Allocation& site) const {
    return loop_.cycle_at(std::clamp<Position>(site.last.made.position, loop_.begin(), loop_.end() - 1));
  }

  bool only_adds(const Allocation& site) const {
    return site.keeps_all && !may_fill_cache(trace_, stack_of(site), loop_.source());
  }

  // The newest object may be freed after the loop, and each earlier one lost.
  bool comes_round(const Allocation& site) const {
    return only_adds(site) && is_due_again(trace_, stack_of(site), loop_, last_cycle_of(site)) &&
           (site.teardown != Teardown::one_by_one || leaking_.contains(place_key(trace_, site.last.made)) ||
            stands_where_none_is_freed(trace_, stack_of(site), loop_.source()));
  }

  bool is_unread(const Allocation& site) const {
    return only_adds(site) && (library_call_of(stack_of(site)) || lacks_source(trace_, stack_of(site), loop_.source()));
  }

  const AnalysisInput& input_;
  const Trace& trace_;
  const Loop& loop_;
  const std::set<std::string>& leaking_;
};

}  // namespace

bool has_acquiring_branch(const Trace& trace) {
  return std::ranges::any_of(trace.sources, [](const SourceFile& file) {
    return std::ranges::count(file.facts, LineFact::Kind::will_acquire, &LineFact::kind) > 0;
  });
}

std::optional<Doubt> doubt_of_seldom_leak(const AnalysisInput& input, std::span<const HeldResource> leaked) {
  std::set<std::string> leaking;
  for (const HeldResource& item : leaked) leaking.insert(place_key(input.trace(), item.made));
  const Program& program = input.program;
  const Cycles* cycles = program.cycles();
  if (cycles == nullptr || (!input.setup.what_if.cycles && cycles->loops.front().source().is_fixed))
    return std::nullopt;
  for (const Loop& main : cycles->loops) {
    const ThreadLoops& loops = program.loops(main.thread());
    for (std::size_t number = 0; number < loops.loops().size(); ++number) {
      const Loop& loop = loops.loops()[number];
      if (!loop.holds({main.thread(), main.begin()})) continue;
      std::vector<Allocation> sites = loops.allocations(number);
      std::set<std::string> in_cycles;
      for (const Allocation& site : sites) in_cycles.insert(place_key(input.trace(), site.last.made));
      std::ranges::copy_if(
          kept_from_edges(input.trace(), loop), std::back_inserter(sites),
          [&](const Allocation& site) { return !in_cycles.contains(place_key(input.trace(), site.last.made)); });
      const SiteJudge judge(input, loop, leaking);
      for (const Allocation& site : sites) {
        if (judge.bars_pass(site)) return Doubt{program, Doubt::Why::seldom_acquired, {}, site.last.made};
      }
    }
  }
  const auto line = first_line_in(input.trace(), cycles->loops.front().source(), LineFact::Kind::will_acquire);
  return line ? std::optional(Doubt{.program = program, .why = Doubt::Why::branch_not_run, .count = *line})
              : std::nullopt;
}

std::optional<EventRef> made_again_later(const AnalysisInput& input, std::span<const HeldResource> leaked) {
  const Trace& trace = input.trace();
  const auto runs_again = [&](const Frame& frame) {
    const SourceFile* file = trace.source_of(frame);
    return file != nullptr && file->start_of(LineFact::Kind::will_run_again, frame.line) != 0;
  };
  const auto found = std::ranges::find_if(leaked, [&](const HeldResource& item) {
    return room_for(item.holding, input.library) && finalize_of(trace, trace[item.made.thread].process) &&
           std::ranges::any_of(trace.sites[trace.call(item.made).site], runs_again);
  });
  return found == leaked.end() ? std::nullopt : std::optional(found->made);
}

}  // namespace mpirewind
