// What the recorded cycles come to if they go on, as diagnoses and notes.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/analysis/arguments/tag_bounds.hpp"
#include "replay/analysis/arguments/tag_collisions.hpp"
#include "replay/analysis/resources/samples.hpp"
#include "replay/analysis/resources/seldom_leaks.hpp"
#include "replay/analysis/resources/shortages.hpp"
#include "sim/program/bindings/relative_tags.hpp"
#include "sim/program/growth/source_evidence.hpp"
#include "sim/program/loops/cycles.hpp"
#include "sim/program/loops/main_loop.hpp"
#include "traces/census.hpp"
#include "traces/error.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

// What the program holds, without what libraries keep of ended jobs and what depends on the order.
Holdings programs_own(Holdings held, Scope scope) {
  for (const Holding holding : {Holding::unexpected_message, Holding::unexpected_byte, Holding::live_process,
                                Holding::live_job, Holding::started_process, Holding::started_job}) {
    held[holding] = 0;
  }
  return scope == Scope::node ? Holdings() : held;
}

auto first_shortage(const Forecast& forecast) {
  return std::ranges::find(forecast.shortages(), &forecast.library(),
                           [](const Shortage& one) { return one.ceiling.library; });
}

void forecast_shortage(const Forecast& forecast, const Setup& setup, Assessment& assessment) {
  const std::vector<Shortage>& all = forecast.shortages();
  const auto first = first_shortage(forecast);
  if (first == all.end() || !first->ahead) return;
  const Ceiling ceiling = first->ceiling;
  std::vector<Shortage> shortages;
  std::copy_if(first, all.end(), std::back_inserter(shortages),
               [&](const Shortage& one) { return one.ceiling == ceiling && one.cycle == first->cycle; });
  const std::vector<Loop>& loops = forecast.cycles()->loops;
  const auto loop = std::ranges::find_if(loops, [&](const Loop& one) { return one.holds(first->demand.event); });
  Diagnosis exhaustion =
      exhaustion_of(forecast.program(), setup.placement, shortages, loop == loops.end() ? 0 : loop->begin());
  if (!place_ahead(exhaustion, *forecast.cycles(), setup, first->cycle.value(), first->range) &&
      (setup.what_if.cycles || (!ceiling.supply().imposed && exhaustion.blame != Blame::library)))
    return;
  exhaustion.usage = forecast.use_by_cycle(*first);
  add_failing_cycles(exhaustion, forecast,
                     [&](const Shortage& one) { return one.ceiling.resource == ceiling.resource; });
  assessment.add(std::move(exhaustion));
}

void add_forecasts(const Forecast& forecast, const Setup& setup, Assessment& assessment) {
  const Program& program = forecast.program();
  forecast_shortage(forecast, setup, assessment);
  if (const auto& ahead = forecast.overflow()) {
    Diagnosis overflow = overflow_of(program, setup, {&ahead->use, 1});
    if (place_ahead(overflow, *forecast.cycles(), setup, ahead->cycle)) assessment.add(std::move(overflow));
  }
  for (const Encounter& met : forecast.defects()) {
    if (met.library != &forecast.library() || met.cycle <= forecast.cycles()->count()) continue;
    Diagnosis defect = defect_of(program, {&met, 1});
    if (place_ahead(defect, *forecast.cycles(), setup, met.cycle) || (!setup.what_if.cycles && !met.library->stands_in))
      assessment.add(std::move(defect));
  }
  auto tags = setup.what_if.cycles ? forecast_high_tags(program, setup) : std::nullopt;
  if (tags && place_ahead(*tags, *forecast.cycles(), setup, tags->cycle.value())) assessment.add(*std::move(tags));
}

