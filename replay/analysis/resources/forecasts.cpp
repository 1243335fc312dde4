#include "replay/analysis/resources/forecasts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "replay/analysis/hangs/phrases.hpp"
#include "replay/analysis/resources/wording.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

std::string cause_of(const Shortage& shortage) {
  const Ceiling& ceiling = shortage.ceiling;
  return (ceiling.resource == Resource::launcher_descriptors ? "its launcher has " : "it has ") + describe(ceiling);
}

// What the program holds, without what libraries keep of ended jobs and what depends on the order.
Holdings programs_own(Holdings held, Scope scope) {
  for (const Holding holding : {Holding::unexpected_message, Holding::unexpected_byte, Holding::live_process,
                                Holding::live_job, Holding::started_process, Holding::started_job}) {
    held[holding] = 0;
  }
  return scope == Scope::node ? Holdings() : held;
}

// Ends the finding with when it comes. False if it is not worth a finding.
bool foretell(Finding& finding, const Forecast& forecast, const Setup& setup, std::uint64_t cycle,
              bool worth_a_warning) {
  const std::optional<std::uint64_t> asked = setup.what_if.cycles;
  finding.evidence = Evidence::predicted;
  finding.severity = asked ? Severity::error : Severity::warning;
  finding.basis = fmt::format("if the {} go on alike", format_count(forecast.cycles()->count(), "recorded cycle"));
  place_in_cycle(finding, cycle);
  return asked ? cycle <= *asked : worth_a_warning;
}

std::optional<Finding> foretell_shortage(const Forecast& forecast, const Setup& setup) {
  const Trace& trace = forecast.program().trace();
  const std::vector<Shortage>& all = forecast.shortages();
  const auto first =
      std::ranges::find(all, &forecast.library(), [](const Shortage& one) { return one.ceiling.library; });
  if (first == all.end() || !first->ahead) return std::nullopt;
  const Ceiling ceiling = first->ceiling;
  std::vector<Breach> breaches;
  std::copy_if(first, all.end(), std::back_inserter(breaches),
               [&](const Shortage& one) { return one.ceiling == ceiling && one.cycle == first->cycle; });
  const std::vector<Loop>& strands = forecast.cycles()->strands;
  const auto strand = std::ranges::find_if(strands, [&](const Loop& one) { return one.holds(first->demand.event); });
  Finding finding =
      describe_exhaustion(trace, setup.placement, breaches, strand == strands.end() ? 0 : strand->begin());
  if (!foretell(finding, forecast, setup, *first->cycle, ceiling.supply().imposed || finding.blame == Blame::library))
    return std::nullopt;
  finding.basis += fmt::format("; under {} the ceiling is {} ({})", ceiling.library->title, describe(ceiling),
                               ceiling.supply().source);
  finding.growth = {std::string(noun_of(ceiling.resource)),
                    forecast.use_by_cycle(first->demand.account, ceiling.supply()), ceiling.limit()};
  add_failing_cycles(finding, forecast, [&](const Shortage& one) { return one.ceiling.resource == ceiling.resource; });
  return finding;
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
    const auto cycle = usage.size() < 2 || usage[0] < 0 || usage[1] < 0 ? std::nullopt : forecast.cycle_of(event);
    if (!cycle) return;
    std::vector<UsageSample>& samples = by_statement[{call.function, call.site}];
    if (samples.empty() || samples.back().cycle < *cycle) samples.push_back({*cycle, usage[0], usage[1]});
  });
  const auto most = std::ranges::max_element(by_statement, {}, [](const auto& entry) { return entry.second.size(); });
  return most == by_statement.end() ? std::vector<UsageSample>() : most->second;
}

std::string describe_rates(double descriptors, double resident) {
  return fmt::format("{:.3g} descriptors and {}", descriptors,
                     format_bytes_rounded({static_cast<std::uint64_t>(std::max(resident, 0.0))}));
}

}  // namespace

void add_failing_cycles(Finding& finding, const Forecast& forecast,
                        const std::function<bool(const Shortage&)>& concerns) {
  std::set<const Library*> listed;
  for (const Shortage& shortage : forecast.shortages()) {
    const Library* library = shortage.ceiling.library;
    if (!shortage.cycle || !concerns(shortage) || !listed.insert(library).second) continue;
    const bool is_first = library == &forecast.library();
    const std::uint64_t cycle = is_first ? finding.first_failing_cycle.value_or(*shortage.cycle) : *shortage.cycle;
    if (is_first) finding.first_failing_cycle = cycle;
    finding.failing_cycles.insert(is_first ? finding.failing_cycles.begin() : finding.failing_cycles.end(),
                                  {library->title, cycle, cause_of(shortage)});
  }
}

