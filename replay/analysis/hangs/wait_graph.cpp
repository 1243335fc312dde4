#include "replay/analysis/hangs/wait_graph.hpp"

#include <algorithm>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/strong_components.hpp>
#include <boost/range/iterator_range.hpp>
#include <map>

#include "sim/mpi/waits.hpp"

namespace mpirewind {
namespace {

using Graph = boost::compressed_sparse_row_graph<boost::bidirectionalS>;
using Node = std::size_t;

// Threads are the first nodes and processes the next. A collective, and the senders open to a wildcard, have one node
// each however many wait for them, which keeps the graph linear in the number of ranks.
class WaitGraph {
 public:
  WaitGraph(const Machine& machine, const std::vector<ThreadStatus>& statuses)
      : machine_(machine), trace_(machine.program().trace()), statuses_(statuses) {
    needs_all_.assign(statuses.size() + trace_.processes.size(), false);
    for (std::size_t thread = 0; thread < statuses.size(); ++thread) add_thread(thread);
    graph_ = Graph(boost::edges_are_unsorted_multi_pass, edges_.begin(), edges_.end(), needs_all_.size());
  }

  std::vector<BlockedGroup> groups() const {
    const std::vector<bool> released = release();
    std::vector<std::pair<Node, Node>> held;
    std::copy_if(edges_.begin(), edges_.end(), std::back_inserter(held),
                 [&](const auto& edge) { return !released[edge.first] && !released[edge.second]; });
    const Graph stuck(boost::edges_are_unsorted_multi_pass, held.begin(), held.end(), needs_all_.size());
    std::vector<std::size_t> component(needs_all_.size());
    const auto numbers = boost::make_iterator_property_map(component.begin(), get(boost::vertex_index, stuck));
    std::vector<bool> is_root(boost::strong_components(stuck, numbers), true);
    for (const auto& [from, to] : held)
      is_root[component[from]] = is_root[component[from]] && component[from] == component[to];

    std::map<std::size_t, std::size_t> group_of_component;
    std::vector<BlockedGroup> groups;
    for (Node thread = 0; thread < statuses_.size(); ++thread) {
      if (released[thread] || !is_root[component[thread]] || statuses_[thread].activity == Activity::inactive) continue;
      const auto [entry, added] = group_of_component.try_emplace(component[thread], groups.size());
      if (added) groups.push_back({statuses_[thread].activity});
      groups[entry->second].culprits.push_back(as<ThreadId>(thread));
    }
    std::erase_if(groups, [&](const BlockedGroup& group) {
      return group.activity == Activity::finalized && !is_awaited(stuck, group);
    });
    assign_victims(stuck, groups);
    return groups;
  }

 private:
  Node process_node(ProcessId process) const { return statuses_.size() + index(process); }

  Node add_node(bool needs_all) {
    needs_all_.push_back(needs_all);
    return needs_all_.size() - 1;
  }

  void add_thread(Node thread) {
    const ThreadStatus& status = statuses_[thread];
    if (status.activity != Activity::inactive)
      edges_.emplace_back(process_node(trace_.threads[thread].process), thread);
    if (status.activity == Activity::free) free_.push_back(thread);
    for (const std::vector<Operation>& missing : status.wait.alternatives) {
      const Node all = add_node(true);
      edges_.emplace_back(thread, all);
      if (missing.empty()) free_.push_back(all);
      for (const Operation& operation : missing) edges_.emplace_back(all, node_of(operation));
    }
  }

  Node node_of(const Operation& operation) {
    const Partners partners = partners_of(machine_, operation);
    switch (partners.need) {
      case Partners::Need::peer: return process_node(partners.peer);
      case Partners::Need::all: return collective_node(operation.collective, partners);
      case Partners::Need::any: return senders_node(operation, partners.group);
      case Partners::Need::outsider: break;
    }
    return free_.emplace_back(add_node(true));
  }

  Node collective_node(CollectiveId id, const Partners& absent) {
    const auto [entry, added] = collectives_.try_emplace(id, needs_all_.size());
    if (!added) return entry->second;
    add_node(true);
    for (const ProcessId process : absent.list()) edges_.emplace_back(entry->second, process_node(process));
    return entry->second;
  }