CycleOutlook outlook_of(const Forecast& forecast) {
  const Cycles& cycles = *forecast.cycles();
  CycleOutlook outlook{forecast.program(),
                       cycles.count(),
                       cycles.loops.front().source(),
                       {cycles.loops.front().thread(), cycles.loops.front().begin()},
                       cycles.steady.size()};
  Holdings most;
  for (const auto& [holder, growth] : forecast.growth())
    std::ranges::transform(most.counts, programs_own(growth, holder.scope).counts, most.counts.begin(),
                           std::ranges::max);
  if (!is_balanced(forecast)) outlook.added = most;
  std::set<const Library*> listed;
  const auto add = [&](const Library* library, std::uint64_t cycle, const KnownDefect* defect, const Limit& limit) {
    if (listed.insert(library).second)
      outlook.failures.push_back(
          {library->title, cycle, limit, defect == nullptr ? std::nullopt : std::optional(defect->workaround)});
  };
  for (const Shortage& shortage : forecast.shortages()) {
    const auto sooner = std::ranges::find(forecast.defects(), shortage.ceiling.library, &Encounter::library);
    if (!shortage.cycle || (sooner != forecast.defects().end() && sooner->cycle < *shortage.cycle)) continue;
    add(shortage.ceiling.library, *shortage.cycle, defect_behind(forecast.program().trace(), shortage),
        limit_of(shortage.ceiling));
  }
  for (const Encounter& foreseen : forecast.defects()) add(foreseen.library, foreseen.cycle, foreseen.defect, {});
  return outlook;
}

// A replay repeats the late cycles as they were, which is not how growth goes on that speeds up, may stop or is seldom.
void correct_replay(const Forecast& forecast, const Setup& setup, Assessment& assessment) {
  const auto first = first_shortage(forecast);
  if (first == forecast.shortages().end() || !first->ahead) return;
  const auto is_of_it = [&](const Diagnosis& one) {
    const auto* replayed = cause_as<Exhaustion>(one);
    return replayed != nullptr && one.blame != Blame::fault && replayed->limit.resource == first->ceiling.resource;
  };
  const bool was_missed =
      std::ranges::none_of(assessment.diagnoses, [](const Diagnosis& one) { return one.severity == Severity::error; });
  if (!first->accelerates && !first->range && !was_missed) return;
  std::erase_if(assessment.diagnoses, is_of_it);
  forecast_shortage(forecast, setup, assessment);
}

}  // namespace

bool place_ahead(Diagnosis& diagnosis, const Cycles& cycles, const Setup& setup, std::uint64_t cycle,
                 const std::optional<FailsWithin>& range) {
  const std::optional<std::uint64_t> asked = setup.what_if.cycles;
  diagnosis.evidence = Evidence::predicted;
  diagnosis.basis = CyclesGoOn{cycles.count(), cycles.loops.front().source()};
  diagnosis.fail_in_cycle(cycle);
  if (range) diagnosis.remarks.emplace_back(*range);
  if (!asked) diagnosis.severity = Severity::warning;
  const PassCount passes = cycles.loops.front().source().passes;
  if (asked && (cycle > *asked || (range && !range->latest) || passes.may_be_more))
    diagnosis.make_possible(diagnosis.basis);
  // All recorded cycles may have been one pass.
  return asked && (range ? range->earliest : cycle) / (passes.may_be_fewer ? cycles.count() : 1) <= *asked;
}

void add_failing_cycles(Diagnosis& diagnosis, const Forecast& forecast,
                        const std::function<bool(const Shortage&)>& concerns) {
  std::set<const Library*> listed;
  std::vector<LimitReached>& failing = diagnosis.failing_cycles;
  for (const Shortage& shortage : forecast.shortages()) {
    const Library* library = shortage.ceiling.library;
    if (!shortage.cycle || !concerns(shortage) || !listed.insert(library).second) continue;
    const bool is_first = library == &forecast.library();
    const std::uint64_t cycle = is_first ? diagnosis.first_failing_cycle.value_or(*shortage.cycle) : *shortage.cycle;
    if (is_first && shortage.range && !diagnosis.first_failing_cycle) diagnosis.remarks.emplace_back(*shortage.range);
    if (is_first) diagnosis.first_failing_cycle = cycle;
    failing.insert(is_first ? failing.begin() : failing.end(), {limit_of(shortage.ceiling), cycle});
  }
}

bool is_balanced(const Forecast& forecast) {
  return forecast.cycles() != nullptr && std::ranges::all_of(forecast.growth(), [](const auto& entry) {
           return programs_own(entry.second, entry.first.scope).counts == Holdings().counts;
         });
}

double modelled_rate(const Forecast& forecast, const Setup& setup, ProcessId process, Resource resource) {
  const auto growth = forecast.growth().find({Scope::process, raw(process)});
  if (growth == forecast.growth().end()) return 0;
  const Supply& supply = setup.recorded.resources[resource];
  return static_cast<double>(supply.use(programs_own(growth->second, Scope::process)) - supply.base) /
         static_cast<double>(forecast.cycles()->steady.size());
}

