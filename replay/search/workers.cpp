#include "replay/search/workers.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace mpirewind {

Worker::Worker(const SearchSpace& shared, bool copies)
    : trace_(copies ? std::optional(shared.program.trace()) : std::nullopt),
      program_(trace_ ? shared.program.reading(*trace_) : shared.program),
      space_{program_, shared.library, shared.placement, shared.inboxes},
      driver_(space_),
      home_(driver_.start().machine) {
  // What is found on demand has to be there before a second thread asks.
  shared.program.event_loops();
  shared.program.thread_turns();
}

void Workers::for_each(std::size_t count, const std::function<void(Worker&, std::size_t)>& work) {
  const std::size_t threads = std::min<std::size_t>(jobs_, count);
  while (workers_.size() < threads) workers_.emplace_back(space_, true);
  std::atomic<std::size_t> next = 0;
  const auto take_work = [&](Worker& worker) {
    for (std::size_t number = next++; number < count; number = next++) work(worker, number);
  };
  std::vector<std::future<void>> helpers;
  for (std::size_t helper = 1; helper < threads; ++helper)
    helpers.push_back(std::async(std::launch::async, take_work, std::ref(workers_[helper])));
  take_work(first());
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace mpirewind
