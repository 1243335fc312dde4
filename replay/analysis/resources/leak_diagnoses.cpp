// How grave each leak is, and where it leads.
#include <cstdint>
#include <optional>

#include "replay/analysis/analyses.hpp"
#include "replay/analysis/resources/leaks.hpp"
#include "replay/analysis/resources/shortages.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

void add_outlook(Diagnosis& leak, Holding holding, ProcessId process, AnalysisInput& input) {
  const Forecast& forecast = input.forecast();
  const auto concerns = [&](const Shortage& shortage) {
    return shortage.demand.account == Account{Scope::process, raw(process)} &&
           shortage.ceiling.supply().costs[holding] > 0;
  };
  add_failing_cycles(leak, forecast, concerns);
  for (const Shortage& shortage : forecast.shortages()) {
    const bool is_drawn = concerns(shortage) && shortage.ceiling.library == &forecast.library() &&
                          shortage.cycle == leak.first_failing_cycle;
    if (is_drawn && shortage.ceiling.supply().costs[holding] == 1) leak.usage->ceiling = shortage.ceiling.limit();
  }
  if (auto growth = measured_growth(forecast, input.setup, process)) leak.remarks.emplace_back(*std::move(growth));
}

void add_growth(Diagnosis& diagnosis, const Leak& leak, const LeakGrowth& growth, AnalysisInput& input) {
  const Unreleased& unreleased = leak.by_process[growth.unreleased];
  const bool finished = finalize_of(input.trace(), unreleased.process).has_value();
  const bool in_cycles = input.program.cycle_of(unreleased.made[unreleased.made.size() / 2]).has_value();
  cause_as<LeakedObjects>(diagnosis)->growth = {growth.cycles, growth.growing, growth.kept, finished};
  diagnosis.usage = {leak.holding, growth.by_cycle};
  if (in_cycles) add_outlook(diagnosis, leak.holding, unreleased.process, input);
  const std::optional<std::uint64_t> asked = input.setup.what_if.cycles;
  const double stretch = in_cycles && asked && finished
                             ? static_cast<double>(*asked) / static_cast<double>(input.program.cycles()->count())
                             : 1;
  const std::size_t least = finished ? error_cycles_min : unfinished_error_cycles_min;
  // That libraries release a connection whose communicator is freed is measured, if not promised.
  if (leak.holding == Holding::connection ||
      static_cast<double>(growth.growing) * stretch + 1e-6 < static_cast<double>(least))
    return;
  diagnosis.severity = Severity::error;
  if (growth.growing < least) diagnosis.evidence = Evidence::predicted;
}

}  // namespace

void diagnose_leaks(AnalysisInput& input, Assessment& assessment) {
  for (const Leak& leak : find_leaks(input.program, input.setup.what_if.cycles ? 2 : 3)) {
    Diagnosis diagnosis{input.program, Kind::leak, Severity::warning};
    LeakedObjects cause{.holding = leak.holding, .each = leak.by_process.front().made.size()};
    for (const Unreleased& unreleased : leak.by_process) {
      diagnosis.add_culprit(unreleased.made.back());
      cause.total += unreleased.made.size();
      if (cause.each != unreleased.made.size()) cause.each.reset();
    }
    diagnosis.cause = cause;
    if (leak.growth) add_growth(diagnosis, leak, *leak.growth, input);
    assessment.add(std::move(diagnosis));
  }
}

}  // namespace mpirewind
