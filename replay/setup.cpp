#include "replay/setup.hpp"

namespace mpirewind {

Setup load_setup(const Trace& trace, const WhatIf& what_if, DefaultLibrary fallback) {
  const Library recorded = library_for(trace);
  const bool as_recorded = !what_if.library && fallback == DefaultLibrary::recorded;
  return {what_if, recorded, as_recorded ? recorded : load_library(what_if.library.value_or("portable")),
          what_if.host_file        ? Placement::from_host_file(trace, *what_if.host_file)
          : what_if.ranks_per_node ? Placement::packed(trace, *what_if.ranks_per_node)
                                   : Placement::recorded(trace)};
}

}  // namespace mpirewind
