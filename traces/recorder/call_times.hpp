// Reading the clock is a third of what a call costs here. A call that always ends within an instant of the one before
// it is timed at its end alone, and if for once that is later, the time counts as spent before the call.
#pragma once

#include "traces/recorder/state.hpp"

namespace mpirewind::recorder {

inline constexpr Ticks instant = 32;  // about 200 ns
inline constexpr std::uint32_t instants_trusted = 32;

[[gnu::always_inline]] inline bool is_timed_at_entry(const Invocation& call) {
  return state->journal.instants(call.entry) < instants_trusted;
}

[[gnu::always_inline]] inline Ticks time_return(Invocation& call) {
  ThreadState& thread = *call.thread;
  const Ticks end = std::max(state->clock.now(), call.start + 1);
  const bool quick = end - thread.last_end < instant;
  std::uint32_t& instants = state->journal.instants(call.entry);
  instants = quick && call.meaning->form != Form::poll ? std::min(instants + 1, instants_trusted) : 0;
  if (!call.timed && !quick) call.start = thread.slot->start = end - 1;
  return end;
}

}  // namespace mpirewind::recorder
