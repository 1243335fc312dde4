// One definite fault, with its ranks and nodes looked up in a trace.
#pragma once

#include <optional>
#include <vector>

#include "models/faults/spec.hpp"
#include "models/placement.hpp"
#include "models/random.hpp"

namespace mpirewind {

// When a fault sets in. With nothing given, that is at the start. Calls count once `at` or `cycle` is reached.
struct Onset {
  Duration at{};
  std::optional<std::uint64_t> cycle;
  std::vector<EventRef> cycle_starts;  // the first call of that cycle in each thread, sorted; the analysis fills it in
  std::optional<Function> call;
  std::optional<std::uint64_t> nth_call;  // if set, the fault waits for a call
};

// Which messages a fault strikes.
struct MessageFilter {
  ProcessId from = ProcessId::none;
  ProcessId to = ProcessId::none;
  std::optional<Tag> tag;
  std::optional<Bytes> above;
  std::optional<Transport> transport;
  std::optional<std::uint64_t> nth;  // only this one of those that pass
  bool own_only = false;             // leaves out the messages inside collectives, which the user cannot count
  double probability = 1;
};

struct Fault {
  FaultSpec spec;
  Onset onset;
  ProcessId process = ProcessId::none;  // that it strikes, or whose call sets it off; none for any
  std::vector<NodeId> nodes;            // sorted. One, or one side of a partition
  NodeId peer = NodeId::none;           // the other end, if only the path between two nodes is struck
  std::optional<Duration> lasts;        // for good, if not given
  Duration delay{};                     // of a message, or the most jitter
  Duration down{};                      // the two phases of a flapping link
  Duration up{};
  double factor = 1;  // how many times as long things take
  MessageFilter messages;
  std::vector<std::string> limits;  // of a lowered ceiling, as --limit takes them

  FaultKind kind() const { return spec.kind; }
};

// Throws InputError for a bad value, or for a rank or node that the run does not have. The spec has no ranges left.
Fault resolve_fault(const FaultSpec& spec, const Trace& trace, const Placement& placement);

// Whether the faults that it stands for depend on the seed.
bool leaves_to_chance(const FaultSpec& spec);

// Picks a value from each range, leaves out each fault whose probability does not come up, and turns a fault on a
// list of ranks or nodes into one for each.
std::vector<FaultSpec> draw_faults(const std::vector<FaultSpec>& specs, const Trace& trace, const Placement& placement,
                                   Random& random);

}  // namespace mpirewind