std::optional<MeasuredGrowth> measured_growth(const Forecast& forecast, const Setup& setup, ProcessId process) {
  const Program& program = forecast.program();
  const std::vector<UsageSample> descriptors =
      of_one_statement(program, samples_of(program, process, Usage::descriptors));
  std::vector<UsageSample> memory = of_one_statement(program, samples_of(program, process, Usage::private_bytes));
  if (memory.empty()) memory = of_one_statement(program, samples_of(program, process, Usage::resident_bytes));
  if (descriptors.size() < 2 || memory.size() < 2) return std::nullopt;
  // The first cycles set the library up.
  const auto middle = [](const std::vector<UsageSample>& samples) { return samples[(samples.size() - 1) / 2]; };
  if (middle(memory).amount >= memory.back().amount && middle(descriptors).amount >= descriptors.back().amount)
    return std::nullopt;
  return MeasuredGrowth{
      program.trace().name_of(process),
      middle(memory).cycle,
      memory.back().cycle,
      {rate_between(middle(descriptors), descriptors.back()), rate_between(middle(memory), memory.back())},
      setup.recorded.title,
      {modelled_rate(forecast, setup, process, Resource::descriptors),
       modelled_rate(forecast, setup, process, Resource::memory)}};
}

bool connects_jobs(const Trace& trace) {
  return calls_any(trace, [](const Semantics& meaning) { return connects(meaning.action); });
}

void forecast_cycles(AnalysisInput& input, Assessment& assessment) {
  const WhatIf& what_if = input.setup.what_if;
  if (!what_if.cycles && !what_if.cycle_at && what_if.limits.empty() && !connects_jobs(input.trace())) return;
  if (input.program.cycles() == nullptr) {
    if (what_if.cycles) throw InputError(no_repeating_part);
    return assessment.notes.push_back(NoCycles{});
  }
  // Calls that are missing may have released anything.
  if (std::ranges::any_of(input.trace().gaps, &Gap::hole)) return;
  const Forecast& forecast = input.forecast();
  const bool replayed = input.purpose == Purpose::what_if && what_if.cycles;
  (replayed ? correct_replay : add_forecasts)(forecast, input.setup, assessment);
  const LoopSource& loop = forecast.cycles()->loops.front().source();
  const std::size_t recorded = forecast.cycles()->count();
  for (Diagnosis& one : assessment.diagnoses) {
    if (one.cycle && !std::holds_alternative<CyclesGoOn>(one.basis)) {
      one.remarks.emplace_back(CountedIn{loop});
      if (replayed && loop.passes.may_be_more && one.cycle > recorded && one.severity == Severity::error)
        one.make_possible(CyclesGoOn{recorded, loop});
    }
    if (cause_as<HighTag>(one) != nullptr && one.cycle > recorded &&
        (input.program.relative_tags().bound_was_asked_for() ||
         may_wrap_tag(input.trace(), input.trace().sites[one.program.call(one.calls.front().event).site], loop))) {
      one.make_possible(CyclesGoOn{recorded, loop});
      one.remarks.emplace_back(MayBeBounded{Bound::wrapping});
    }
    if (one.blame == Blame::library && one.first_failing_cycle && is_balanced(forecast))
      one.remarks.emplace_back(BalancedCycles{});
  }
  const bool asks_more = what_if.cycles > recorded;
  if (asks_more && !replayed) doubt_colliding_tags(input.program, *what_if.cycles, assessment);
  if (asks_more) doubt_falling_tags(input.program, *what_if.cycles, assessment);
  if (auto doubt = asks_more ? doubt_of_seldom_leak(input) : std::nullopt) {
    assessment.doubts.push_back(*std::move(doubt));
  } else {
    assessment.notes.emplace_back(outlook_of(forecast));
  }
  const ProcessId leader = input.program.process_of(forecast.cycles()->loops.front().thread());
  if (auto growth = measured_growth(forecast, input.setup, leader)) assessment.notes.emplace_back(*std::move(growth));
}

void note_unseen_passes(AnalysisInput& input, Assessment& assessment) {
  for (Diagnosis& one : assessment.diagnoses) {
    const Cycles* cycles = one.first_failing_cycle ? input.program.cycles() : nullptr;
    if (cycles != nullptr && !cycles->loops.front().source().passes.is_known())
      one.remarks.emplace_back(UnseenPasses{cycles->loops.front().source().passes, cycles->count()});
  }
}

}  // namespace mpirewind
