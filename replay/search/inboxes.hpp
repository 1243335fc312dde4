// What the whole trace sends to each process, by communicator and tag. Most wildcards in real programs can only ever
// meet one sender, or a known few, and this tells so without running anything.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

struct Inbox {
  std::uint64_t messages = 0;
  std::uint64_t senders = 0;
};

// Filled by watching the recorded run.
class Inboxes : public Observer {
 public:
  void sent(const Machine& machine, OperationId send) override;

  // All that this receive or probe accepts. Nothing if another order could send it more; `replier`'s cannot.
  std::optional<Inbox> of(const Machine& machine, const Operation& receive, ProcessId replier = ProcessId::none) const;

 private:
  std::unordered_map<std::uint64_t, Inbox> inboxes_;
  std::unordered_set<std::uint64_t> senders_;
  std::unordered_map<std::uint64_t, std::set<ProcessId>> redirected_;  // whose sends follow a status, by communicator
  bool overflowed_ = false;
};

}  // namespace mpirewind
