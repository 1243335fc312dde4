// Memory and descriptors that were measured to rise with the main loop, whatever takes them, and when they run out.
#include <algorithm>
#include <cmath>
#include <map>

#include "replay/analysis/analyses.hpp"
#include "replay/analysis/resources/samples.hpp"
#include "replay/analysis/resources/shortages.hpp"
#include "sim/program/growth/source_evidence.hpp"
#include "traces/describe.hpp"
#include "traces/last_calls.hpp"
#include "traces/place.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

// The kernel may count resident pages in batches of 64, and allocators take them in chunks of about that size.
constexpr std::int64_t memory_blur_bytes = 256 << 10;

struct Measure {
  Resource resource;
  Usage item;
  std::int64_t blur;        // of one sample
  std::int64_t clear_rise;  // half of it may be a leak too, which is no more than possible
  std::int64_t least_jump;
};

constexpr std::array measures{
    Measure{Resource::memory, Usage::private_bytes, memory_blur_bytes, 4 * memory_blur_bytes, 4 * memory_blur_bytes},
    Measure{Resource::descriptors, Usage::descriptors, 0, 2, 1}};

struct RisingProcess {
  ProcessId process = ProcessId::none;
  std::vector<UsageSample> samples;
  SteadyRise rise;
};

// An amount that is held in one cycle, and how it goes on.
struct Projection {
  double cycle = 0;
  double amount = 0;
  double rate = 0;
  double slowest = 0;
  double fastest = 0;
  double speed_up = 0;

  void add(const SteadyRise& rise) {
    const double ahead = cycle - static_cast<double>(rise.last.cycle);
    amount += static_cast<double>(rise.last.amount) + ahead * (rise.rate + rise.speed_up * ahead / 2);
    rate += rise.rate + rise.speed_up * ahead;
    slowest += rise.slowest;
    fastest += rise.fastest + rise.speed_up * ahead;
    speed_up += rise.speed_up;
  }

  std::uint64_t first_above(std::uint64_t limit, double at_rate, double gain) const {
    const double room = static_cast<double>(limit) - amount;
    const double cycles =
        gain > 0 && room > 0 ? (std::sqrt(at_rate * at_rate + 2 * gain * room) - at_rate) / gain : room / at_rate;
    return static_cast<std::uint64_t>(std::clamp(std::floor(cycle + cycles) + 1, 1.0, 0x1p62));
  }
};

struct Failure {
  std::uint64_t cycle = 0;
  FailsWithin range;
  Limit limit;
  std::size_t sharers = 0;
  std::uint64_t ceiling = 0;  // what one process's amount has come to by then
};

// Spares finding the loops of a run in which nothing rises. In a long one that takes most of the time, so the first
// hundredth of its calls is taken for its warm-up, unless the user has named the loop.
bool may_rise(const AnalysisInput& input, ProcessId process, const Measure& measure) {
  constexpr Position long_from = 100'000;
  const Trace& trace = input.trace();
  const std::vector<ThreadId>& threads = trace[process].threads;
  std::int64_t least = INT64_MAX;
  std::int64_t most = 0;
  bool rises = false;
  for (const ThreadId thread : threads) {
    const Sequence& events = trace[thread].events;
    const Position warm_up = events.size() < long_from || input.setup.what_if.cycle_at ? 0 : events.size() / 100;
    events.visit_distinct([&](const Call& call, Position chunk) {
      const auto amount = call.usage == ListId::none ? std::nullopt : usage_after(trace, call, measure.item);
      if (!amount || chunk < warm_up) return;
      least = std::min(least, *amount);
      most = std::max(most, *amount);
      rises |= (threads.size() == 1 ? *amount : most) - least >= measure.clear_rise / 2;
    });
  }
  return rises;
}

// Pages of a block that was allocated before, such as a history that is being filled, come to an end with that block.
bool allocates_more(const Trace& trace, const RisingProcess& rising) {
  std::array<std::int64_t, 2> least{INT64_MAX, INT64_MAX};
  for (const UsageSample& sample : rising.samples) {
    const auto allocated = usage_after(trace, trace.call(sample.event), Usage::allocated_bytes);
    if (!allocated) return true;
    if (sample.cycle >= rising.rise.first.cycle) least[0] = std::min(least[0], *allocated);
    if (sample.cycle >= rising.rise.last.cycle) least[1] = std::min(least[1], *allocated);
  }
  return 2 * (least[1] - least[0]) >= rising.rise.last.amount - rising.rise.first.amount;
}

