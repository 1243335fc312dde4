// The latest long array of requests that an any or some form was given. A loop that drains one passes it again and
// again, so it is looked through and logged once. The requests that those calls complete keep their numbers in it, and
// no other request gets them meanwhile. Only a process with one thread in MPI does this.
#pragma once

#include <string>
#include <vector>

#include "traces/recorder/handles.hpp"

namespace mpirewind::recorder {

struct LongArray {
  Word address = 0;
  std::string values;  // as the program would pass them next; empty if there is no such array
  std::vector<Handle> requests;
  std::int64_t name = 0;  // see name_of_list()
  bool needs_statuses = false;
  std::size_t live = 0;
  FreeNumbers completed;

  bool holds(Word place) const { return place - address < values.size(); }
  void forget(FreeNumbers& free) {
    values.clear();
    while (completed.size() > 0) free.add(completed.take_lowest());
  }
};

}  // namespace mpirewind::recorder
