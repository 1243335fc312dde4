// Carries out the machine's collectives in simulated time, as the library's schedules of messages.
#pragma once

#include <memory>
#include <vector>

#include "sim/run/timed/bridges.hpp"
#include "sim/run/timed/one_sided.hpp"
#include "sim/run/timed/protocols.hpp"

namespace mpirewind {

class CollectiveScheduler {
 public:
  CollectiveScheduler(Machine& machine, Protocols& protocols, OneSided& one_sided, Bridges& bridges,
                      const Library& library, const Placement& placement);
  CollectiveScheduler(const CollectiveScheduler&) = delete;
  CollectiveScheduler& operator=(const CollectiveScheduler&) = delete;
  ~CollectiveScheduler();

  // As Driver::conduct().
  bool conduct(CollectiveId collective, std::uint32_t member);

  // Dismisses the members of each full collective that is stuck with no message under way. That happens only if a trace
  // gives the two ends of a block different sizes, as formats that lack some sizes do. True if there was one.
  bool dismiss_stragglers();

 private:
  class Execution;

  void tidy_up(Execution& execution);

  Machine* machine_;
  Protocols* protocols_;
  OneSided* one_sided_;
  Bridges* bridges_;
  const Library* library_;
  const Placement* placement_;
  std::vector<std::unique_ptr<Execution>> current_;    // by collective
  std::vector<std::unique_ptr<Execution>> abandoned_;  // over, but for messages that nobody waits for
};

}  // namespace mpirewind
