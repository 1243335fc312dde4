#pragma once

#include <cstddef>
#include <functional>
#include <queue>
#include <tuple>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// Walks the events of all the threads of one process, in the order in which they started.
class MergedEvents {
 public:
  MergedEvents(const Trace& trace, ProcessId process) : trace_(&trace), threads_(&trace[process].threads) {
    for (std::size_t number = 0; number < threads_->size(); ++number) offer(number, 0);
  }

  bool done() const { return heads_.empty(); }
  EventRef current() const { return {(*threads_)[thread_number()], std::get<2>(heads_.top())}; }
  std::size_t thread_number() const { return std::get<1>(heads_.top()); }

  void advance() {
    const auto [start, number, position] = heads_.top();
    heads_.pop();
    offer(number, position + 1);
  }

 private:
  using Head = std::tuple<Duration, std::size_t, Position>;

  void offer(std::size_t number, Position position) {
    const Sequence& events = (*trace_)[(*threads_)[number]].events;
    if (position < events.size()) heads_.emplace(events.timing(position).start, number, position);
  }

  const Trace* trace_;
  const std::vector<ThreadId>* threads_;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads_;
};

// Visits (event, call) for the calls of all threads of a process, in the order in which they started.
template <typename Visit>
void for_each_call_of(const Trace& trace, ProcessId process, Visit visit) {
  if (const std::vector<ThreadId>& threads = trace[process].threads; threads.size() == 1) {
    const Sequence& events = trace[threads.front()].events;
    for (Position position = 0; position < events.size(); ++position) {
      visit(EventRef{threads.front(), position}, events.call(position));
    }
    return;
  }
  for (MergedEvents events(trace, process); !events.done(); events.advance()) {
    const EventRef event = events.current();
    visit(event, trace[event.thread].events.call(event.position));
  }
}

}  // namespace mpirewind
