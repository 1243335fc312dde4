// Takes messages across the network, past the injected faults, and remembers those that will never arrive.
#pragma once

#include <vector>

#include "sim/timed/agenda.hpp"
#include "sim/timed/injector.hpp"

namespace mpirewind {

struct Stranded {
  Passage passage;
  std::size_t fault = 0;
};

class Courier {
 public:
  Courier(Agenda& agenda, Injector& injector, const std::vector<Lane>& lanes)
      : agenda_(&agenda), injector_(&injector), lanes_(&lanes), dead_(lanes.size()) {}

  // Puts a new message before the faults, once. The answer is what move() takes.
  Outlet clear(const Passage& passage) { return injector_->departure(passage, agenda_->now()); }
  // When the receiver can first learn of a message whose data waits at the sender.
  std::optional<Duration> announcement(const Passage& passage, const Outlet& clearance);
  void move(const Passage& passage, const Outlet& clearance, Agenda::Task on_arrival);

  // Nothing reaches a dead process, and what needs its help stops.
  void bury(ProcessId process) { dead_[index(process)] = true; }
  bool is_dead(ProcessId process) const { return dead_[index(process)]; }

  const std::vector<Stranded>& stranded() const { return stranded_; }

 private:
  void cross(const Passage& passage, Agenda::Task on_arrival);
  void land(const Passage& passage, Duration start, const Agenda::Task& on_arrival);

  Agenda* agenda_;
  Injector* injector_;
  const std::vector<Lane>* lanes_;
  std::vector<bool> dead_;
  std::vector<Stranded> stranded_;
};

}  // namespace mpirewind
