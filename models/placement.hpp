// Which node each process runs on, and so which transport joins any two.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "models/transport.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// Nodes are numbered in the order of their first process.
enum class NodeId : std::uint32_t { none = UINT32_MAX };

class Placement {
 public:
  // On the recorded hosts. Processes whose host is unknown share one node.
  static Placement recorded(const Trace& trace);
  // Fills one node after another.
  static Placement packed(const Trace& trace, std::uint32_t ranks_per_node);
  // Lines of `HOST`, `HOST:SLOTS` or `HOST slots=SLOTS`, used again from the top if the slots run out.
  static Placement from_host_file(const Trace& trace, const std::filesystem::path& file);

  NodeId node_of(ProcessId process) const { return nodes_[index(process)]; }
  std::size_t process_count() const { return nodes_.size(); }
  std::size_t node_count() const { return names_.size(); }
  const std::string& name_of(NodeId node) const { return names_[index(node)]; }

  // Libraries set up shared memory as a job starts, so two jobs use the network's protocol even on one node.
  Transport transport(ProcessId from, ProcessId to) const {
    if (from == to) return Transport::self;
    const bool is_near = node_of(from) == node_of(to) && jobs_[index(from)] == jobs_[index(to)];
    return is_near ? Transport::shared_memory : Transport::network;
  }

 private:
  template <typename HostOf>
  Placement(const Trace& trace, HostOf host_of);

  std::vector<NodeId> nodes_;
  std::vector<JobId> jobs_;
  std::vector<std::string> names_;
};

}  // namespace mpirewind
