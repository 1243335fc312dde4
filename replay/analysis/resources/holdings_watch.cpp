#include "replay/analysis/resources/holdings_watch.hpp"

#include <algorithm>
#include <set>

namespace mpirewind {
namespace {

void add_process(Holdings& held, std::int64_t count, bool spawned) {
  held[Holding::live_process] += count;
  held[Holding::started_process] += std::max<std::int64_t>(count, 0);
  if (spawned) held[Holding::live_child] += count;
}

void add_job(Holdings& held) {
  ++held[Holding::live_job];
  ++held[Holding::started_job];
}

}  // namespace

bool is_launch(const Demand& demand) {
  return demand.holder.scope != Scope::process && demand.event.position == 0 && demand.held[Holding::live_child] == 0;
}

HoldingsWatch::HoldingsWatch(const Trace& trace, std::span<const Library> libraries, const Placement& placement)
    : trace_(&trace),
      library_(&libraries.front()),
      placement_(&placement),
      ceilings_(ceilings_of(libraries)),
      counts_messages_(counts_messages(ceilings_)),
      processes_(trace.processes.size()) {
  start(JobId::first, {trace.processes.front().threads.front(), 0});
}

HoldingsWatch::Tally HoldingsWatch::new_tally(Scope scope) const {
  Tally tally;
  for (const Ceiling& ceiling : ceilings_) {
    if (scope_of(ceiling.resource) == scope) tally.unmet.push_back(ceiling);
  }
  return tally;
}

void HoldingsWatch::reconsider(const Ceiling& ceiling) {
  const auto list = [&](std::vector<Ceiling>& ceilings) {
    if (std::ranges::find(ceilings, ceiling) == ceilings.end()) ceilings.push_back(ceiling);
  };
  const auto enter = [&](Tally& tally, Scope scope) {
    if (scope == scope_of(ceiling.resource)) list(tally.unmet);
    tally.at_risk = true;
  };
  list(ceilings_);
  for (const std::unique_ptr<ProcessTally>& process : processes_) {
    if (process) enter(process->tally, Scope::process);
  }
  for (auto& [host, tally] : hosts_) enter(tally, host.scope);
}

HoldingsWatch::ProcessTally& HoldingsWatch::tally_of(ProcessId process) {
  std::unique_ptr<ProcessTally>& tally = processes_[index(process)];
  if (!tally) tally = std::make_unique<ProcessTally>(ProcessTally{new_tally(Scope::process)});
  return *tally;
}

HoldingsWatch::Tally& HoldingsWatch::tally_of(Holder host) {
  const auto [entry, is_new] = hosts_.try_emplace(host);
  if (is_new) entry->second = new_tally(host.scope);
  return entry->second;
}

std::array<Holder, 2> HoldingsWatch::hosts_of(ProcessId process) const {
  return {Holder{Scope::node, raw(placement_->node_of(process))}, Holder{Scope::run}};
}

void HoldingsWatch::demand(Tally& tally, const Demand& demand) {
  if (listener_) listener_(demand);
  bool rose = false;
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    rose |= demand.held.counts[holding] > tally.most.counts[holding];
    tally.most.counts[holding] = std::max(tally.most.counts[holding], demand.held.counts[holding]);
  }
  if (!rose && !tally.at_risk) return;
  std::erase_if(tally.unmet, [&](const Ceiling& ceiling) {
    const bool exceeded = ceiling.is_exceeded_by(demand.held);
    if (exceeded) shortages_.push_back({ceiling, demand});
    return exceeded;
  });
  tally.at_risk =
      std::ranges::any_of(tally.unmet, [&](const Ceiling& ceiling) { return ceiling.is_exceeded_by(tally.most); });
}

void HoldingsWatch::demand_of_process(ProcessId process, EventRef event, Holdings more) {
  auto& [tally, usage] = tally_of(process);
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    more.counts[holding] += tally.held.counts[holding] + usage.held().counts[holding];
  }
  demand(tally, {event, {Scope::process, raw(process)}, more});
}

