#include "traces/sessions.hpp"

namespace mpirewind {

bool has_in_place_of_session(const Trace& trace, Handle mark) {
  bool found = false;
  for (const Thread& thread : trace.threads) {
    thread.events.visit_distinct([&](const Call& call, Position /*chunk*/) {
      const Variant variant = semantics(call.function).variant;
      const bool needs_one = (variant == Variant::from_groups && !call.empty_group) ||
                             variant == Variant::closes_session || call.function == Function::Session_attach_buffer;
      found |= needs_one && call.handle == mark;
    });
  }
  return found;
}

}  // namespace mpirewind
