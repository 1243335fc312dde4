#include "sim/program/belief.hpp"

#include "traces/census.hpp"

namespace mpirewind {
namespace {

bool can_react(const Trace& trace) {
  return trace.census.wildcards || calls_any(trace, [](const Semantics& meaning) {
           return meaning.form == Form::poll || meaning.quantifier != Quantifier::all ||
                  meaning.action == Action::cancel || meaning.action == Action::probe ||
                  meaning.action == Action::matched_probe;
         });
}

}  // namespace

std::vector<ThreadBeliefs> infer_beliefs(const Trace& trace) {
  if (!can_react(trace)) return {};
  std::vector<ThreadBeliefs> beliefs(trace.threads.size());
  for (std::size_t process = 0; process < trace.processes.size(); ++process)
    resolve_requests(trace, as<ProcessId>(process), beliefs);
  for (std::size_t thread = 0; thread < beliefs.size(); ++thread) {
    const Sequence& events = trace.threads[thread].events;
    if (!beliefs[thread].results.empty()) {
      infer_bindings(trace, events, beliefs[thread]);
      infer_habits(events, beliefs[thread]);
    }
    infer_loops(events, beliefs[thread]);
    infer_poll_habits(trace, events, beliefs[thread]);
    infer_drains(trace, events, beliefs[thread]);
  }
  return beliefs;
}

}  // namespace mpirewind
