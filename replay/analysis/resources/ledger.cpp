#include "replay/analysis/resources/ledger.hpp"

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
  return demand.account.scope != Scope::process && demand.event.position == 0 && demand.held[Holding::live_child] == 0;
}

std::vector<Ceiling> ceilings_of(std::span<const Library> libraries) {
  std::vector<Ceiling> ceilings;
  for (const Library& library : libraries) {
    for (std::size_t resource = 0; resource < resource_count; ++resource) {
      if (library.resources[as<Resource>(resource)].ceiling) ceilings.push_back({&library, as<Resource>(resource)});
    }
  }
  return ceilings;
}

bool counts_messages(std::span<const Ceiling> ceilings) {
  return std::ranges::any_of(ceilings, [](const Ceiling& ceiling) {
    const Holdings& costs = ceiling.supply().costs;
    return costs[Holding::unexpected_message] > 0 || costs[Holding::unexpected_byte] > 0;
  });
}

Ledger::Ledger(const Trace& trace, std::span<const Library> libraries, const Placement& placement)
    : trace_(&trace),
      library_(&libraries.front()),
      placement_(&placement),
      ceilings_(ceilings_of(libraries)),
      counts_messages_(counts_messages(ceilings_)),
      processes_(trace.processes.size()),
      nodes_(placement.node_count(), open_book(Scope::node)),
      run_(open_book(Scope::run)) {
  start(JobId::first, {trace.processes.front().threads.front(), 0});
}

Ledger::Book Ledger::open_book(Scope scope) const {
  Book book;
  for (const Ceiling& ceiling : ceilings_) {
    if (scope_of(ceiling.resource) == scope) book.unmet.push_back(ceiling);
  }
  return book;
}

void Ledger::reconsider(const Ceiling& ceiling) {
  const auto list = [&](std::vector<Ceiling>& ceilings) {
    if (std::ranges::find(ceilings, ceiling) == ceilings.end()) ceilings.push_back(ceiling);
  };
  const auto enter = [&](Book& book, Scope scope) {
    if (scope == scope_of(ceiling.resource)) list(book.unmet);
    book.at_risk = true;
  };
  list(ceilings_);
  for (const std::unique_ptr<ProcessBook>& process : processes_) {
    if (process) enter(process->book, Scope::process);
  }
  for (Book& node : nodes_) enter(node, Scope::node);
  enter(run_, Scope::run);
}

Ledger::ProcessBook& Ledger::book_of(ProcessId process) {
  std::unique_ptr<ProcessBook>& book = processes_[index(process)];
  if (!book) book = std::make_unique<ProcessBook>(ProcessBook{open_book(Scope::process)});
  return *book;
}

void Ledger::demand(Book& book, const Demand& demand) {
  if (listener_) listener_(demand);
  bool rose = false;
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    rose |= demand.held.counts[holding] > book.most.counts[holding];
    book.most.counts[holding] = std::max(book.most.counts[holding], demand.held.counts[holding]);
  }
  if (!rose && !book.at_risk) return;
  std::erase_if(book.unmet, [&](const Ceiling& ceiling) {
    const bool exceeded = ceiling.is_exceeded_by(demand.held);
    if (exceeded) breaches_.push_back({ceiling, demand});
    return exceeded;
  });
  book.at_risk =
      std::ranges::any_of(book.unmet, [&](const Ceiling& ceiling) { return ceiling.is_exceeded_by(book.most); });
}

void Ledger::demand_of_process(ProcessId process, EventRef event, Holdings more) {
  auto& [book, usage] = book_of(process);
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    more.counts[holding] += book.held.counts[holding] + usage.held().counts[holding];
  }
  demand(book, {event, {Scope::process, raw(process)}, more});
}

void Ledger::entered(const Machine& machine, EventRef event, const Call& call) {
  if (!acquires(call)) return;
  const ProcessId process = machine.program().process_of(event.thread);
  demand_of_process(process, event, acquired_by(call));
  const bool failed_spawn = semantics(call.function).action == Action::spawn && call.outcome != Outcome::returned;
  if (failed_spawn && !job_started_by(*trace_, call)) demand_unstarted_children(process, event, call);
}

