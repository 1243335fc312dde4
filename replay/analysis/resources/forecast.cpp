#include "replay/analysis/resources/forecast.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "models/limits.hpp"
#include "replay/analysis/resources/paced_run.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

// Counted from 0.
std::optional<std::size_t> cycle_index(const Program& program, EventRef event) {
  const auto cycle = program.cycle_of(event);
  return cycle ? std::optional<std::size_t>(*cycle - 1) : std::nullopt;
}

}  // namespace

Forecast::Forecast(const Program& recording, const Setup& setup, const Library& library)
    : setup_(&setup),
      program_(recording.with_scale(setup.scale())),
      libraries_(libraries_to_compare(library, recording.trace(), setup.what_if)),
      ceilings_(ceilings_of(libraries_)) {
  HoldingsWatch holdings(recording.trace(), libraries_, setup.placement);
  holdings.on_demand([this](const Demand& demand) { follow(demand); });
  DefectWatch watch(recording.trace(), libraries_, setup.placement);
  run({&holdings, &watch}, [this](const BufferUse& use) { follow(use); });
  list_shortages(holdings);
  if (cycles() == nullptr) return;
  if (uses_attached_buffer(recording.trace()) && !counts_messages(ceilings_)) foresee_overflow();
  for (const Encounter& suspected : watch.defects()) {
    const std::vector<Encounter> met = watch.encounters_of(suspected.defect);
    if (met.empty()) {
      foresee_by_count(suspected);
    } else if (const auto cycle = program_.cycle_of(met.front().event);
               cycle && !was_recorded_on(*suspected.library, setup)) {
      defects_.emplace_back(met.front()).cycle = *cycle;
    }
  }
}

void Forecast::run(std::vector<Observer*> observers, AttachedBuffers::Listener on_use) const {
  const bool late = counts_messages(ceilings_);
  run_paced(program_, *setup_, late ? library() : setup_->chosen, late ? Pace::late_receivers : Pace::prompt_receivers,
            std::move(observers), std::move(on_use));
}

void Forecast::follow(const BufferUse& use) {
  const auto cycle = cycle_index(program_, use.send);
  // A buffer that is attached in each cycle is sized in each cycle.
  if (!cycle || !exists(use.attach) || program_.cycle_of(use.attach)) return;
  BufferRecord& record =
      buffers_.try_emplace(use.attach, BufferRecord{{cycles()->count(), cycles()->steady}}).first->second;
  record.bytes.note(*cycle, static_cast<std::int64_t>(use.needed.count), use.send);
  if (use.needed > record.fullest.needed) record.fullest = use;
}

void Forecast::follow(const Demand& demand) {
  if (program_.trace().census.unusual_outcomes && program_.call(demand.event).outcome != Outcome::returned) {
    failed_demands_.push_back(demand);
  }
  const auto cycle = cycle_index(program_, demand.event);
  if (!cycle) return;
  Record& record = records_[demand.holder];
  if (record.of_holdings.empty())
    record = {{holding_count, CyclePeaks(cycles()->count())}, {ceilings_.size(), SteadyHighs(cycles()->steady)}};
  for (std::size_t holding = index(Holding::unexpected_message); holding < holding_count; ++holding)
    record.of_holdings[holding].note(*cycle, demand.held.counts[holding]);
  if (!cycles()->steady.holds(*cycle)) return;
  std::ranges::transform(record.most.counts, demand.held.counts, record.most.counts.begin(), std::ranges::max);
  for (std::size_t number = 0; number < ceilings_.size(); ++number) {
    if (scope_of(ceilings_[number].resource) != demand.holder.scope) continue;
    const std::uint64_t use = ceilings_[number].supply().use(demand.held);
    record.of_ceilings[number].note(*cycle, static_cast<std::int64_t>(use), demand.event);
  }
}

void Forecast::list_shortages(const HoldingsWatch& holdings) {
  const auto is_as_recorded = [&](const Ceiling& ceiling) {
    return !ceiling.supply().imposed && was_recorded_on(*ceiling.library, *setup_);
  };
  std::set<std::pair<const Library*, Resource>> disproved;
  for (const Shortage& shortage : holdings.shortages()) {
    const Ceiling& ceiling = shortage.ceiling;
    const bool survived = is_as_recorded(ceiling) && program_.call(shortage.demand.event).outcome == Outcome::returned;
    if (survived || (is_launch(shortage.demand) && !ceiling.supply().imposed))
      disproved.emplace(ceiling.library, ceiling.resource);
    shortages_.emplace_back(shortage).cycle = program_.cycle_of(shortage.demand.event);
  }
  for (const auto& [holder, record] : records_) look_ahead(holder, record);
  records_.clear();
  std::ranges::stable_sort(shortages_, {}, [](const Shortage& one) { return std::pair(one.ahead, one.cycle); });
  std::set<std::tuple<const Library*, Resource, Holder>> listed;
  std::erase_if(shortages_, [&](const Shortage& one) {
    return disproved.contains({one.ceiling.library, one.ceiling.resource}) ||
           !listed.emplace(one.ceiling.library, one.ceiling.resource, one.demand.holder).second;
  });
}

