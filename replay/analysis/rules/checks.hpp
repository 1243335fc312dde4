// The families of rules. Those that one process keeps or breaks by itself are read from its own calls, since the
// Machine may stop short of some. A record may end anywhere, so nothing counts as left undone before the call by which
// it was due.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <vector>

#include "replay/analysis/recorded_run.hpp"
#include "replay/diagnosis/assessment.hpp"
#include "replay/diagnosis/causes.hpp"
#include "traces/last_calls.hpp"
#include "traces/merged_events.hpp"
#include "traces/thread_level.hpp"

namespace mpirewind {

// Keeps the first time that each thread breaks a rule at each call site, so that a loop costs no memory.
class BrokenRules {
 public:
  explicit BrokenRules(const Trace& trace) : trace_(&trace) {}

  void add(Rule rule, EventRef call, EventRef other = {}) {
    const std::uint64_t site = site_key((*trace_)[call.thread].events.call(call.position));
    if (seen_.emplace(rule, call.thread, site).second) all_.push_back({rule, call, other});
  }

  const std::vector<BrokenRule>& all() const { return all_; }

 private:
  const Trace* trace_;
  std::set<std::tuple<Rule, ThreadId, std::uint64_t>> seen_;
  std::vector<BrokenRule> all_;
};

void check_epochs(const Trace& trace, BrokenRules& broken);
void check_requests(const Trace& trace, BrokenRules& broken);
void check_split_collectives(const Trace& trace, BrokenRules& broken);
void check_life_cycle(const Trace& trace, BrokenRules& broken);

// Also gives the first time that two threads take turns on each communicator.
std::vector<ThreadsTakeTurns> check_threads(const Trace& trace, BrokenRules& broken);
Diagnosis possible_conflict(const Program& program, const ThreadsTakeTurns& turns);
// For a trace that breaks no rule: threads that share an epoch of a window.
void diagnose_epoch_turns(const Program& program, Assessment& assessment);

// What one process asserts about the calls of others on a window. Only the Machine knows which handles name one window.
class WindowRules : public Observer {
 public:
  // For a trace in which each process keeps its own epochs in order.
  virtual void check(RecordedRun& recorded, BrokenRules& broken) const = 0;
};
// Null if the trace could break none of these.
std::unique_ptr<WindowRules> observe_windows(const Trace& trace, RecordedRun& recorded);

// Shows the calls of one process, but for failed polls, to a State: state.follow(event, call). Once the process is
// through with MPI, state.finish(event) gets the call that says so.
template <typename State>
void follow_process(const Trace& trace, ProcessId process, State state) {
  const bool threaded = trace[process].threads.size() > 1;
  std::int64_t initialized = 0;  // the World Model and the sessions that are open
  bool lost = false;             // a call of which only the name is known may have done anything
  EventRef last_finalize;
  // The call is copied because the state reads others, which may move it.
  for_each_call_of(trace, process, [&](EventRef event, const Call call) {
    lost |= call.function == Function::Other;
    if (lost || call.outcome == Outcome::empty || (threaded && lacks_start(trace, event, call))) return;
    const Action action = semantics(call.function).action;
    if (starts_mpi(semantics(call.function))) ++initialized;
    if (action != Action::finalize && call.function != Function::Session_finalize) return state.follow(event, call);
    --initialized;
    last_finalize = event;
    if (uses_sessions(trace)) return;
    state.finish(event);
    lost = true;
  });
  // The trace does not say which session an object belongs to, nor whether another will be opened.
  const bool left_mpi = initialized <= 0 && trace[process].ending.fate == Fate::exited && exists(last_finalize);
  if (left_mpi && !lost) state.finish(last_finalize);
}

template <typename State>
void follow_processes(const Trace& trace, BrokenRules& broken) {
  for (std::size_t process = 0; process < trace.processes.size(); ++process)
    follow_process(trace, as<ProcessId>(process), State(trace, broken));
}

// The State of a process that has a Part for each of its objects of one kind.
template <typename Part, Object Made>
class EachObject {
 public:
  EachObject(const Trace& trace, BrokenRules& broken) : fresh_(trace, broken) {}

  void follow(EventRef event, const Call& call) {
    const Semantics& meaning = semantics(call.function);
    if (meaning.makes == Made && raw(call.made) >= 0) {
      parts_.insert_or_assign(call.made, fresh_);
    } else if (const auto part = parts_.find(call.comm); part != parts_.end()) {
      part->second.follow(event, call);
      if (meaning.frees == Made && call.outcome == Outcome::returned) parts_.erase(part);
    }
  }

  void finish(EventRef finalize) {
    for (auto& [handle, part] : parts_) part.finish(finalize);
  }

 private:
  Part fresh_;
  std::map<Handle, Part> parts_;
};

}  // namespace mpirewind
