// The call sites at which MPI leaves a choice, and those of them whose other outcome a search cannot follow, since the
// trace holds only one of the program's reactions.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "sim/program/program.hpp"
#include "sim/program/selects/serial_threads.hpp"

namespace mpirewind {

// Each list has one call for each call site.
struct ChoiceSites {
  std::set<std::string> places;          // of all, as place_key() gives them
  std::vector<EventRef> unfailed_polls;  // a success that could have been a failure, after which anything may follow
  std::vector<EventRef> retried_polls;   // a success after failures: it is taken for a wait, but the loop may give up
  std::vector<EventRef> unmet_polls;     // a failure, where the poll never succeeded and might
  std::vector<EventRef>
      impatient_probes;  // the latest success, where the thread gives up without knowing that none can come
  std::vector<EventRef> single_batches;  // a some form that never returned more than one request, and could have
  std::vector<EventRef> cancelled_sends;
  std::vector<EventRef> first_locks;  // of each thread, if several lock and some lock is exclusive
  std::vector<std::vector<SerialCalls>> serial_threads;
};

// Processes have clocks of their own, but leave MPI_Init at about the same time.
Duration time_since_start(const Program& program, EventRef event);

ChoiceSites find_choice_sites(const Program& program);

}  // namespace mpirewind
