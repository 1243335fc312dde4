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

// The attached buffers' part of a forecast.
class BufferTrends {
 public:
  explicit BufferTrends(const Program& program) : program_(&program), steady_(program.cycles()->steady) {}

  void note(const BufferUse& use) {
    const auto cycle = cycle_index(*program_, use.send);
    // A buffer that is attached in each cycle is sized in each cycle.
    if (!cycle || !Trend::heeds(steady_, *cycle) || use.attach.thread == ThreadId::none ||
        cycle_index(*program_, use.attach))
      return;
    Series& series = series_.try_emplace(use.attach, Series{Trend(steady_), Trend(steady_), use.room}).first->second;
    series.bytes.note(*cycle, static_cast<std::int64_t>(use.needed.count), use.send);
    series.messages.note(*cycle, static_cast<std::int64_t>(use.messages), use.send);
  }

  std::optional<ForeseenOverflow> first_overflow() const {
    std::optional<ForeseenOverflow> first;
    for (const auto& [attach, series] : series_) {
      const auto crossing = series.bytes.crossing(series.room.count);
      if (!crossing || (first && first->cycle <= crossing->cycle)) continue;
      const auto then = [&](const Trend& trend) {
        return static_cast<std::uint64_t>(trend.peak()) +
               static_cast<std::uint64_t>(trend.growth()) * crossing->periods;
      };
      first = {{crossing->event, attach, series.room, {then(series.bytes)}, then(series.messages)}, crossing->cycle};
    }
    return first;
  }

 private:
  struct Series {
    Trend bytes;
    Trend messages;
    Bytes room;
  };

  const Program* program_;
  CycleRange steady_;
  std::map<EventRef, Series> series_;
};

}  // namespace

Forecast::Forecast(const Program& recording, const Setup& setup, const Library& library)
    : setup_(&setup),
      program_(recording.with_scale(setup.scale())),
      libraries_(libraries_to_compare(library, recording.trace(), setup.what_if)),
      ceilings_(ceilings_of(libraries_)) {
  Ledger ledger(recording.trace(), libraries_, setup.placement);
  ledger.on_demand([this](const Demand& demand) { follow(demand); });
  AttachedBuffers buffers(setup.recorded.resources.buffer_overhead);
  std::optional<BufferTrends> buffer_trends;
  if (cycles() != nullptr) {
    buffer_trends.emplace(program_);
    buffers.on_use([&](const BufferUse& use) { buffer_trends->note(use); });
  }
  std::vector<DefectWatch> watches;
  watches.reserve(libraries_.size());
  std::vector<Observer*> observers{&ledger};
  for (const Library& one : libraries_) {
    if (watches.emplace_back(recording.trace(), one, setup.placement).is_needed()) observers.push_back(&watches.back());
  }
  run(observers, buffers);
  list_shortages(ledger);
  if (cycles() == nullptr) return;
  if (uses_attached_buffer(recording.trace()) && !counts_messages(ceilings_))
    overflow_ = buffer_trends->first_overflow();
  for (std::size_t number = 0; number < libraries_.size(); ++number)
    foresee_defects(libraries_[number], watches[number]);
}

void Forecast::run(std::span<Observer* const> observers, AttachedBuffers& buffers) const {
  const bool late = counts_messages(ceilings_);
  run_paced(program_, late ? library() : setup_->chosen, setup_->placement,
            late ? Pace::late_receivers : Pace::prompt_receivers, buffers, {observers.begin(), observers.end()});
}

void Forecast::follow(const Demand& demand) {
  if (program_.trace().census.unusual_outcomes && program_.call(demand.event).outcome != Outcome::returned) {
    failed_demands_.push_back(demand);
  }
  const auto cycle = cycle_index(program_, demand.event);
  if (!cycle || !Trend::heeds(cycles()->steady, *cycle)) return;
  Trends& trends = trends_[demand.account];
  trends.of_holdings.resize(holding_count, Trend(cycles()->steady));
  trends.of_ceilings.resize(ceilings_.size(), Trend(cycles()->steady));
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    trends.of_holdings[holding].note(*cycle, demand.held.counts[holding], demand.event);
  }
  for (std::size_t number = 0; number < ceilings_.size(); ++number) {
    if (scope_of(ceilings_[number].resource) != demand.account.scope) continue;
    const std::uint64_t use = ceilings_[number].supply().use(demand.held);
    trends.of_ceilings[number].note(*cycle, static_cast<std::int64_t>(use), demand.event);
  }
}