void add_forecasts(const Forecast& forecast, const Setup& setup, Report& report) {
  if (auto finding = foretell_shortage(forecast, setup)) report.findings.push_back(*std::move(finding));
  if (const auto& overflow = forecast.overflow()) {
    Finding finding =
        describe_overflow(forecast.program().trace(), {&overflow->use, 1}, setup.recorded.resources.buffer_overhead);
    if (foretell(finding, forecast, setup, overflow->cycle, false)) report.findings.push_back(std::move(finding));
  }
  for (const auto& [library, encounter, cycle] : forecast.defects()) {
    if (library != &forecast.library() || cycle <= forecast.cycles()->count()) continue;
    Finding finding = describe_defect(forecast.program(), *library, {&encounter, 1});
    if (!foretell(finding, forecast, setup, cycle, !library->stands_in)) continue;
    if (library->stands_in) finding.severity = Severity::warning;
    report.findings.push_back(std::move(finding));
  }
}

bool is_balanced(const Forecast& forecast) {
  return forecast.cycles() != nullptr && std::ranges::all_of(forecast.growth(), [](const auto& entry) {
           return programs_own(entry.second, entry.first.scope).counts == Holdings().counts;
         });
}

std::vector<std::string> describe_forecast(const Forecast& forecast) {
  const Trace& trace = forecast.program().trace();
  if (forecast.cycles() == nullptr) return {"the trace has no repeating part, so there is nothing to forecast"};
  const Cycles& cycles = *forecast.cycles();
  Holdings most;
  for (const auto& [account, growth] : forecast.growth()) {
    const Holdings own = programs_own(growth, account.scope);
    std::ranges::transform(most.counts, own.counts, most.counts.begin(),
                           [](auto left, auto right) { return std::max(left, right); });
  }
  const Loop& leader = cycles.strands.front();
  const std::string period =
      cycles.steady.size() == 1 ? "each" : fmt::format("every {}", format_count(cycles.steady.size()));
  std::vector<std::string> lines{fmt::format("the main loop has {}, from {}; {}", format_count(cycles.count(), "cycle"),
                                             call_at(trace, {leader.thread, leader.begin()}),
                                             is_balanced(forecast)
                                                 ? "they are balanced, releasing all that they acquire"
                                                 : fmt::format("{} adds {}", period, describe(most)))};
  std::set<const Library*> listed;
  const auto add = [&](const Library* library, std::uint64_t cycle, const KnownDefect* defect,
                       const std::string& cause) {
    if (!listed.insert(library).second) return;
    const std::string why = defect == nullptr ? cause : "a known defect; " + defect->workaround;
    lines.push_back(fmt::format("under {} cycle {} would fail: {}", library->title, format_count(cycle), why));
  };
  for (const Shortage& shortage : forecast.shortages()) {
    const auto sooner = std::ranges::find(forecast.defects(), shortage.ceiling.library, &ForeseenDefect::library);
    if (!shortage.cycle || (sooner != forecast.defects().end() && sooner->cycle < *shortage.cycle)) continue;
    add(shortage.ceiling.library, *shortage.cycle, defect_behind(trace, shortage), cause_of(shortage));
  }
  for (const ForeseenDefect& foreseen : forecast.defects())
    add(foreseen.library, foreseen.cycle, foreseen.encounter.defect, "");
  return lines;
}

std::vector<std::string> describe_measured_growth(const Forecast& forecast, const Setup& setup,
                                                  std::optional<ProcessId> process) {
  if (forecast.cycles() == nullptr) return {};
  const Trace& trace = forecast.program().trace();
  if (!process) process = trace[forecast.cycles()->strands.front().thread].process;
  const std::vector<UsageSample> samples = samples_of(forecast, *process);
  if (samples.size() < 2) return {};
  // The first cycles set the library up.
  const UsageSample& from = samples[(samples.size() - 1) / 2];
  const UsageSample& to = samples.back();
  const auto rate = [&](std::int64_t rise) {
    return static_cast<double>(rise) / static_cast<double>(to.cycle - from.cycle);
  };
  const auto growth = forecast.growth().find({Scope::process, raw(*process)});
  const auto modelled = [&](Resource resource) {
    const Supply& supply = setup.recorded.resources[resource];
    const std::uint64_t rise =
        growth == forecast.growth().end() ? 0 : supply.use(programs_own(growth->second, Scope::process)) - supply.base;
    return static_cast<double>(rise) / static_cast<double>(forecast.cycles()->steady.size());
  };
  const double descriptors = rate(to.descriptors - from.descriptors);
  std::vector<std::string> lines{fmt::format(
      "in cycles {} to {}, {} grew by {} a cycle; the model of {} has {}", format_count(from.cycle),
      format_count(to.cycle), who(trace, *process), describe_rates(descriptors, rate(to.resident - from.resident)),
      setup.recorded.title, describe_rates(modelled(Resource::descriptors), modelled(Resource::memory)))};
  const std::optional<std::uint64_t> limit = forecast.library().resources[Resource::descriptors].ceiling;
  if (limit && descriptors >= 1 && static_cast<std::uint64_t>(to.descriptors) <= *limit) {
    const double left = static_cast<double>(*limit - static_cast<std::uint64_t>(to.descriptors)) / descriptors;
    lines.push_back(fmt::format("at that rate its {} last until cycle {}", format_count(*limit, "descriptor"),
                                format_count(to.cycle + static_cast<std::uint64_t>(std::min(left, 1e18)))));
  }
  return lines;
}

}  // namespace mpirewind
