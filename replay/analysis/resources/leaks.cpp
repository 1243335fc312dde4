#include "replay/analysis/resources/leaks.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <tuple>

#include "replay/analysis/resources/resource_usage.hpp"
#include "replay/diagnosis/place.hpp"
#include "sim/program/final_objects.hpp"
#include "traces/census.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

// Ranks leak alike, so the loops of those with the largest leaks stand for all.
constexpr std::size_t by_process_examined_max = 4;

bool has_acquiring_calls(const Trace& trace) {
  return calls_any(trace, [](const Semantics& meaning) {
    return meaning.makes != Object::none || meaning.form == Form::immediate || meaning.form == Form::persistent;
  });
}

// Those whose record may lack the call that released something.
std::vector<bool> processes_with_gaps(const Trace& trace) {
  std::vector<bool> gapped(trace.processes.size());
  for (const Gap& gap : trace.gaps) {
    if (gap.process != ProcessId::none) gapped[index(gap.process)] = true;
  }
  return gapped;
}

std::vector<HeldResource> left_over(const Trace& trace, ProcessId process) {
  ResourceUsage usage;
  for_each_lasting_call(trace, process, [&](EventRef event, const Call& call) { usage.follow(trace, event, call); });
  std::vector<HeldResource> left;
  for (const HeldResource& item : usage.items()) {
    // Other tools' formats declare communicators and types, and need not show their end.
    const bool unknowable = !trace.blind_spots.empty() && item.holding != Holding::request;
    const bool goes_with_its_comm =
        !left.empty() && left.back().made == item.made && item.holding == Holding::connection;
    if (!unknowable && !goes_with_its_comm) left.push_back(item);
  }
  return left;
}

std::vector<Leak> gather_leaks(const Trace& trace) {
  std::vector<Leak> leaks;
  std::map<std::tuple<Holding, Function, SiteId>, std::size_t> by_site;
  std::map<std::pair<Holding, std::string>, std::size_t> by_line;
  const std::vector<bool> gapped = processes_with_gaps(trace);
  for (std::size_t number = 0; number < trace.processes.size(); ++number) {
    const auto process = as<ProcessId>(number);
    for (const HeldResource& item : gapped[number] ? std::vector<HeldResource>() : left_over(trace, process)) {
      const Call& call = trace[item.made.thread].events.call(item.made.position);
      const auto [site, is_new] = by_site.try_emplace({item.holding, call.function, call.site});
      if (is_new)
        site->second = by_line.try_emplace({item.holding, place_key(trace, item.made)}, leaks.size()).first->second;
      if (site->second == leaks.size()) leaks.push_back({item.holding});
      std::vector<Unreleased>& by_process = leaks[site->second].by_process;
      if (by_process.empty() || by_process.back().process != process) by_process.push_back({process});
      by_process.back().made.push_back(item.made);
    }
  }
  return leaks;
}

// Judges the leaks of a run.
class LeakGrowthFinder {
 public:
  LeakGrowthFinder(const Program& program, std::size_t cycles_min)
      : program_(program), trace_(program.trace()), cycles_min_(cycles_min) {}

  std::optional<LeakGrowth> longest_of(const Leak& leak) {
    std::vector<std::size_t> order(leak.by_process.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](std::size_t unreleased) { return leak.by_process[unreleased].made.size(); });
    order.resize(std::min(order.size(), by_process_examined_max));
    std::optional<LeakGrowth> longest;
    for (const std::size_t unreleased : order) {
      std::optional<LeakGrowth> growth = growth_of(leak.by_process[unreleased]);
      if (!growth || (longest && longest->growing >= growth->growing)) continue;
      growth->unreleased = unreleased;
      longest = std::move(growth);
    }
    return longest;
  }

 private:
  // Spares reading the loops of a thread whose leak is from its first moments.
  bool is_early(const Unreleased& unreleased) const {
    constexpr Position closing_calls = 64;
    const EventRef last = unreleased.made.back();
    return trace_[last.thread].events.size() > 8 * last.position + closing_calls;
  }

  // A loop that only posts requests, or that was over when the record ends, may have been about to be cleared up.
  bool ran_until_the_end(const Loop& loop) const {
    const Sequence& events = trace_[loop.thread()].events;
    bool waits = false;
    for (Position position = loop.start(0); position < loop.start(1); ++position) {
      const Semantics& meaning = semantics(events.call(position).function);
      waits |= meaning.form == Form::blocking && (is_work(meaning) || meaning.action == Action::complete);
    }
    return waits && events.size() - loop.end() <= (loop.end() - loop.begin()) / loop.cycles() + 1;
  }

  std::optional<LeakGrowth> growth_of(const Unreleased& unreleased) {
    const bool finished = finalize_of(trace_, unreleased.process).has_value();
    const std::size_t least = finished ? cycles_min_ : error_cycles_min;
    if (unreleased.made.size() < least || is_early(unreleased)) return std::nullopt;
    const ThreadLoops& loops = program_.loops(unreleased.made.back().thread);
    const auto number = loops.loop_at(unreleased.made[unreleased.made.size() / 2]);
    if (!number || !loops.carries_the_work(*number) || loops.tours_ranks(*number)) return std::nullopt;
    const Loop& loop = loops.loops()[*number];
    if (!finished && !ran_until_the_end(loop)) return std::nullopt;
    LeakGrowth growth{.cycles = loop.cycles(), .by_cycle = std::vector<std::uint64_t>(loop.cycles())};
    std::size_t last = 0;
    std::size_t longest_pause = 0;
    for (const EventRef made : unreleased.made) {
      if (!loop.holds(made)) continue;
      const std::size_t cycle = loop.cycle_at(made.position);
      if (growth.kept++ > 0) longest_pause = std::max(longest_pause, cycle - last);
      if (growth.by_cycle[last = cycle]++ == 0) ++growth.growing;
      // A program that leaks has lost all but its newest handle.
      if (cycle + 1 < loop.cycles() && loops.is_kept_for_later(made)) return std::nullopt;
    }
    // The last cycle often does something of its own.
    const bool still_grows = loop.cycles() - 1 - last <= longest_pause;
    if (growth.growing < least || !still_grows) return std::nullopt;
    growth.by_cycle.resize(std::min(loop.cycles(), charted_cycles_max));
    std::partial_sum(growth.by_cycle.begin(), growth.by_cycle.end(), growth.by_cycle.begin());
    return growth;
  }

  const Program& program_;
  const Trace& trace_;
  std::size_t cycles_min_;
};

}  // namespace

std::vector<Leak> find_leaks(const Program& program, std::size_t cycles_min) {
  const Trace& trace = program.trace();
  std::vector<Leak> leaks = has_acquiring_calls(trace) ? gather_leaks(trace) : std::vector<Leak>();
  LeakGrowthFinder finder(program, cycles_min);
  for (Leak& leak : leaks) {
    leak.growth = finder.longest_of(leak);
    if (leak.growth) continue;
    // A process that did not finish still needs its objects, and MPI_Finalize ends the last connections.
    std::erase_if(leak.by_process, [&](const Unreleased& unreleased) {
      return !finalize_of(trace, unreleased.process) || leak.holding == Holding::connection;
    });
  }
  std::erase_if(leaks, [](const Leak& leak) { return leak.by_process.empty(); });
  return leaks;
}

}  // namespace mpirewind
