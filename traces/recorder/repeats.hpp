// In a loop a site makes the same call each time. So a site keeps its last Invocation, and if the program passes the
// same words and no handle has changed its meaning since, all that was read of them still holds. Only a process with
// one thread in MPI does this.
#pragma once

#include "traces/recorder/arguments.hpp"

namespace mpirewind::recorder {

// Not a call that has arrays other than requests, which would have to be compared, nor one that makes or frees.
inline bool can_repeat(const Semantics& meaning, const Signature& signature) {
  switch (meaning.action) {
    case Action::send:
    case Action::receive:
    case Action::send_receive:
    case Action::probe:
    case Action::start:
    case Action::complete: return true;
    case Action::collective:
      return meaning.makes == Object::none && meaning.frees == Object::none && meaning.form != Form::persistent &&
             signature.position[index(Role::send_counts)] == Signature::absent &&
             signature.position[index(Role::receive_counts)] == Signature::absent;
    default: return false;
  }
}

inline bool changes_handles(const Semantics& meaning) {
  return meaning.makes != Object::none || (meaning.frees != Object::none && meaning.frees != Object::request) ||
         meaning.action == Action::local || meaning.action == Action::get_parent;
}

[[gnu::always_inline]] inline bool has_same_words(const Invocation& last, const Words& words) {
  if (last.generation != state->journal.generation()) return false;
  for (std::uint32_t left = last.telling; left != 0; left &= left - 1) {
    const int at = std::countr_zero(left);
    if (words[at] != last.asked[at]) return false;
  }
  return true;
}

// Does for `last` what read_arguments() would, and gives true, if that comes to the same call again.
[[gnu::always_inline]] inline bool repeat_arguments(Invocation& last, Words& words) {
  if (!has_same_words(last, words)) return false;
  last.words = &words;
  if (!last.requests.empty() && !reclaim_requests(last)) return false;
  if (const Handle request = last.logged.fixed.request; request != Handle::none) {
    FreeNumbers& free = last.thread->free.requests;
    if (free.size() == 0 || free.lowest() != raw(request)) return false;
    free.take_lowest();
  }
  if (last.borrows_statuses) lend_statuses(last);
  return true;
}

}  // namespace mpirewind::recorder
