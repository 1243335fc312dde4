#include "replay/analysis/resources/forecast.hpp"

#include <algorithm>
#include <set>

#include "models/limits.hpp"
#include "replay/analysis/resources/paced_run.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

// Counted from 0, as a Trend does.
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
  const Trend empty(cycles()->steady);
  BufferTrends& trends = buffer_trends_.try_emplace(use.attach, BufferTrends{empty, empty, use.room}).first->second;
  trends.bytes.note(*cycle, static_cast<std::int64_t>(use.needed.count), use.send);
  trends.messages.note(*cycle, static_cast<std::int64_t>(use.messages), use.send);
}

void Forecast::follow(const Demand& demand) {
  if (program_.trace().census.unusual_outcomes && program_.call(demand.event).outcome != Outcome::returned) {
    failed_demands_.push_back(demand);
  }
  const auto cycle = cycle_index(program_, demand.event);
  if (!cycle || !Trend::heeds(cycles()->steady, *cycle)) return;
  Trends& trends = trends_[demand.holder];
  trends.of_holdings.resize(holding_count, Trend(cycles()->steady));
  trends.of_ceilings.resize(ceilings_.size(), Trend(cycles()->steady));
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    trends.of_holdings[holding].note(*cycle, demand.held.counts[holding], demand.event);
  }
  for (std::size_t number = 0; number < ceilings_.size(); ++number) {
    if (scope_of(ceilings_[number].resource) != demand.holder.scope) continue;
    const std::uint64_t use = ceilings_[number].supply().use(demand.held);
    trends.of_ceilings[number].note(*cycle, static_cast<std::int64_t>(use), demand.event);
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
  for (const auto& [holder, trends] : trends_) look_ahead(holder, trends);
  trends_.clear();
  std::ranges::stable_sort(shortages_, {}, [](const Shortage& one) { return std::pair(one.ahead, one.cycle); });
  std::set<std::tuple<const Library*, Resource, Holder>> listed;
  std::erase_if(shortages_, [&](const Shortage& one) {
    return disproved.contains({one.ceiling.library, one.ceiling.resource}) ||
           !listed.emplace(one.ceiling.library, one.ceiling.resource, one.demand.holder).second;
  });
}

void Forecast::look_ahead(Holder holder, const Trends& trends) {
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    if (const std::int64_t growth = trends.of_holdings[holding].growth()) growth_[holder].counts[holding] = growth;
  }
  for (std::size_t number = 0; number < ceilings_.size(); ++number) {
    const auto crossing = trends.of_ceilings[number].crossing(ceilings_[number].limit());
    if (!crossing) continue;
    Demand demand{crossing->event, holder};
    for (std::size_t holding = 0; holding < holding_count; ++holding)
      demand.held.counts[holding] =
          static_cast<std::int64_t>(trends.of_holdings[holding].peak_after(crossing->periods));
    shortages_.push_back({ceilings_[number], demand, crossing->cycle, true});
  }
}

void Forecast::foresee_overflow() {
  for (const auto& [attach, trends] : buffer_trends_) {
    const auto crossing = trends.bytes.crossing(trends.room.count);
    if (!crossing || (overflow_ && overflow_->cycle <= crossing->cycle)) continue;
    const Bytes needed{trends.bytes.peak_after(crossing->periods)};
    overflow_ = {{crossing->event, attach, trends.room, needed, trends.messages.peak_after(crossing->periods)},
                 crossing->cycle};
  }
}

void Forecast::foresee_by_count(const Encounter& suspected) {
  const Trigger& trigger = suspected.defect->trigger;
  if (trigger.after == 0 || trigger.algorithm) return;
  const Trace& trace = program_.trace();
  std::set<ProcessId> processes;
  for (const Loop& loop : cycles()->loops) processes.insert(trace[loop.thread()].process);
  std::optional<Crossing> first;
  for (const ProcessId process : processes) {
    Trend calls(cycles()->steady);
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
