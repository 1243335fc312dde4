#include "replay/analysis/buffers/access_times.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

// The processes of a host read one clock, each through its own calibration.
constexpr Duration calibration_error = std::chrono::microseconds(10);
constexpr Position calls_searched = 64;

bool completes(const Call& call, const Call& access) {
  const Semantics& meaning = semantics(call.function);
  if (meaning.action == Action::complete) return fetches(access.function);
  return completes_accesses(meaning) && call.comm == access.comm &&
         (raw(call.send.peer) < 0 || call.send.peer == access.send.peer) &&
         (fetches(access.function) || !is_local_flush(call.function));
}

// The first call that may complete an access, or else the last of those that are searched.
Position completion_of(const Sequence& events, Position position) {
  const Call access = events.call(position);
  const Position last = std::min(events.size() - 1, position + calls_searched);
  while (position < last && !completes(events.call(position), access)) ++position;
  return position;
}

bool is_plain_read_of(const Call& call, const Call& access) {
  return is_put_or_get(call.function) && fetches(call.function) && call.comm == access.comm &&
         call.send.peer == access.send.peer && call.displacement == access.displacement;
}

// No later than this the thread had learnt all that it knew as it made the access.
Duration last_news_before(const Sequence& events, Position position) {
  const Call access = events.call(position);
  const Duration made = events.timing(position).end();
  for (Position at = position; at > 0 && position - at < calls_searched;) {
    const Call call = events.call(--at);
    const Semantics& meaning = semantics(call.function);
    if (meaning.variant == Variant::flush) continue;
    // A lock may be taken only as the access needs it, and a poll stands for all its attempts.
    if (meaning.action != Action::window_access || call.outcome != Outcome::returned) return made;
    if (!fetches(call.function) || is_plain_read_of(call, access)) continue;
    Position done = completion_of(events, at);
    if (done >= position || !completes(events.call(done), call) ||
        semantics(events.call(done).function).action == Action::complete)
      return made;
    // An earlier read of another window may have been completed since.
    for (Position later = done + 1; later < position; ++later) {
      const Call flush = events.call(later);
      if (semantics(flush.function).variant == Variant::flush && !completes(flush, events.call(later - 1)))
        done = later;
    }
    return events.timing(done).end();
  }
  return made;
}

// No sooner than this can the thread have told anyone that its access is complete.
Duration first_sign_after(const Sequence& events, Position position, bool may_store) {
  Position at = completion_of(events, position);
  const Position last = std::min(events.size() - 1, at + calls_searched);
  // An unlock is itself a sign.
  if (semantics(events.call(at).function).action == Action::window_unlock) return events.timing(at).start;
  const auto tells_nothing = [&](Call call) {
    const Semantics& meaning = semantics(call.function);
    return meaning.variant == Variant::flush || (meaning.action == Action::window_access && !updates_window(call));
  };
  while (!may_store && at < last && tells_nothing(events.call(at + 1))) ++at;
  return events.timing(at).end();
}

}  // namespace

bool may_have_waited_for(const Trace& trace, const ValueSignals::Party& later, const ValueSignals::Party& earlier) {
  const Process& one = trace[trace[earlier.event.thread].process];
  const Process& other = trace[trace[later.event.thread].process];
  if (one.host == TextId::none || one.host != other.host || one.threads.size() + other.threads.size() > 2) return true;
  const Sequence& events = trace[later.event.thread].events;
  const Position done = completion_of(events, later.event.position);
  // Under a lock that is taken lazily, the access itself waits.
  const Duration news = later.holds_mutex ? events.timing(done).end()
                        : later.syncs     ? events.timing(later.event.position).end()
                                          : last_news_before(events, later.event.position);
  return first_sign_after(trace[earlier.event.thread].events, earlier.event.position, earlier.syncs) <=
         news + calibration_error;
}

}  // namespace mpirewind
