#include "replay/analysis/resources/wording.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "replay/analysis/hangs/phrases.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

// The rank counts for which a report says whether they meet a defect too.
constexpr std::uint32_t rank_counts_listed = 16;

std::string count_of(Holding holding, std::int64_t count) {
  const std::string noun(noun_of(holding));
  const std::string plural = noun + (noun.ends_with("child") ? "ren" : noun.ends_with('s') ? "es" : "s");
  return format_count(static_cast<std::uint64_t>(count), noun, plural);
}

std::string in_a_row(const std::vector<std::string>& parts) {
  std::string text;
  for (std::size_t nth = 0; nth < parts.size(); ++nth)
    text += (nth == 0 ? "" : nth + 1 == parts.size() ? " and " : ", ") + parts[nth];
  return text;
}

Holding dearest_holding(const Breach& breach) {
  std::array<std::int64_t, holding_count> shares{};
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    shares[holding] = breach.ceiling.supply().costs.counts[holding] * breach.demand.held.counts[holding];
  }
  return as<Holding>(std::ranges::max_element(shares) - shares.begin());
}

// A call of the statement that made the most of what the process holds when it makes the demand.
EventRef chief_acquirer(const Trace& trace, const Demand& demand, Holding holding, Position since) {
  ResourceUsage usage;
  bool reached = false;
  for_each_call_of(trace, as<ProcessId>(demand.account.number), [&](EventRef event, const Call& call) {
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

std::string who_runs_out(const Trace& trace, const Placement& placement, std::span<const Breach> breaches) {
  const Account first = breaches.front().demand.account;
  if (first.scope == Scope::run) return "the run";
  if (first.scope == Scope::node) {
    const bool launcher = breaches.front().ceiling.resource == Resource::launcher_descriptors;
    if (placement.node_count() == 1) return launcher ? "the launcher" : "the node";
    return (launcher ? "the launcher on " : "") + placement.name_of(as<NodeId>(first.number));
  }
  std::vector<ProcessId> processes;
  for (const Breach& breach : breaches) processes.push_back(as<ProcessId>(breach.demand.account.number));
  std::ranges::sort(processes);
  return describe(trace, processes, 4);
}

void explain_source(Finding& finding, const Trace& trace, const Breach& breach, Position since) {
  const Demand& demand = breach.demand;
  const Holding holding = dearest_holding(breach);
  if (holding == Holding::unexpected_message || holding == Holding::unexpected_byte) {
    finding.advice.emplace_back("post the receives earlier, or pace the sender with MPI_Ssend now and then");
  } else if (is_launch(demand)) {
    finding.advice.emplace_back("start fewer processes on each node");
  } else if (demand.account.scope != Scope::process) {
    finding.advice.emplace_back("dismiss children with MPI_Comm_disconnect, and let them end, before spawning more");
  } else {
    const EventRef acquirer = chief_acquirer(trace, demand, holding, since);
    const Call call = trace[acquirer].call;
    if (call.site != trace[demand.event].call.site || call.function != trace[demand.event].call.function) {
      finding.sites.push_back(site_at(trace, acquirer));
    }
    finding.advice.push_back(fmt::format("release each {} from {} with {} once it is no longer needed",
                                         noun_of(holding), call_at(trace, acquirer), releaser_of(holding, call)));
  }
  const Resource resource = breach.ceiling.resource;
  if (resource == Resource::descriptors || resource == Resource::launcher_descriptors) {
    finding.advice.emplace_back("raise `ulimit -n` before starting the job");
  }
}

void explain_algorithm(Finding& finding, const Program& program, const Library& library, const Encounter& encounter) {
  const Trigger& trigger = encounter.defect->trigger;
  const Call call = program.call(encounter.event);
  std::vector<std::string> struck;
  std::uint32_t spared = 0;
  for (std::uint32_t ranks = 2; ranks <= std::max(rank_counts_listed, encounter.ranks); ++ranks) {
    if (!meets(trigger, library, program, call, ranks)) {
      if (spared == 0 || ranks < encounter.ranks) spared = ranks;
    } else if (ranks <= rank_counts_listed) {
      struck.push_back(std::to_string(ranks));
    }
  }
  std::string choice = fmt::format("on {} ranks the library chooses the {} algorithm", format_count(encounter.ranks),
                                   name_of(*trigger.algorithm));
  if (spared != 0) {
    choice +=
        fmt::format("; on {} it chooses {}, which is sound", format_count(spared),
                    name_of(library.collectives.choose(shape_of(program.trace(), call, spared, program.scale()))));
  }
  finding.notes.push_back(choice);
  if (!struck.empty())
    finding.notes.push_back(
        fmt::format("of the rank counts up to {}, it strikes at {}", rank_counts_listed, in_a_row(struck)));
}

}  // namespace

std::string describe(const Ceiling& ceiling) {
  return fmt::format("{} {}{}", format_amount(ceiling.resource, ceiling.limit()),
                     is_size(ceiling.resource) ? "of " : "", noun_of(ceiling.resource));
}

std::string describe(const Holdings& held) {
  std::vector<std::string> parts;
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    if (held.counts[holding] > 0) parts.push_back(count_of(as<Holding>(holding), held.counts[holding]));
  }
  return in_a_row(parts);
}

void add_site(Finding& finding, const Trace& trace, EventRef event) {
  finding.sites.push_back(site_at(trace, event));
  if (finding.culprits.empty() || finding.culprits.back() != finding.sites.back().process)
    finding.culprits.push_back(finding.sites.back().process);
}

void place_in_cycle(Finding& finding, std::optional<std::uint64_t> cycle) {
  finding.first_failing_cycle = cycle;
  if (cycle) finding.summary += ", in cycle " + format_count(*cycle);
}

const KnownDefect* defect_behind(const Trace& trace, const Breach& breach) {
  const Supply& supply = breach.ceiling.supply();
  Holdings living = breach.demand.held;
  living[Holding::started_process] = living[Holding::live_process];
  living[Holding::started_job] = living[Holding::live_job];
  if (supply.use(living) > breach.ceiling.limit() ||
      living[Holding::live_job] * 2 > breach.demand.held[Holding::started_job])
    return nullptr;
  const std::vector<KnownDefect>& defects = breach.ceiling.library->defects;
  const auto defect = std::ranges::find_if(defects, [&](const KnownDefect& one) {
    return one.trigger.exhausts == breach.ceiling.resource && one.trigger.allowed_by(trace) &&
           one.trigger.names(trace[breach.demand.event].call.function);
  });
  return defect == defects.end() ? nullptr : &*defect;
}

void blame_defect(Finding& finding, const Library& library, const KnownDefect& defect) {
  finding.blame = Blame::library;
  finding.notes.push_back(fmt::format("{} {}", library.title, defect.effect));
  finding.notes.push_back(fmt::format("this is the known defect {}{}", defect.name,
                                      defect.versions.empty() ? "" : ", in versions " + defect.versions));
  if (!defect.source.empty()) finding.notes.push_back(defect.source);
  finding.advice.clear();
  if (!defect.workaround.empty()) finding.advice.push_back(defect.workaround);
}

Finding describe_exhaustion(const Trace& trace, const Placement& placement, std::span<const Breach> breaches,
                            Position since) {
  const auto& [ceiling, demand] = breaches.front();
  Finding finding{.kind = Kind::exhaustion};
  std::vector<EventRef> events;
  for (const Breach& breach : breaches) events.push_back(breach.demand.event);
  std::ranges::sort(events);
  const bool is_call = !is_launch(demand);
  for (const EventRef event : events) {
    if (is_call) add_site(finding, trace, event);
  }
  const bool of_process = demand.account.scope == Scope::process;
  const bool own_call = of_process && trace[demand.event.thread].process == as<ProcessId>(demand.account.number);
  const std::string when =
      !is_call ? "as the job starts"
               : "in " + site_at(trace, demand.event).call + (own_call ? "" : " of " + who(trace, demand.event));
  finding.summary = fmt::format("{} run{} out of {} {}", who_runs_out(trace, placement, breaches),
                                of_process && breaches.size() > 1 ? "" : "s", noun_of(ceiling.resource), when);
  Holdings costly = demand.held;
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    if (ceiling.supply().costs.counts[holding] == 0) costly.counts[holding] = 0;
  }
  finding.notes.push_back(fmt::format(
      "it needs {} for {}", format_amount(ceiling.resource, ceiling.supply().use(demand.held)), describe(costly)));
  if (const KnownDefect* defect = defect_behind(trace, breaches.front())) {
    blame_defect(finding, *ceiling.library, *defect);
  } else {
    explain_source(finding, trace, breaches.front(), since);
  }
  return finding;
}

