// What a process that looks stuck could still do. While its job runs, that keeps a hang from being an error.
#include <cstdint>
#include <optional>

#include "replay/analysis/analyses.hpp"
#include "replay/analysis/hangs/hangs.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

// Below MPI_THREAD_MULTIPLE, no other thread may call MPI while one is inside it (MPI 4.1, section 11.6).
bool may_have_other_callers(const Trace& trace, const Process& process) {
  constexpr std::int64_t thread_multiple = 3;
  const Sequence& events = trace[process.threads.front()].events;
  if (events.empty()) return true;
  const Call& first = events.call(0);
  return process.threads.size() > 1 || (first.function != Function::Init && first.outcome != Outcome::unfinished &&
                                        (first.function != Function::Init_thread || first.value == thread_multiple));
}

}  // namespace

std::optional<WayOn> way_on_of(const Trace& trace, ProcessId id) {
  const Process& process = trace[id];
  if (has_crashed(trace, id)) return WayOn{WayOn::By::death, id};
  if (process.ending.fate == Fate::exited) return std::nullopt;
  if (process.ending.working) return WayOn{WayOn::By::computing, id};
  bool blocked = false;
  for (const ThreadId thread : process.threads) {
    const Sequence& events = trace[thread].events;
    if (events.empty()) continue;
    const Call& last = events.call(events.size() - 1);
    if (last.outcome != Outcome::unfinished && last.outcome != Outcome::empty) continue;
    if (semantics(last.function).form == Form::poll) return WayOn{WayOn::By::polling, id};
    blocked = true;
  }
  if (!blocked) return WayOn{WayOn::By::being_outside, id};
  if (may_have_other_callers(trace, process) && !process.ending.all_threads_in_mpi && !finalize_of(trace, id))
    return WayOn{WayOn::By::other_thread, id};
  return std::nullopt;
}

void doubt_hangs_of_running_job(AnalysisInput& input, Assessment& assessment) {
  if (!input.trace().running) return;
  for (Diagnosis& hang : assessment.diagnoses) {
    if (hang.kind == Kind::stall && hang.evidence == Evidence::observed) hang.make_possible(Grounds::still_running);
    for (auto call = hang.calls.begin();
         hang.kind == Kind::deadlock && hang.evidence == Evidence::observed && call != hang.calls.end(); ++call) {
      const auto way = call->victim || finalize_of(input.trace(), call->process)
                           ? std::nullopt
                           : way_on_of(input.trace(), call->process);
      if (way) hang.make_possible(*way);
    }
  }
}

}  // namespace mpirewind
