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
#include "replay/analysis/resources/shortages.hpp"
#include "sim/program/loops/cycles.hpp"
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

// It is an error within --cycles, and without that option at most a warning. False if it is not worth either.
bool place_ahead(Diagnosis& diagnosis, const Forecast& forecast, const Setup& setup, std::uint64_t cycle,
                 bool worth_a_warning) {
  const std::optional<std::uint64_t> asked = setup.what_if.cycles;
  diagnosis.evidence = Evidence::predicted;
  if (!asked) diagnosis.severity = Severity::warning;
  diagnosis.basis = CyclesGoOn{forecast.cycles()->count()};
  diagnosis.fail_in_cycle(cycle);
  return asked ? cycle <= *asked : worth_a_warning;
}

void forecast_shortage(const Forecast& forecast, const Setup& setup, Assessment& assessment) {
  const std::vector<Shortage>& all = forecast.shortages();
  const auto first =
      std::ranges::find(all, &forecast.library(), [](const Shortage& one) { return one.ceiling.library; });
  if (first == all.end() || !first->ahead) return;
  const Ceiling ceiling = first->ceiling;
  std::vector<Shortage> shortages;
  std::copy_if(first, all.end(), std::back_inserter(shortages),
               [&](const Shortage& one) { return one.ceiling == ceiling && one.cycle == first->cycle; });
  const std::vector<Loop>& loops = forecast.cycles()->loops;
  const auto loop = std::ranges::find_if(loops, [&](const Loop& one) { return one.holds(first->demand.event); });
  Diagnosis exhaustion =
      exhaustion_of(forecast.program(), setup.placement, shortages, loop == loops.end() ? 0 : loop->begin());
  if (!place_ahead(exhaustion, forecast, setup, first->cycle.value(),
                   ceiling.supply().imposed || exhaustion.blame == Blame::library))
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
    if (place_ahead(overflow, forecast, setup, ahead->cycle, false)) assessment.add(std::move(overflow));
  }
  for (const Encounter& met : forecast.defects()) {
    if (met.library != &forecast.library() || met.cycle <= forecast.cycles()->count()) continue;
    Diagnosis defect = defect_of(program, {&met, 1});
    if (place_ahead(defect, forecast, setup, met.cycle, !met.library->stands_in)) assessment.add(std::move(defect));
  }
  if (auto tags = setup.what_if.cycles ? forecast_high_tags(program, setup) : std::nullopt) {
    tags->basis = CyclesGoOn{forecast.cycles()->count()};
    assessment.add(*std::move(tags));
  }
}

