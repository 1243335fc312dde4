#include "sim/program/selects/inference.hpp"

#include <algorithm>

#include "traces/census.hpp"
#include "traces/requests.hpp"

namespace mpirewind {
namespace {

bool can_react(const Trace& trace) {
  return trace.census.wildcards || calls_any(trace, [](const Semantics& meaning) {
           return meaning.form == Form::poll || meaning.quantifier != Quantifier::all ||
                  meaning.action == Action::cancel || meaning.action == Action::probe ||
                  meaning.action == Action::matched_probe;
         });
}

bool returns_own_status(const Call& call) {
  return call.request == Handle::none && call.status.source != Rank::none && call.status.source != Rank::null &&
         (!call.status_ignored || call.receive.peer == Rank::any);
}

Slice<OfCall<Select>> list_selects(const Trace& trace, ThreadId thread, SpillVector<OfCall<Select>>& selects) {
  const Sequence& events = trace[thread].events;
  const std::size_t first = selects.size();
  // A row of any or some calls from one site, and how many requests it has yet to return.
  std::size_t row = 0;
  std::uint64_t row_site = 0;
  std::ptrdiff_t outstanding = 0;
  std::pair<ListId, std::ptrdiff_t> counted{ListId::none, 0};
  for (Position position = 0; position < events.size(); ++position) {
    const Call& call = events.call(position);
    if (call.outcome == Outcome::empty) continue;
    const Semantics& meaning = semantics(call.function);
    const bool picks = meaning.quantifier != Quantifier::all && call.outcome == Outcome::returned;
    if (!picks || site_key(call) != row_site) row = 0;
    const bool lists_statuses = asks_for_completion(meaning.action) && call.results != ListId::none;
    if (returns_own_status(call)) {
      selects.push_back({position, Select{Handler{call.status, {thread, position}}}});
    } else if (picks || lists_statuses || meaning.form == Form::poll) {
      selects.push_back({position, Select()});
    }
    if (!picks) continue;
    if (row++ == 0) {
      if (call.items != counted.first)
        counted = {call.items,
                   std::ranges::count_if(trace.lists[call.items], [](std::int64_t request) { return request >= 0; })};
      outstanding = counted.second;
      row_site = site_key(call);
    }
    for_each_completed(trace, call, [&](Handle /*request*/) { --outstanding; });
    for (; outstanding <= 0 && row > 0; --row) selects[selects.size() - row].fact.completes_all = true;
  }
  return selects.from(first);
}

}  // namespace

Selects::Selects(const Trace& trace) {
  if (!can_react(trace)) return;
  const bool has_polls = calls_any(trace, [](const Semantics& meaning) { return meaning.form == Form::poll; });
  const bool has_requests = calls_any(trace, [](const Semantics& meaning) {
    return asks_for_completion(meaning.action) || meaning.action == Action::cancel;
  });
  threads.resize(trace.threads.size());
  for (std::size_t thread = 0; thread < threads.size(); ++thread) {
    threads[thread].selects = list_selects(trace, as<ThreadId>(thread), all_selects);
    if (has_polls) find_polling_loops(trace.threads[thread].events, threads[thread], polls);
  }
  Statements statements(trace);
  for (std::size_t process = 0; has_requests && process < trace.processes.size(); ++process)
    follow_requests(trace, as<ProcessId>(process), statements, *this);
  requests = all_requests.from(0);
  std::ranges::sort(requests, {}, &StartedRequest::key);
  for (std::size_t thread = 0; thread < threads.size(); ++thread) {
    bind_arguments(trace, as<ThreadId>(thread), *this);
    compare_handlers(trace.threads[thread].events, threads[thread]);
  }
}

const RequestOutcome* Selects::outcome_of(EventRef started, std::uint32_t part) const {
  const StartedRequest* found = requests.find(std::pair(started, part), &StartedRequest::key);
  return found == nullptr ? nullptr : &found->outcome;
}

}  // namespace mpirewind