  // While others are left who might send, those that have finished are not to blame for a wildcard's wait.
  Node senders_node(const Operation& receive, std::span<const ProcessId> processes) {
    const Communicator& comm = machine_[receive.comm];
    const auto [entry, added] = senders_.try_emplace({receive.comm, processes.front()}, needs_all_.size());
    if (!added) return entry->second;
    add_node(false);
    const auto is_left = [&](ProcessId process) {
      return statuses_[index(trace_[process].threads.front())].activity != Activity::finalized;
    };
    const bool others_left = std::count_if(processes.begin(), processes.end(), is_left) > (comm.is_inter() ? 0 : 1);
    for (const ProcessId process : processes) {
      if (others_left ? is_left(process) : !is_left(process) || processes.size() == 1) {
        edges_.emplace_back(entry->second, process_node(process));
      }
    }
    // A process that alone is left can still serve itself from another thread.
    if (!others_left && !comm.is_inter() && trace_[receive.owner].threads.size() > 1) {
      edges_.emplace_back(entry->second, process_node(receive.owner));
    }
    return entry->second;
  }

  std::vector<bool> release() const {
    std::vector<bool> released(needs_all_.size(), false);
    std::vector<std::size_t> served(needs_all_.size(), 0);
    std::vector<Node> fresh = free_;
    for (const Node node : fresh) released[node] = true;
    while (!fresh.empty()) {
      const Node helper = fresh.back();
      fresh.pop_back();
      for (const auto edge : boost::make_iterator_range(in_edges(helper, graph_))) {
        const Node node = source(edge, graph_);
        if (released[node] || (needs_all_[node] && ++served[node] < out_degree(node, graph_))) continue;
        released[node] = true;
        fresh.push_back(node);
      }
    }
    return released;
  }

  bool is_awaited(const Graph& stuck, const BlockedGroup& group) const {
    return in_degree(process_node(trace_[group.culprits.front()].process), stuck) > 0;
  }

  // Breadth first against the edges, so that each victim goes to the nearest group.
  void assign_victims(const Graph& stuck, std::vector<BlockedGroup>& groups) const {
    struct Visit {
      Node node;
      std::size_t group;
      bool direct;
    };
    std::vector<bool> seen(needs_all_.size(), false);
    std::vector<Visit> queue;
    for (std::size_t group = 0; group < groups.size(); ++group) {
      for (const ThreadId thread : groups[group].culprits) {
        seen[index(thread)] = true;
        queue.push_back({index(thread), group, groups[group].activity != Activity::waiting});
      }
    }
    for (std::size_t next = 0; next < queue.size(); ++next) {
      const Visit visit = queue[next];
      for (const auto edge : boost::make_iterator_range(in_edges(visit.node, stuck))) {
        const Node node = source(edge, stuck);
        if (seen[node]) continue;
        seen[node] = true;
        const bool is_thread = node < statuses_.size();
        if (is_thread)
          (visit.direct ? groups[visit.group].waiters : groups[visit.group].victims).push_back(as<ThreadId>(node));
        queue.push_back({node, visit.group, visit.direct && !is_thread});
      }
    }
  }

  const Machine& machine_;
  const Trace& trace_;
  const std::vector<ThreadStatus>& statuses_;
  std::vector<bool> needs_all_;
  std::vector<std::pair<Node, Node>> edges_;
  std::vector<Node> free_;
  std::map<CollectiveId, Node> collectives_;
  std::map<std::pair<CommId, ProcessId>, Node> senders_;
  Graph graph_;
};

}  // namespace

std::vector<ThreadId> BlockedGroup::all() const {
  std::vector<ThreadId> threads = culprits;
  threads.insert(threads.end(), waiters.begin(), waiters.end());
  threads.insert(threads.end(), victims.begin(), victims.end());
  return threads;
}

void BlockedGroup::absorb(const BlockedGroup& part) {
  activity = part.activity;
  for (const auto list : {&BlockedGroup::culprits, &BlockedGroup::waiters, &BlockedGroup::victims})
    std::ranges::copy(part.*list, std::back_inserter(this->*list));
}

std::vector<BlockedGroup> find_blocked_groups(const Machine& machine, const std::vector<ThreadStatus>& statuses) {
  return WaitGraph(machine, statuses).groups();
}

}  // namespace mpirewind
