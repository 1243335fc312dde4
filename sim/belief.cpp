#include "sim/belief.hpp"

namespace mpirewind {
namespace {

bool can_react(const Trace& trace) {
  for (std::size_t row = 0; row < function_count; ++row) {
    const Semantics& meaning = semantics(as<Function>(row));
    const bool reacts = meaning.form == Form::poll || meaning.quantifier != Quantifier::all ||
                        meaning.action == Action::cancel || meaning.action == Action::probe ||
                        meaning.action == Action::matched_probe;
    if (reacts && trace.census.functions[row]) return true;
  }
  return trace.census.wildcards;
}

}  // namespace

std::vector<ThreadBeliefs> infer_beliefs(const Trace& trace) {
  if (!can_react(trace)) return {};
  std::vector<ThreadBeliefs> beliefs(trace.threads.size());
  for (const Process& process : trace.processes) resolve_requests(trace, process, beliefs);
  for (std::size_t thread = 0; thread < beliefs.size(); ++thread) {
    const Sequence& events = trace.threads[thread].events;
    if (!beliefs[thread].results.empty()) {
      infer_bindings(trace, events, beliefs[thread]);
      infer_habits(events, beliefs[thread]);
    }
    infer_loops(events, beliefs[thread]);
    infer_drains(trace, events, beliefs[thread]);
  }
  return beliefs;
}

}  // namespace mpirewind