CycleOutlook outlook_of(const Forecast& forecast) {
  const Cycles& cycles = *forecast.cycles();
  CycleOutlook outlook{forecast.program(),
                       cycles.count(),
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

struct UsageSample {
  std::uint64_t cycle = 0;
  std::int64_t descriptors = 0;
  std::int64_t resident = 0;
};

// Those of the statement that has the most, so that each is from the same point of a cycle.
std::vector<UsageSample> samples_of(const Forecast& forecast, ProcessId process) {
  const Trace& trace = forecast.program().trace();
  std::map<std::pair<Function, SiteId>, std::vector<UsageSample>> by_statement;
  for_each_call_of(trace, process, [&](EventRef event, const Call& call) {
    const List& usage = trace.lists[call.usage];
    const auto cycle =
        usage.size() < 2 || usage[0] < 0 || usage[1] < 0 ? std::nullopt : forecast.program().cycle_of(event);
    if (!cycle) return;
    std::vector<UsageSample>& samples = by_statement[{call.function, call.site}];
    if (samples.empty() || samples.back().cycle < *cycle) samples.push_back({*cycle, usage[0], usage[1]});
  });
  const auto most = std::ranges::max_element(by_statement, {}, [](const auto& entry) { return entry.second.size(); });
  return most == by_statement.end() ? std::vector<UsageSample>() : most->second;
}

}  // namespace

void add_failing_cycles(Diagnosis& diagnosis, const Forecast& forecast,
                        const std::function<bool(const Shortage&)>& concerns) {
  std::set<const Library*> listed;
  std::vector<LimitReached>& failing = diagnosis.failing_cycles;
  for (const Shortage& shortage : forecast.shortages()) {
    const Library* library = shortage.ceiling.library;
    if (!shortage.cycle || !concerns(shortage) || !listed.insert(library).second) continue;
    const bool is_first = library == &forecast.library();
    const std::uint64_t cycle = is_first ? diagnosis.first_failing_cycle.value_or(*shortage.cycle) : *shortage.cycle;
    if (is_first) diagnosis.first_failing_cycle = cycle;
    failing.insert(is_first ? failing.begin() : failing.end(), {limit_of(shortage.ceiling), cycle});
  }
}

bool is_balanced(const Forecast& forecast) {
  return forecast.cycles() != nullptr && std::ranges::all_of(forecast.growth(), [](const auto& entry) {
           return programs_own(entry.second, entry.first.scope).counts == Holdings().counts;
         });
}

std::optional<MeasuredGrowth> measured_growth(const Forecast& forecast, const Setup& setup, ProcessId process) {
  const std::vector<UsageSample> samples = samples_of(forecast, process);
  if (samples.size() < 2) return std::nullopt;
  // The first cycles set the library up.
  const UsageSample& from = samples[(samples.size() - 1) / 2];
  const UsageSample& to = samples.back();
  const auto rate = [&](std::int64_t rise) {
    return static_cast<double>(rise) / static_cast<double>(to.cycle - from.cycle);
  };
  const auto growth = forecast.growth().find({Scope::process, raw(process)});
  const auto modelled = [&](Resource resource) {
    const Supply& supply = setup.recorded.resources[resource];
    const std::uint64_t rise =
        growth == forecast.growth().end() ? 0 : supply.use(programs_own(growth->second, Scope::process)) - supply.base;
    return static_cast<double>(rise) / static_cast<double>(forecast.cycles()->steady.size());
  };
  MeasuredGrowth measured{forecast.program().trace().name_of(process),
                          from.cycle,
                          to.cycle,
                          {rate(to.descriptors - from.descriptors), rate(to.resident - from.resident)},
                          setup.recorded.title,
                          {modelled(Resource::descriptors), modelled(Resource::memory)}};
  const std::optional<std::uint64_t> limit = forecast.library().resources[Resource::descriptors].ceiling;
  if (limit && measured.measured.descriptors >= 1 && static_cast<std::uint64_t>(to.descriptors) <= *limit) {
    const double left =
        static_cast<double>(*limit - static_cast<std::uint64_t>(to.descriptors)) / measured.measured.descriptors;
    measured.descriptors_last = {*limit, to.cycle + static_cast<std::uint64_t>(std::min(left, 1e18))};
  }
  return measured;
}

bool connects_jobs(const Trace& trace) {
  return calls_any(trace, [](const Semantics& meaning) { return connects(meaning.action); });
}

void forecast_cycles(AnalysisInput& input, Assessment& assessment) {
  const WhatIf& what_if = input.setup.what_if;
  if (!what_if.cycles && what_if.limits.empty() && !connects_jobs(input.trace())) return;
  if (input.program.cycles() == nullptr) {
    if (what_if.cycles) throw InputError(no_repeating_part);
    return assessment.notes.push_back(NoCycles{});
  }
  // Calls that are missing may have released anything.
  if (std::ranges::any_of(input.trace().gaps, &Gap::hole)) return;
  const Forecast& forecast = input.forecast();
  const bool replayed = input.purpose == Purpose::what_if && what_if.cycles;
  if (!replayed) add_forecasts(forecast, input.setup, assessment);
  for (Diagnosis& one : assessment.diagnoses) {
    if (one.blame == Blame::library && one.first_failing_cycle && is_balanced(forecast))
      one.remarks.emplace_back(BalancedCycles{});
  }
  assessment.notes.emplace_back(outlook_of(forecast));
  const ProcessId leader = input.program.process_of(forecast.cycles()->loops.front().thread());
  if (auto growth = measured_growth(forecast, input.setup, leader)) assessment.notes.emplace_back(*std::move(growth));
}

}  // namespace mpirewind
