#include "replay/timing/profiler.hpp"

#include <algorithm>
#include <iterator>

#include "sim/run/strategies/as_recorded.hpp"
#include "sim/run/timed/unmodelled_time.hpp"

namespace mpirewind {
namespace {

// What a call passes to a collective, a window or a file. Messages count as the machine sends and matches them.
Bytes bytes_passed(const Program& program, const Call& call) {
  const Semantics& meaning = semantics(call.function);
  const bool passes_data = meaning.action == Action::collective || meaning.action == Action::window_access ||
                           meaning.action == Action::local;
  if (!passes_data || meaning.form == Form::persistent) return {};
  const Side& side = call.send.type == TypeId::none && call.send.types == ListId::none ? call.receive : call.send;
  Bytes total;
  for (std::size_t block = 0; block < std::max<std::size_t>(program.trace().lists[side.counts].size(), 1); ++block)
    total.count += program.size(side, block).count;
  return total;
}

}  // namespace

Profiler::Profiler(const Program& program)
    : program_(program), threads_(program.trace().threads.size()), origins_(program.trace().processes.size()) {}

std::uint32_t Profiler::site_of(const Call& call) {
  const auto [entry, is_new] = sites_.try_emplace(std::uint64_t{raw(call.site)} << 32U | index(call.function),
                                                  static_cast<std::uint32_t>(profile_.sites.size()));
  if (is_new) profile_.sites.push_back({call.site, call.function});
  return entry->second;
}

Profiler::Arrival Profiler::arrival_of(ThreadId thread) const {
  return {program_.process_of(thread), threads_[index(thread)].path.value_or(CriticalPath())};
}

// The recorded run begins as MPI_Init returns, since the simulation gives that call no time.
void Profiler::entered(const Machine& machine, EventRef event, const Call& call) {
  const ProcessId process = program_.process_of(event.thread);
  const Action action = semantics(call.function).action;
  const Duration now = now_                     ? now_()
                       : action == Action::init ? program_.timing(event).end()
                                                : program_.timing(event).start;
  Track& track = threads_[index(event.thread)];
  std::optional<CriticalPath>& origin = origins_[index(process)];
  if (!origin) origin.emplace(now_ ? Duration() : now);
  if (!track.path) track.path = origin;
  track.site = site_of(call);
  if (!track.polls) track.path->extend({track.site, process, action == Action::init}, now);
  if (action == Action::init) origin = track.path;
  SiteTime& site = profile_.sites[track.site];
  ++site.calls;
  site.bytes.count += bytes_passed(program_, call).count;
  if (action == Action::window_unlock)
    unlocks_[{machine.comm_of(process, call.comm), call.send.peer}] = arrival_of(event.thread);
}

// What a thread does between failed polls is its own work, and counts towards its next call.
Duration Profiler::end_of(EventRef event, const Call& call) const {
  if (call.outcome == Outcome::empty && program_.timing(event).worked) return Duration::min();
  return now_ ? now_() + unmodelled_time(program_, event) : program_.timing(event).end();
}

const Profiler::Arrival* Profiler::last_partner(const Machine& machine, EventRef event, const Call& call,
                                                Duration end) const {
  const Arrival* last = nullptr;
  const auto consider = [&](const Arrival& one) {
    const bool came = one.process != ProcessId::none && one.path.end() <= end;
    if (came && (last == nullptr || one.path.end() > last->path.end())) last = &one;
  };
  for (const OperationId id : machine.requests().returned_by(event.thread, machine.state())) {
    const Operation& operation = machine[id];
    if (operation.role == Role::lock) {
      if (const auto unlock = unlocks_.find({operation.comm, call.send.peer}); unlock != unlocks_.end())
        consider(unlock->second);
    } else if (operation.role == Role::participant && index(id) < started_.size() && started_[index(id)].members) {
      const Arrivals& members = *started_[index(id)].members;
      if (const auto later = members.upper_bound(end); later != members.begin()) consider(std::prev(later)->second);
    } else if (operation.matched && index(id) < started_.size()) {
      consider(started_[index(id)].partner);
    }
  }
  return last;
}

void Profiler::left(const Machine& machine, EventRef event, const Call& call) {
  Track& track = threads_[index(event.thread)];
  const Timing timing = call.outcome == Outcome::empty ? program_.timing(event) : Timing();
  track.polls = timing.repeats > 1 && !timing.worked;
  if (track.polls || !track.path) return;
  const Duration start = track.path->end();
  Duration end = std::max(start, end_of(event, call));
  SiteTime& site = profile_.sites[track.site];
  if (const Arrival* partner = last_partner(machine, event, call, end); partner && partner->path.end() > start) {
    site.waited_for[partner->process] += partner->path.end() - start;
    track.path = partner->path;
  }
  // The simulation gives the library no time to shut down either.
  if (!now_ && semantics(call.function).action == Action::finalize) end = track.path->end();
  site.inside += end - start;
  track.path->extend({track.site, program_.process_of(event.thread), true}, end);
}

Profiler::Started& Profiler::start(const Machine& machine, OperationId operation) {
  started_.resize(std::max(started_.size(), index(operation) + 1));
  const ThreadId thread = machine[operation].origin.thread;
  return started_[index(operation)] = {arrival_of(thread), threads_[index(thread)].site};
}

void Profiler::sent(const Machine& machine, OperationId send) {
  const std::uint32_t site = start(machine, send).site;
  if (!machine[send].internal) profile_.sites[site].bytes.count += machine[send].size.count;
}

void Profiler::probed(const Machine& /*machine*/, OperationId send, OperationId probe) {
  started_[index(probe)].partner = started_[index(send)].own;
}

void Profiler::matched(const Machine& machine, OperationId send, OperationId receive) {
  probed(machine, send, receive);
  started_[index(send)].partner = started_[index(receive)].own;
  if (!machine[send].internal) profile_.sites[started_[index(receive)].site].bytes.count += machine[send].size.count;
}

void Profiler::joined(const Machine& machine, CollectiveId collective, std::uint32_t member) {
  std::shared_ptr<Arrivals>& members = collectives_[collective];
  if (machine[collective].entered == 1) members = std::make_shared<Arrivals>();
  Started& part = start(machine, machine[collective].participants[member].operation);
  part.members = members;
  members->emplace(part.own.path.end(), part.own);
}

void Profiler::job_started(const Machine& /*machine*/, JobId job, EventRef spawn) {
  const Job& children = program_.trace()[job];
  std::fill_n(origins_.begin() + raw(children.first), children.size, threads_[index(spawn.thread)].path);
}

TimeProfile Profiler::with_path(TimeProfile profile, const Track& track) {
  for (const auto& [part, time] : track.path.value_or(CriticalPath()).totals()) {
    SiteTime& site = profile.sites[part.site];
    (part.inside ? site.path_inside : site.path_before)[part.process] += time;
  }
  return profile;
}

void Profiler::repeat(ThreadId thread, std::uint64_t times) {
  const TimeProfile now = with_path(profile_, threads_[index(thread)]);
  marked_.sites.resize(now.sites.size());
  for (std::size_t number = 0; number < now.sites.size(); ++number) {
    SiteTime& site = profile_.sites[number];
    SiteTime& before = marked_.sites[number];
    site.calls += times * (site.calls - before.calls);
    site.bytes.count += times * (site.bytes.count - before.bytes.count);
    site.inside += static_cast<Duration::rep>(times) * (site.inside - before.inside);
    for (const auto part : {&SiteTime::waited_for, &SiteTime::path_before, &SiteTime::path_inside}) {
      for (const auto& [process, time] : now.sites[number].*part) {
        if (const Duration added = time - (before.*part)[process]; added > Duration{})
          (site.*part)[process] += static_cast<Duration::rep>(times) * added;
      }
    }
  }
}

TimeProfile Profiler::profile() const {
  const auto last = std::ranges::max_element(
      threads_, {}, [](const Track& track) { return track.path ? track.path->end() : Duration::min(); });
  return last == threads_.end() ? profile_ : with_path(profile_, *last);
}

// With nothing buffered, a call's partners have all come by the time that the machine lets it return.
std::optional<TimeProfile> recorded_profile(const Program& program) {
  Profiler profiler(program);
  AsRecorded as_recorded;
  run({program, as_recorded, LibraryBehaviour::strictest(), {&profiler}});
  TimeProfile profile = profiler.profile();
  const bool has_times =
      std::ranges::any_of(profile.sites, [](const SiteTime& site) { return site.inside > Duration(); });
  return has_times ? std::optional(std::move(profile)) : std::nullopt;
}

}  // namespace mpirewind
