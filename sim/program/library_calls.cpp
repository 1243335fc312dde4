#include "sim/program/library_calls.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "traces/describe.hpp"

namespace mpirewind {

LibraryCalls::LibraryCalls(const Trace& trace, const std::string& library)
    : trace_(&trace), calls_(trace.threads.size()) {
  // In compiled code the function is no part of the key: one that ends by calling another leaves no frame.
  std::map<std::vector<std::string>, CallerId> callers;
  std::vector<CallerId> by_site(trace.sites.size(), CallerId::none);
  for (std::size_t site = 0; site < by_site.size(); ++site) {
    const Stack& stack = trace.sites[as<SiteId>(site)];
    const LibraryCall call = library_call_of(stack);
    if (!call || dependency_of(*call.entry) != library) continue;
    std::vector<std::string> lines;
    for (const Frame& frame : std::span(call.caller, stack.data() + stack.size())) lines.push_back(place_of(frame));
    // A `with` opens and closes from one line.
    if (call.caller->module.empty()) lines.push_back(call.entry->function);
    const auto [caller, is_new] = callers.try_emplace(std::move(lines), as<CallerId>(functions_.size()));
    if (is_new) functions_.push_back(call.entry->function.empty() ? place_of(*call.caller) : call.entry->function);
    by_site[site] = caller->second;
  }
  std::vector<Habits> by_caller(functions_.size());
  for (std::size_t thread = 0; thread < calls_.size(); ++thread) {
    const Sequence& events = trace.threads[thread].events;
    std::vector<Made>& made = calls_[thread];
    for (Position position = 0; position < events.size(); ++position) {
      const Call& call = events.call(position);
      const CallerId caller = by_site[index(call.site)];
      if (caller == CallerId::none) continue;
      if (made.empty() || made.back().caller != caller || made.back().end != position)
        made.push_back({caller, position});
      made.back().end = position + 1;
      const Semantics& meaning = semantics(call.function);
      const bool is_collective = meaning.pattern != Pattern::none || meaning.action == Action::finalize;
      by_caller[index(caller)].sends |= is_collective || call.send.peer != Rank::none;
      by_caller[index(caller)].receives |= is_collective || call.receive.peer != Rank::none;
    }
  }
  for (std::size_t caller = 0; caller < by_caller.size(); ++caller) {
    habits_[functions_[caller]].sends |= by_caller[caller].sends;
    habits_[functions_[caller]].receives |= by_caller[caller].receives;
  }
}

std::optional<std::size_t> LibraryCalls::number_of(EventRef event) const {
  const std::vector<Made>& made = calls_[index(event.thread)];
  const auto found = std::ranges::upper_bound(made, event.position, {}, &Made::end);
  if (found == made.end() || found->begin > event.position) return std::nullopt;
  return found - made.begin();
}

std::size_t LibraryCalls::begun_by(EventRef event) const {
  const std::vector<Made>& made = calls_[index(event.thread)];
  return static_cast<std::size_t>(std::ranges::upper_bound(made, event.position, {}, &Made::begin) - made.begin());
}

bool LibraryCalls::agrees_up_to(EventRef event, ThreadId thread) const {
  const std::size_t count = number_of(event).value() + 1;
  const std::span ours(calls_[index(event.thread)]);
  const std::span theirs(calls_[index(thread)]);
  return theirs.size() >= count &&
         std::ranges::equal(ours.first(count), theirs.first(count), {}, &Made::caller, &Made::caller);
}

bool LibraryCalls::is_same_call(EventRef one, EventRef other) const {
  if (!number_of(one) || !number_of(other) || made_at(one).caller != made_at(other).caller) return false;
  const auto visits = [&](EventRef event) {
    return std::ranges::count(std::span(calls_[index(event.thread)]).first(number_of(event).value()),
                              made_at(event).caller, &Made::caller);
  };
  return visits(one) == visits(other);
}

bool LibraryCalls::does_both_halves(EventRef event) const {
  const Habits& habits = habits_.at(function_at(event));
  return habits.sends && habits.receives;
}

bool LibraryCalls::begins_or_ends_mpi(EventRef event) const {
  const Made& made = made_at(event);
  const Sequence& events = (*trace_)[event.thread].events;
  for (Position position = made.begin; position < made.end; ++position) {
    const Action action = semantics(events.call(position).function).action;
    if (action == Action::init || action == Action::finalize) return true;
  }
  return false;
}

bool LibraryCalls::may_repeat_unseen(ThreadId thread, std::size_t number) const {
  const Sequence& events = (*trace_)[thread].events;
  const Made& made = calls_[index(thread)][number];
  Statements statements(*trace_);
  const NestingPath& path = statements.path_of(statements.of(events.call(made.begin)));
  const auto line = std::ranges::find(path.rbegin(), path.rend(), true, &Nesting::in_users_code);
  if (line == path.rend() || line->kind == Nesting::Kind::opaque_line) return true;
  const auto loop = std::ranges::find(line, path.rend(), Nesting::Kind::loop, &Nesting::kind);
  return loop != path.rend() && statements.lie_outside(events, made.begin, made.end, {path.begin(), loop.base()});
}

}  // namespace mpirewind