void HoldingsWatch::entered(const Machine& machine, EventRef event, const Call& call) {
  if (!acquires(call)) return;
  const ProcessId process = machine.program().process_of(event.thread);
  demand_of_process(process, event, acquired_by(call));
  const bool failed_spawn = semantics(call.function).action == Action::spawn && call.outcome != Outcome::returned;
  if (failed_spawn && !job_started_by(*trace_, call)) demand_unstarted_children(process, event, call);
}

// Where they would have run is unknown, so they are charged to the node of the root.
void HoldingsWatch::demand_unstarted_children(ProcessId root, EventRef event, const Call& call) {
  std::int64_t children = 0;
  for (const std::int64_t count : trace_->lists[call.items]) children += std::clamp<std::int64_t>(count, 0, INT32_MAX);
  if (children == 0) return;
  for (const Holder holder : hosts_of(root)) {
    Tally& tally = tally_of(holder);
    Demand wanted{event, holder, tally.held};
    add_process(wanted.held, children, true);
    add_job(wanted.held);
    demand(tally, wanted);
  }
}

void HoldingsWatch::left(const Machine& machine, EventRef event, const Call& call) {
  const ProcessId process = machine.program().process_of(event.thread);
  if (semantics(call.function).action == Action::finalize) return end(process);
  tally_of(process).usage.follow(*trace_, event, call);
}

void HoldingsWatch::queued(const Machine& machine, OperationId send) {
  const Operation& message = machine[send];
  if (!counts_messages_ || message.internal) return;
  const Protocol protocol =
      library_->protocol(placement_->transport(message.owner, message.peer), message.size, message.sending);
  const Bytes stored = protocol == Protocol::rendezvous ? Bytes{} : message.size;
  if (index(send) >= queued_.size()) queued_.resize(index(send) + 1);
  queued_[index(send)] = stored;
  Holdings& held = tally_of(message.peer).tally.held;
  ++held[Holding::unexpected_message];
  held[Holding::unexpected_byte] += static_cast<std::int64_t>(stored.count);
  demand_of_process(message.peer, message.origin, {});
}

void HoldingsWatch::matched(const Machine& machine, OperationId send, OperationId /*receive*/) {
  if (index(send) >= queued_.size() || !queued_[index(send)]) return;
  Holdings& held = tally_of(machine[send].peer).tally.held;
  --held[Holding::unexpected_message];
  held[Holding::unexpected_byte] -= static_cast<std::int64_t>(queued_[index(send)]->count);
  queued_[index(send)].reset();
}

void HoldingsWatch::job_started(const Machine& /*machine*/, JobId job, EventRef spawn) {
  const ProcessId root = (*trace_)[spawn.thread].process;
  // A job that was launched apart has a launcher of its own, and so have its children.
  if (living_.contains({(*trace_)[root].job, hosts_of(root).front()})) start(job, spawn);
}

void HoldingsWatch::start(JobId job, EventRef cause) {
  const Job& started = (*trace_)[job];
  std::set<Holder> hosts;
  for (std::uint32_t rank = 0; rank < started.size; ++rank) {
    for (const Holder host : hosts_of(as<ProcessId>(raw(started.first) + rank))) {
      ++living_[{job, host}];
      add_process(tally_of(host).held, 1, started.spawned);
      if (hosts.insert(host).second) add_job(tally_of(host).held);
    }
  }
  for (const Holder host : hosts) demand(tally_of(host), {cause, host, tally_of(host).held});
}

void HoldingsWatch::end(ProcessId process) {
  processes_[index(process)].reset();
  const JobId job = (*trace_)[process].job;
  for (const Holder host : hosts_of(process)) {
    const auto living = living_.find({job, host});
    if (living == living_.end()) return;
    add_process(tally_of(host).held, -1, (*trace_)[job].spawned);
    if (--living->second > 0) continue;
    --tally_of(host).held[Holding::live_job];
    living_.erase(living);
  }
}

}  // namespace mpirewind