Finding describe_overflow(const Trace& trace, std::span<const BufferUse> overflows, Bytes overhead) {
  const BufferUse& use = overflows.front();
  Finding finding{.kind = Kind::exhaustion};
  std::vector<EventRef> sends;
  for (const BufferUse& overflow : overflows) sends.push_back(overflow.send);
  std::ranges::sort(sends);
  std::vector<ThreadId> threads;
  for (const EventRef send : sends) {
    add_site(finding, trace, send);
    threads.push_back(send.thread);
  }
  const bool attached = use.attach.thread != ThreadId::none;
  finding.summary = fmt::format("{} of {} {}", site_at(trace, use.send).call, who(trace, threads),
                                attached ? "finds no room in the attached buffer" : "finds no buffer attached");
  finding.notes.push_back(fmt::format("it needs {} for {}, counting {} of MPI_BSEND_OVERHEAD for each",
                                      format_bytes(use.needed), format_count(use.messages, "undelivered message"),
                                      format_bytes(overhead)));
  if (attached)
    finding.notes.push_back(fmt::format("{} attached {}", call_at(trace, use.attach), format_bytes(use.room)));
  finding.advice.emplace_back("attach room for all messages that can be unreceived at once, or use MPI_Isend");
  return finding;
}

Finding describe_defect(const Program& program, const Library& library, std::span<const Encounter> encounters) {
  const Trace& trace = program.trace();
  const Encounter& first = encounters.front();
  const KnownDefect& defect = *first.defect;
  Finding finding{.kind = Kind::library_defect};
  std::vector<EventRef> events;
  for (const Encounter& encounter : encounters) events.push_back(encounter.event);
  std::ranges::sort(events);
  for (const EventRef event : events) add_site(finding, trace, event);
  finding.summary = fmt::format("{} meets a known defect of {}", finding.sites.front().call, library.title);
  blame_defect(finding, library, defect);
  if (defect.trigger.shifted_type) {
    const std::int64_t shift = shift_of_type(trace, program.call(first.event));
    finding.notes.push_back(
        fmt::format("the overrun is {}, by which the datatype's true lower bound differs from its lower bound",
                    format_bytes({static_cast<std::uint64_t>(std::abs(shift))})));
  }
  if (defect.trigger.algorithm) explain_algorithm(finding, program, library, first);
  return finding;
}

}  // namespace mpirewind