// A library may open a socket to each rank when it first meets it.
bool meets_new_ranks(const Program& program, EventRef event) {
  const ThreadLoops& loops = program.loops(event.thread);
  const auto loop = std::ranges::find_if(loops.loops(), [&](const Loop& one) { return one.holds(event); });
  return loop != loops.loops().end() && loops.tours_ranks(static_cast<std::size_t>(loop - loops.loops().begin()));
}

std::optional<RisingProcess> rise_of(const AnalysisInput& input, ProcessId process, const Measure& measure) {
  const Program& program = input.program;
  if (!may_rise(input, process, measure) || program.cycles() == nullptr) return std::nullopt;
  std::vector<UsageSample> samples = samples_of(program, process, measure.item);
  const std::uint64_t cycles = program.cycles()->count();
  auto rise = steady_rise(samples, cycles);
  if (rise && rise->last.amount - rise->first.amount >= measure.clear_rise / 2) {
    rise = steady_rise(of_one_statement(program, samples), cycles).value_or(*rise);
  } else if (!(rise = rise_in_jumps(samples, cycles, measure.least_jump))) {
    return std::nullopt;
  }
  const double blur = static_cast<double>(measure.blur) / static_cast<double>(rise->last.amount - rise->first.amount);
  rise->slowest *= std::max(1 - blur, blur);
  rise->fastest *= 1 + blur;
  RisingProcess rising{process, std::move(samples), *rise};
  const bool is_bounded = measure.resource == Resource::memory ? !allocates_more(program.trace(), rising)
                                                               : meets_new_ranks(program, rise->last.event);
  return is_bounded ? std::nullopt : std::optional(std::move(rising));
}

std::int64_t peak_in(const RisingProcess& rising, std::uint64_t cycle) {
  std::int64_t peak = 0;
  for (const UsageSample& sample : rising.samples) peak = sample.cycle == cycle ? std::max(peak, sample.amount) : peak;
  return peak;
}

// What the process holds at the worst moment of a cycle, beyond what lasts.
double passing_excess(const RisingProcess& rising) {
  return static_cast<double>(peak_in(rising, rising.rise.last.cycle) - rising.rise.last.amount);
}

// What counts against the limit of a process, and is in none of its samples.
double unsampled_use(const Trace& trace, const RisingProcess& rising, Resource resource) {
  const UsageSample& first = rising.samples.front();
  // The pages of libraries, as they were before the log's own came to count.
  if (resource == Resource::memory)
    return static_cast<double>(
        usage_after(trace, trace.call(first.event), Usage::resident_bytes).value_or(first.amount) - first.amount);
  // If the first cycle shows none, descriptors are opened after a cycle's last call, and only seen in the next.
  for (EventRef before = first.event; first.cycle == 1 && before.position-- > 0;) {
    if (const auto held = usage_after(trace, trace.call(before), Usage::descriptors))
      return *held >= peak_in(rising, 1) ? rising.rise.rate : 0;
  }
  return 0;
}

Failure failure_of(const Projection& projection, const Limit& limit, const SteadyRise& own) {
  const std::uint64_t cycle = projection.first_above(limit.amount, projection.rate, projection.speed_up);
  const std::uint64_t one = projection.first_above(limit.amount, projection.fastest, 2 * projection.speed_up);
  const std::uint64_t other = projection.first_above(limit.amount, projection.slowest, 0) + own.pause;
  const double ahead = static_cast<double>(cycle) - static_cast<double>(own.last.cycle);
  const double reached = static_cast<double>(own.last.amount) + ahead * (own.rate + own.speed_up * ahead / 2);
  return {cycle,
          {std::min({one, other, cycle}), std::max({one, other, cycle})},
          limit,
          0,
          static_cast<std::uint64_t>(std::max(reached, 0.0))};
}

std::optional<Failure> failure_of_process(AnalysisInput& input, const RisingProcess& rising, Resource resource) {
  const Supply& supply = input.library.resources[resource];
  if (!supply.ceiling) return std::nullopt;
  Projection projection{static_cast<double>(rising.rise.last.cycle),
                        passing_excess(rising) + unsampled_use(input.trace(), rising, resource)};
  projection.add(rising.rise);
  Failure failure = failure_of(
      projection, {input.library.title, resource, *supply.ceiling, Limit::Source::model, supply.source}, rising.rise);
  failure.ceiling = *supply.ceiling;
  return failure;
}

