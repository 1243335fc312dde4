#include "replay/setup.hpp"

#include <fmt/core.h>

#include "traces/error.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

Library choose_library(const Library& recorded, const WhatIf& what_if, DefaultLibrary fallback) {
  // What the standard allows has no eager limit to replace.
  const bool concrete = fallback == DefaultLibrary::recorded || what_if.eager_limit;
  const std::string name = what_if.library.value_or(concrete ? recorded_library_name : "portable");
  Library library = name == recorded_library_name ? recorded : load_library(name);
  if (!what_if.eager_limit) return library;
  if (library.portable) throw InputError("--eager-limit: 'portable' buffers nothing; name another library");
  for (Channel& channel : library.channels) channel.eager_limit = what_if.eager_limit;
  library.title += fmt::format(" with an eager limit of {}", format_bytes(*what_if.eager_limit));
  return library;
}

}  // namespace

Setup load_setup(const Trace& trace, const WhatIf& what_if, DefaultLibrary fallback) {
  const Library recorded = library_for(trace);
  return {what_if, recorded, choose_library(recorded, what_if, fallback),
          what_if.host_file        ? Placement::from_host_file(trace, *what_if.host_file)
          : what_if.ranks_per_node ? Placement::packed(trace, *what_if.ranks_per_node)
                                   : Placement::recorded(trace)};
}

}  // namespace mpirewind