std::vector<Forecast::GrowingPart> Forecast::growing_parts(Holder holder, const Record& record) const {
  std::vector<GrowingPart> parts;
  const auto sites = cycles()->growing.find(as<ProcessId>(holder.number));
  if (holder.scope == Scope::process && sites != cycles()->growing.end()) {
    for (const Allocation& site : sites->second) parts.push_back({site.last.holding, site.growth.value()});
  }
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    if (auto law = record.of_holdings[holding].law()) parts.push_back({as<Holding>(holding), *std::move(law)});
  }
  return parts;
}

void Forecast::look_ahead(Holder holder, const Record& record) {
  const std::vector<GrowingPart> parts = growing_parts(holder, record);
  const CycleRange steady = cycles()->steady;
  const auto added_by = [&](std::uint64_t cycle) {
    Holdings added;
    for (const auto& [holding, law] : parts)
      added[holding] += std::llround(std::min(law.at(cycle, steady), 0x1p52)) - law.recorded(steady.end - 1);
    return added;
  };
  if (parts.empty()) return;
  growth_[holder] = added_by(steady.end - 1 + steady.size());
  for (std::size_t number = 0; number < ceilings_.size(); ++number) {
    const Holdings& costs = ceilings_[number].supply().costs;
    const auto crossing_at = [&](Estimate estimate) {
      return record.of_ceilings[number].crossing(ceilings_[number].limit(), [&](std::uint64_t cycle) {
        double grown = 0;
        for (const auto& [holding, law] : parts) {
          if (costs[holding] > 0) grown += static_cast<double>(costs[holding]) * law.at(cycle, steady, estimate);
        }
        return grown;
      });
    };
    const std::optional<CeilingCrossing> crossing = crossing_at(Estimate::likeliest);
    if (!crossing) continue;
    Shortage shortage{
        ceilings_[number], {crossing->event, holder, added_by(crossing->cycle - 1)}, crossing->cycle, true};
    std::ranges::transform(shortage.demand.held.counts, record.most.counts, shortage.demand.held.counts.begin(),
                           std::plus());
    bool is_exact = true;
    for (const auto& [holding, law] : parts) {
      is_exact &= costs[holding] == 0 || (law.is_exact() && !law.may_stop());
      shortage.accelerates |= costs[holding] > 0 && law.accelerates();
    }
    if (!is_exact) {
      const std::optional<CeilingCrossing> latest = crossing_at(Estimate::slowest);
      shortage.range = {std::min(crossing_at(Estimate::fastest).value_or(*crossing).cycle, crossing->cycle),
                        latest ? std::optional(std::max(latest->cycle, crossing->cycle)) : std::nullopt};
    }
    shortages_.push_back(shortage);
  }
}

void Forecast::foresee_overflow() {
  for (const auto& [attach, record] : buffers_) {
    const BufferUse& fullest = record.fullest;
    const auto crossing = record.bytes.crossing(fullest.room.count);
    if (!crossing || (overflow_ && overflow_->cycle <= crossing->cycle)) continue;
    const double share = static_cast<double>(crossing->amount) / static_cast<double>(fullest.needed.count);
    const auto messages = static_cast<std::size_t>(std::round(share * static_cast<double>(fullest.messages)));
    overflow_ = {{crossing->event, attach, fullest.room, {crossing->amount}, messages}, crossing->cycle};
  }
}

void Forecast::foresee_by_count(const Encounter& suspected) {
  const Trigger& trigger = suspected.defect->trigger;
  if (trigger.after == 0 || trigger.algorithm) return;
  const Trace& trace = program_.trace();
  std::set<ProcessId> processes;
  for (const Loop& loop : cycles()->loops) processes.insert(trace[loop.thread()].process);
  std::optional<CeilingCrossing> first;
  for (const ProcessId process : processes) {
    RisingAmount calls(cycles()->count(), cycles()->steady);
    std::int64_t count = 0;
    for_each_call_of(trace, process, [&](EventRef event, const Call& call) {
      if (call.outcome == Outcome::empty || !meets_trigger(program_, suspected, call)) return;
      ++count;
      if (const auto cycle = cycle_index(program_, event)) calls.note(*cycle, count, event);
    });
    const auto crossing = calls.crossing(trigger.after);
    if (crossing && (!first || crossing->cycle < first->cycle)) first = crossing;
  }
  if (first) defects_.push_back({suspected.library, suspected.defect, first->event, 0, first->cycle});
}

UsageByCycle Forecast::use_by_cycle(const Shortage& shortage) const {
  const Supply& supply = shortage.ceiling.supply();
  std::vector<std::uint64_t> uses(std::min(cycles()->count(), charted_cycles_max));
  HoldingsWatch holdings(program_.trace(), std::span(libraries_).first(1), setup_->placement);
  holdings.on_demand([&](const Demand& demand) {
    const auto cycle = demand.holder == shortage.demand.holder ? cycle_index(program_, demand.event) : std::nullopt;
    if (cycle && *cycle < uses.size()) uses[*cycle] = std::max(uses[*cycle], supply.use(demand.held));
  });
  run({&holdings});
  for (std::size_t cycle = 1; cycle < uses.size(); ++cycle) {
    if (uses[cycle] == 0) uses[cycle] = uses[cycle - 1];
  }
  return {shortage.ceiling.resource, std::move(uses), shortage.ceiling.limit()};
}

}  // namespace mpirewind