void Forecast::list_shortages(const Ledger& ledger) {
  const auto is_as_recorded = [&](const Ceiling& ceiling) {
    return !ceiling.supply().imposed && was_recorded_on(*ceiling.library, *setup_);
  };
  std::set<std::pair<const Library*, Resource>> disproved;
  for (const Breach& breach : ledger.breaches()) {
    const Ceiling& ceiling = breach.ceiling;
    const bool survived = is_as_recorded(ceiling) && program_.call(breach.demand.event).outcome == Outcome::returned;
    if (survived || (is_launch(breach.demand) && !ceiling.supply().imposed))
      disproved.emplace(ceiling.library, ceiling.resource);
    shortages_.push_back({breach, program_.cycle_of(breach.demand.event)});
  }
  for (const auto& [account, trends] : trends_) look_ahead(account, trends);
  trends_.clear();
  std::ranges::stable_sort(shortages_, {}, [](const Shortage& one) { return std::pair(one.ahead, one.cycle); });
  std::set<std::tuple<const Library*, Resource, Account>> listed;
  std::erase_if(shortages_, [&](const Shortage& one) {
    return disproved.contains({one.ceiling.library, one.ceiling.resource}) ||
           !listed.emplace(one.ceiling.library, one.ceiling.resource, one.demand.account).second;
  });
}

void Forecast::look_ahead(Account account, const Trends& trends) {
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    if (const std::int64_t growth = trends.of_holdings[holding].growth()) growth_[account].counts[holding] = growth;
  }
  for (std::size_t number = 0; number < ceilings_.size(); ++number) {
    const auto crossing = trends.of_ceilings[number].crossing(ceilings_[number].limit());
    if (!crossing) continue;
    Demand demand{crossing->event, account};
    for (std::size_t holding = 0; holding < holding_count; ++holding) {
      const Trend& trend = trends.of_holdings[holding];
      const auto more = static_cast<std::uint64_t>(trend.growth()) * crossing->periods;
      demand.held.counts[holding] = static_cast<std::int64_t>(static_cast<std::uint64_t>(trend.peak()) + more);
    }
    shortages_.push_back({{ceilings_[number], demand}, crossing->cycle, true});
  }
}

void Forecast::foresee_defects(const Library& library, const DefectWatch& watch) {
  for (const KnownDefect* defect : watch.defects()) {
    const auto met = std::ranges::find(watch.encounters(), defect, &Encounter::defect);
    if (met == watch.encounters().end()) {
      if (defect->trigger.after > 0 && !defect->trigger.algorithm) foresee_by_count(library, *defect);
    } else if (const auto cycle = program_.cycle_of(met->event); cycle && !was_recorded_on(library, *setup_)) {
      defects_.push_back({&library, *met, *cycle});
    }
  }
}

void Forecast::foresee_by_count(const Library& library, const KnownDefect& defect) {
  const Trace& trace = program_.trace();
  std::set<ProcessId> processes;
  for (const Loop& loop : cycles()->loops) processes.insert(trace[loop.thread()].process);
  std::optional<Crossing> first;
  for (const ProcessId process : processes) {
    Trend calls(cycles()->steady);
    std::int64_t count = 0;
    for_each_call_of(trace, process, [&](EventRef event, const Call& call) {
      if (call.outcome == Outcome::empty || !meets(defect.trigger, library, program_, call, 0)) return;
      ++count;
      if (const auto cycle = cycle_index(program_, event)) calls.note(*cycle, count, event);
    });
    const auto crossing = calls.crossing(defect.trigger.after);
    if (crossing && (!first || crossing->cycle < first->cycle)) first = crossing;
  }
  if (first) defects_.push_back({&library, {&defect, first->event}, first->cycle});
}

std::vector<std::uint64_t> Forecast::use_by_cycle(Account account, const Supply& supply) const {
  if (cycles() == nullptr) return {};
  std::vector<std::uint64_t> uses(std::min(cycles()->count(), charted_cycles_max));
  Ledger ledger(program_.trace(), std::span(libraries_).first(1), setup_->placement);
  ledger.on_demand([&](const Demand& demand) {
    const auto cycle = demand.account == account ? cycle_index(program_, demand.event) : std::nullopt;
    if (cycle && *cycle < uses.size()) uses[*cycle] = std::max(uses[*cycle], supply.use(demand.held));
  });
  AttachedBuffers buffers(setup_->recorded.resources.buffer_overhead);
  run(std::array<Observer*, 1>{&ledger}, buffers);
  for (std::size_t cycle = 1; cycle < uses.size(); ++cycle) {
    if (uses[cycle] == 0) uses[cycle] = uses[cycle - 1];
  }
  return uses;
}

}  // namespace mpirewind
