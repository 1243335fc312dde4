// The cores of a search. Reading a trace fills caches, so each worker has a copy of it, which shares the packed calls.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "replay/search/search_strategy.hpp"

namespace mpirewind {

class Worker {
 public:
  // With `copies`, it reads a trace of its own.
  Worker(const SearchSpace& shared, bool copies);

  const SearchSpace& space() const { return space_; }
  SearchStrategy& driver() { return driver_; }
  // Makes a copy of another's path fit to run here.
  void adopt(SearchPath& path) const { path.machine.move_beside(home_); }

 private:
  std::optional<Trace> trace_;
  Program program_;
  SearchSpace space_;
  SearchStrategy driver_;
  Machine home_;
};

class Workers {
 public:
  Workers(const SearchSpace& space, std::uint32_t jobs) : space_(space), jobs_(jobs) {
    workers_.emplace_back(space, false);
  }

  std::uint32_t jobs() const { return jobs_; }
  // The one for the calling thread, outside for_each().
  Worker& first() { return workers_.front(); }
  // Calls `work` with each number below `count`, on as many threads as there are jobs.
  void for_each(std::size_t count, const std::function<void(Worker&, std::size_t)>& work);

 private:
  const SearchSpace& space_;
  std::uint32_t jobs_;
  std::deque<Worker> workers_;  // made when they are first needed
};

}  // namespace mpirewind