// `all` has the steepest first.
std::optional<Failure> failure_of_a_node(AnalysisInput& input, std::span<const RisingProcess> all) {
  const Trace& trace = input.trace();
  const auto setting = std::ranges::find(trace.settings, "PHYSICAL_MEMORY", [](const auto& one) { return one.first; });
  const std::int64_t memory = setting == trace.settings.end() ? 0 : parse_integer(setting->second).value_or(0);
  if (memory <= 0) return std::nullopt;
  std::map<NodeId, std::pair<Projection, std::size_t>> nodes;
  std::map<ProcessId, const RisingProcess*> rises;
  for (const RisingProcess& rising : all) {
    nodes[input.setup.placement.node_of(rising.process)].first.cycle =
        static_cast<double>(input.program.cycles()->count());
    rises[rising.process] = &rising;
  }
  for (std::size_t number = 0; number < trace.processes.size(); ++number) {
    const auto process = as<ProcessId>(number);
    const auto node = nodes.find(input.setup.placement.node_of(process));
    if (node == nodes.end() || input.program.cycles()->jobs.contains(trace[process].job)) continue;
    auto& [projection, sharers] = node->second;
    ++sharers;
    if (rises.contains(process)) {
      projection.add(rises[process]->rise);
      projection.amount += passing_excess(*rises[process]);
    } else if (const auto samples = samples_of(input.program, process, Usage::private_bytes); !samples.empty()) {
      projection.amount += static_cast<double>(samples.back().amount);
    }
  }
  std::optional<Failure> first;
  const Limit limit{input.library.title, Resource::memory, static_cast<std::uint64_t>(memory), Limit::Source::this_run};
  for (const auto& [node, held] : nodes) {
    Failure failure = failure_of(held.first, limit, all.front().rise);
    failure.sharers = held.second;
    if (held.first.rate > 0 && (!first || failure.cycle < first->cycle)) first = failure;
  }
  return first;
}

std::vector<std::uint64_t> amounts_by_cycle(const RisingProcess& rising, std::size_t cycles) {
  std::vector<std::uint64_t> amounts(std::min(cycles, charted_cycles_max));
  auto sample = rising.samples.begin();
  for (std::size_t cycle = 0; cycle < amounts.size(); ++cycle) {
    while (std::next(sample) != rising.samples.end() && std::next(sample)->cycle <= cycle + 1) ++sample;
    amounts[cycle] = static_cast<std::uint64_t>(sample->amount);
  }
  return amounts;
}

