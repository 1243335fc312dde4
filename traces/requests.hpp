// Which requests a call names, and which of them it completes.
#pragma once

#include <cstdint>

#include "traces/trace.hpp"

namespace mpirewind {

// Whether the call is a Wait, a Test or an MPI_Request_get_status.
constexpr bool asks_for_completion(Action action) { return action == Action::complete || action == Action::inspect; }

// Whether the call's items are requests.
constexpr bool lists_requests(Action action) { return action == Action::start || asks_for_completion(action); }

// Visits the handle of each request that such a call finds complete when it returns, null ones included: all of its
// requests, or those whose indices an any or some form gave back (MPI 4.1, section 3.7.5).
template <typename Visit>
void for_each_completed(const Trace& trace, const Call& call, Visit visit) {
  const List& requests = trace.lists[call.items];
  if (semantics(call.function).quantifier == Quantifier::all) {
    for (const std::int64_t request : requests) visit(as<Handle>(request));
    return;
  }
  for (const Completion& completion : trace.completions(call)) {
    if (completion.position < requests.size()) visit(as<Handle>(requests[completion.position]));
  }
}

}  // namespace mpirewind