// Where they would have run is unknown, so they are charged to the node of the root.
void Ledger::demand_unstarted_children(ProcessId root, EventRef event, const Call& call) {
  std::int64_t children = 0;
  for (const std::int64_t count : trace_->lists[call.items]) children += std::clamp<std::int64_t>(count, 0, INT32_MAX);
  if (children == 0) return;
  const NodeId node = placement_->node_of(root);
  for (const Account account : {Account{Scope::node, raw(node)}, Account{Scope::run}}) {
    Book& book = account.scope == Scope::node ? nodes_[index(node)] : run_;
    Demand wanted{event, account, book.held};
    add_process(wanted.held, children, true);
    add_job(wanted.held);
    demand(book, wanted);
  }
}

void Ledger::left(const Machine& machine, EventRef event, const Call& call) {
  const ProcessId process = machine.program().process_of(event.thread);
  if (semantics(call.function).action == Action::finalize) return end(process);
  book_of(process).usage.follow(*trace_, event, call);
}

void Ledger::queued(const Machine& machine, OperationId send) {
  const Operation& message = machine[send];
  if (!counts_messages_ || message.internal) return;
  const Protocol protocol = library_->protocol(placement_->transport(message.owner, message.peer), message.size);
  const Bytes stored = protocol == Protocol::rendezvous ? Bytes{} : message.size;
  if (index(send) >= queued_.size()) queued_.resize(index(send) + 1);
  queued_[index(send)] = stored;
  Holdings& held = book_of(message.peer).book.held;
  ++held[Holding::unexpected_message];
  held[Holding::unexpected_byte] += static_cast<std::int64_t>(stored.count);
  demand_of_process(message.peer, message.origin, {});
}

void Ledger::matched(const Machine& machine, OperationId send, OperationId /*receive*/) {
  if (index(send) >= queued_.size() || !queued_[index(send)]) return;
  Holdings& held = book_of(machine[send].peer).book.held;
  --held[Holding::unexpected_message];
  held[Holding::unexpected_byte] -= static_cast<std::int64_t>(queued_[index(send)]->count);
  queued_[index(send)].reset();
}

void Ledger::job_started(const Machine& /*machine*/, JobId job, EventRef spawn) {
  const ProcessId root = (*trace_)[spawn.thread].process;
  // A job that was launched apart has a launcher of its own, and so have its children.
  if (living_.contains({(*trace_)[root].job, placement_->node_of(root)})) start(job, spawn);
}

void Ledger::start(JobId job, EventRef cause) {
  const Job& started = (*trace_)[job];
  std::set<NodeId> nodes;
  for (std::uint32_t rank = 0; rank < started.size; ++rank) {
    const NodeId node = placement_->node_of(as<ProcessId>(raw(started.first) + rank));
    ++living_[{job, node}];
    add_process(nodes_[index(node)].held, 1, started.spawned);
    if (nodes.insert(node).second) add_job(nodes_[index(node)].held);
  }
  add_process(run_.held, started.size, started.spawned);
  add_job(run_.held);
  for (const NodeId node : nodes)
    demand(nodes_[index(node)], {cause, {Scope::node, raw(node)}, nodes_[index(node)].held});
  demand(run_, {cause, {Scope::run}, run_.held});
}

void Ledger::end(ProcessId process) {
  processes_[index(process)].reset();
  const JobId job = (*trace_)[process].job;
  const NodeId node = placement_->node_of(process);
  const auto living = living_.find({job, node});
  if (living == living_.end()) return;
  add_process(nodes_[index(node)].held, -1, (*trace_)[job].spawned);
  add_process(run_.held, -1, (*trace_)[job].spawned);
  if (--living->second > 0) return;
  --nodes_[index(node)].held[Holding::live_job];
  const auto next = living_.erase(living);
  const bool lives_elsewhere = (next != living_.end() && next->first.first == job) ||
                               (next != living_.begin() && std::prev(next)->first.first == job);
  if (!lives_elsewhere) --run_.held[Holding::live_job];
}

}  // namespace mpirewind