void diagnose_rise(AnalysisInput& input, const Measure& measure, std::span<const RisingProcess> all,
                   Assessment& assessment) {
  const Cycles& cycles = *input.program.cycles();
  const Resource resource = measure.resource;
  const RisingProcess& steepest = all.front();
  const bool is_clear = steepest.rise.last.amount - steepest.rise.first.amount >= measure.clear_rise;
  std::optional<Failure> first = resource == Resource::memory ? failure_of_a_node(input, all) : std::nullopt;
  for (const RisingProcess& rising : all) {
    const std::optional<Failure> own = failure_of_process(input, rising, resource);
    if (own && (!first || own->cycle < first->cycle)) first = own;
  }
  const auto between = where_it_rises(input.program, steepest.samples);
  const SteadyRise& rise = steepest.rise;
  RisingUsage cause{resource,
                    cycles.loops.front().source(),
                    rate_between(rise.first, rise.last),
                    rise.first.cycle,
                    rise.last.cycle,
                    between.has_value()};
  Diagnosis diagnosis{input.program, Kind::leak, Severity::warning};
  diagnosis.add_call(between ? between->first : rise.last.event);
  if (between && place_key(input.trace(), between->first) != place_key(input.trace(), between->second))
    diagnosis.add_call(between->second);
  for (const RisingProcess& rising : all) diagnosis.culprits.push_back(rising.process);
  std::ranges::sort(diagnosis.culprits);
  diagnosis.usage = {resource, amounts_by_cycle(steepest, cycles.count())};
  const bool may_be_garbage = is_script(input.trace().sites[input.program.call(rise.last.event).site]);
  if (may_be_garbage) diagnosis.remarks.emplace_back(MayBeBounded{Bound::collector});
  const bool is_memory = resource == Resource::memory;
  const bool may_be_pool = first_line_in(input.trace(), cause.loop,
                                         is_memory ? LineFact::Kind::frees_memory : LineFact::Kind::caches_descriptor)
                               .has_value();
  if (may_be_pool) diagnosis.remarks.emplace_back(MayBeBounded{is_memory ? Bound::unrun_release : Bound::condition});
  if (first) {
    if (!is_clear || may_be_garbage || may_be_pool) first->range.latest.reset();
    cause.limit = first->limit;
    cause.sharers = first->sharers;
    diagnosis.usage->ceiling = first->ceiling;
    const auto range = first->range.earliest == first->range.latest ? std::nullopt : std::optional(first->range);
    Diagnosis exhaustion = diagnosis;
    exhaustion.kind = Kind::exhaustion;
    exhaustion.severity = Severity::error;
    diagnosis.first_failing_cycle = first->cycle;
    if (range) diagnosis.remarks.emplace_back(*range);
    if (place_ahead(exhaustion, cycles, input.setup, first->cycle, range)) {
      diagnosis = std::move(exhaustion);
    } else if (is_clear && input.library.resources[resource].imposed && first->cycle <= cycles.count() &&
               !input.setup.what_if.cycles) {
      diagnosis = std::move(exhaustion);
      diagnosis.severity = Severity::error;
    }
  }
  if (!is_clear && diagnosis.kind == Kind::leak) return;
  // The leak of MPI's objects is a finding of its own, and the library's model foretells their descriptors.
  const double modelled = modelled_rate(input.forecast(), input.setup, steepest.process, resource);
  if (resource == Resource::memory ? diagnosis.kind == Kind::leak && 2 * modelled >= cause.rate
                                   : modelled >= cause.rate)
    return;
  diagnosis.cause = std::move(cause);
  assessment.add(std::move(diagnosis));
}

// Too few for a trend, but enough to run out if they go on. Jobs that connect have a model of their own.
void doubt_few_descriptors(AnalysisInput& input, Assessment& assessment) {
  const std::optional<std::uint64_t> asked = input.setup.what_if.cycles;
  const std::optional<std::uint64_t> ceiling = input.library.resources[Resource::descriptors].ceiling;
  if (!asked || !ceiling || input.program.cycles() == nullptr || *asked <= input.program.cycles()->count() ||
      connects_jobs(input.trace()))
    return;
  const LoopSource& steps = input.program.cycles()->loops.front().source();
  if (const auto line = first_line_in(input.trace(), steps, LineFact::Kind::opens_descriptor))
    return assessment.doubts.push_back(
        {.program = input.program, .why = Doubt::Why::descriptor_not_closed, .count = *line});
  for (const Loop& loop : input.program.cycles()->loops) {
    const ProcessId process = input.program.process_of(loop.thread());
    const std::vector<UsageSample> samples =
        of_one_statement(input.program, samples_of(input.program, process, Usage::descriptors));
    if (samples.empty()) continue;
    const double rate =
        highest_lasting_rate(samples) - modelled_rate(input.forecast(), input.setup, process, Resource::descriptors);
    const auto ahead = static_cast<double>(*asked - input.program.cycles()->count());
    if (rate > 0 && static_cast<double>(samples.back().amount) + rate * ahead >= static_cast<double>(*ceiling))
      return assessment.doubts.push_back({input.program, Doubt::Why::descriptors_rose, {process}});
  }
}

}  // namespace

void diagnose_rising_usage(AnalysisInput& input, Assessment& assessment) {
  const Trace& trace = input.trace();
  if (!trace.census.usage_samples || lacks_calls(trace)) return;
  for (const Measure& measure : measures) {
    std::vector<RisingProcess> all;
    for (std::size_t process = 0; process < trace.processes.size(); ++process) {
      if (auto rising = rise_of(input, as<ProcessId>(process), measure)) all.push_back(*std::move(rising));
    }
    std::ranges::stable_sort(all, std::greater(), [](const RisingProcess& one) { return one.rise.rate; });
    if (!all.empty()) diagnose_rise(input, measure, all, assessment);
    if (all.empty() && measure.resource == Resource::descriptors) doubt_few_descriptors(input, assessment);
  }
}

}  // namespace mpirewind
