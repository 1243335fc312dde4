#include "replay/analysis/resources/shortages.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

Holding dearest_holding(const Shortage& shortage) {
  std::array<std::int64_t, holding_count> shares{};
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    shares[holding] = shortage.ceiling.supply().costs.counts[holding] * shortage.demand.held.counts[holding];
  }
  return as<Holding>(std::ranges::max_element(shares) - shares.begin());
}

// A call of the statement that made the most of what the process holds when it makes the demand.
EventRef chief_acquirer(const Trace& trace, const Demand& demand, Holding holding, Position since) {
  ResourceUsage usage;
  bool reached = false;
  for_each_call_of(trace, as<ProcessId>(demand.holder.number), [&](EventRef event, const Call& call) {
    reached |= event == demand.event;
    if (!reached) usage.follow(trace, event, call);
  });
  std::map<std::pair<Function, SiteId>, std::size_t> counts;
  std::pair chief{std::size_t{0}, demand.event};
  for (const HeldResource& item : usage.items()) {
    if (item.holding != holding || item.made.position < since) continue;
    const Call& call = trace[item.made.thread].events.call(item.made.position);
    chief = std::max(chief, {++counts[{call.function, call.site}], item.made});
  }
  return chief.second;
}

// Sizes count as recorded, since a program that sends more would attach and allocate more too.
Diagnosis at_calls(const Program& program, Kind kind, const auto& items, auto event_of) {
  Diagnosis diagnosis{program.with_scale(1), kind};
  std::vector<EventRef> events(items.size());
  std::ranges::transform(items, events.begin(), event_of);
  std::ranges::sort(events);
  for (const EventRef event : events) diagnosis.add_culprit(event);
  return diagnosis;
}

DefectTriggered::AlgorithmChoice choice_of(const Program& program, Encounter encounter, Algorithm faulty) {
  const Call call = program.call(encounter.event);
  DefectTriggered::AlgorithmChoice choice{encounter.ranks, faulty};
  const std::uint32_t met_with = encounter.ranks;
  for (std::uint32_t ranks = 2; ranks <= std::max(rank_counts_listed, met_with); ++ranks) {
    encounter.ranks = ranks;
    if (!meets_trigger(program, encounter, call)) {
      if (choice.spared_ranks == 0 || ranks < met_with) choice.spared_ranks = ranks;
    } else if (ranks <= rank_counts_listed) {
      choice.struck.push_back(ranks);
    }
  }
  if (choice.spared_ranks != 0)
    choice.spared_algorithm =
        encounter.library->collectives.choose(shape_of(program.trace(), call, choice.spared_ranks, program.scale()));
  return choice;
}

}  // namespace

Limit limit_of(const Ceiling& ceiling) {
  return {ceiling.library->title, ceiling.resource, ceiling.limit(), Limit::Source::model, ceiling.supply().source};
}

const KnownDefect* defect_behind(const Trace& trace, const Shortage& shortage) {
  const Supply& supply = shortage.ceiling.supply();
  Holdings living = shortage.demand.held;
  living[Holding::started_process] = living[Holding::live_process];
  living[Holding::started_job] = living[Holding::live_job];
  if (supply.use(living) > shortage.ceiling.limit() ||
      living[Holding::live_job] * 2 > shortage.demand.held[Holding::started_job])
    return nullptr;
  const std::vector<KnownDefect>& defects = shortage.ceiling.library->defects;
  const auto defect = std::ranges::find_if(defects, [&](const KnownDefect& one) {
    return one.trigger.exhausts == shortage.ceiling.resource && one.trigger.allowed_by(trace) &&
           one.trigger.names(trace.call(shortage.demand.event).function);
  });
  return defect == defects.end() ? nullptr : &*defect;
}

void blame_defect(Diagnosis& diagnosis, const Library& library, const KnownDefect& defect) {
  diagnosis.blame = Blame::library;
  diagnosis.remarks.emplace_back(KnownDefectMet{library.title, defect});
}

Diagnosis exhaustion_of(const Program& program, const Placement& placement, std::span<const Shortage> shortages,
                        Position since) {
  const Ceiling& ceiling = shortages.front().ceiling;
  const Demand& demand = shortages.front().demand;
  const bool of_process = demand.holder.scope == Scope::process;
  Exhaustion cause{.limit = limit_of(ceiling),
                   .needed = ceiling.supply().use(demand.held),
                   .costly = demand.held,
                   .dearest = dearest_holding(shortages.front())};
  for (const Shortage& shortage : shortages) {
    if (of_process) cause.processes.push_back(as<ProcessId>(shortage.demand.holder.number));
  }
  if (!is_launch(demand)) cause.call = demand.event;
  if (demand.holder.scope == Scope::node && placement.node_count() > 1)
    cause.node = placement.name_of(as<NodeId>(demand.holder.number));
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    if (ceiling.supply().costs.counts[holding] == 0) cause.costly.counts[holding] = 0;
  }
  Diagnosis diagnosis = at_calls(program, Kind::exhaustion, shortages.first(cause.call ? shortages.size() : 0),
                                 [](const Shortage& one) { return one.demand.event; });
  if (const KnownDefect* defect = defect_behind(program.trace(), shortages.front())) {
    blame_defect(diagnosis, *ceiling.library, *defect);
  } else if (of_process && cause.dearest != Holding::unexpected_message && cause.dearest != Holding::unexpected_byte) {
    const EventRef acquirer = cause.acquirer.emplace(chief_acquirer(program.trace(), demand, cause.dearest, since));
    cause.retained =
        semantics(program.call(acquirer).function).makes == Object::none && cause.dearest == Holding::communicator;
    if (site_key(program.call(acquirer)) != site_key(program.call(demand.event))) diagnosis.add_call(acquirer);
  }
  diagnosis.cause = std::move(cause);
  return diagnosis;
}

Diagnosis overflow_of(const Program& program, const Setup& setup, std::span<const BufferUse> overflows,
                      BufferOverflow circumstances) {
  Diagnosis diagnosis = at_calls(program, Kind::exhaustion, overflows, &BufferUse::send);
  if (circumstances.only_if_late) diagnosis.severity = Severity::warning;
  circumstances.overhead = setup.recorded.resources.buffer_overhead;
  circumstances.first = overflows.front();
  diagnosis.cause = std::move(circumstances);
  return diagnosis;
}

Diagnosis defect_of(const Program& program, std::span<const Encounter> encounters) {
  const Encounter& first = encounters.front();
  const Library& library = *first.library;
  const Trigger& trigger = first.defect->trigger;
  Diagnosis diagnosis = at_calls(program, Kind::library_defect, encounters, &Encounter::event);
  blame_defect(diagnosis, library, *first.defect);
  DefectTriggered cause{library.title, library.stands_in};
  if (trigger.shifted_type)
    cause.overrun =
        Bytes{static_cast<std::uint64_t>(std::abs(shift_of_type(program.trace(), program.call(first.event))))};
  if (trigger.algorithm) cause.choice = choice_of(program, first, *trigger.algorithm);
  diagnosis.cause = std::move(cause);
  if (library.stands_in) diagnosis.severity = Severity::warning;
  return diagnosis;
}

}  // namespace mpirewind
