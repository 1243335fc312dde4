#include "models/setup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include "traces/error.hpp"
#include "traces/limits.hpp"
#include "traces/quantity.hpp"
#include "traces/sizes.hpp"

namespace mpirewind {
namespace {

Library choose_library(const Library& recorded, const WhatIf& what_if, DefaultLibrary fallback) {
  // What the standard allows has no eager limit to replace.
  const bool concrete = fallback == DefaultLibrary::recorded || what_if.eager_limit;
  const std::string name = what_if.library.value_or(concrete ? recorded_library_name : "portable");
  Library library = name == recorded_library_name ? recorded : load_library(name);
  if (!what_if.eager_limit) return library;
  if (library.portable) throw InputError("--eager-limit: 'portable' buffers nothing; name another library");
  for (Channel& channel : library.channels) {
    channel.eager_limit = what_if.eager_limit;
    channel.nonblocking_limit = Bytes::unlimited();
  }
  library.title += fmt::format(" with an eager limit of {}", format_bytes(*what_if.eager_limit));
  return library;
}

// A witness can hold any number, and not only those that the options take.
void check_numbers(const Trace& trace, const WhatIf& what_if) {
  const double scale = what_if.scale_messages.value_or(1);
  if (!(scale > 0)) throw InputError("--scale-messages takes a number above zero");
  if (scale == 1) return;
  const Bytes largest = largest_message(trace);
  if (static_cast<double>(largest.count) * scale <= static_cast<double>(trace_limits::scaled_message.count)) return;
  throw InputError(fmt::format("--scale-messages: {} times the largest message, {}, is more than the limit of {}",
                               scale, format_bytes(largest), format_bytes_rounded(trace_limits::scaled_message)));
}

}  // namespace

Bytes largest_message(const Trace& trace) {
  Bytes largest;
  for (const Thread& thread : trace.threads) {
    thread.events.visit_distinct([&](const Call& call, Position /*chunk*/) {
      // A collective in place, or one that only brings data to this process, has its size on the receiving side.
      const bool receives_only =
          semantics(call.function).action == Action::collective && call.send.type == TypeId::none;
      const Side& side = receives_only ? call.receive : call.send;
      const std::size_t blocks = std::max<std::size_t>(trace.lists[side.counts].size(), 1);
      for (std::size_t block = 0; block < blocks; ++block) largest = std::max(largest, size_of(trace, side, block));
    });
  }
  return largest;
}

Setup load_setup(const Trace& trace, const WhatIf& what_if, DefaultLibrary fallback) {
  check_numbers(trace, what_if);
  const Library recorded = library_for(trace);
  return {what_if, recorded, choose_library(recorded, what_if, fallback),
          what_if.host_file        ? Placement::from_host_file(trace, *what_if.host_file)
          : what_if.ranks_per_node ? Placement::packed(trace, *what_if.ranks_per_node)
                                   : Placement::recorded(trace)};
}

}  // namespace mpirewind
