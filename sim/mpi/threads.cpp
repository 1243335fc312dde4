#include "sim/mpi/threads.hpp"

#include "sim/program/hash.hpp"

namespace mpirewind::mpi {

Threads::Threads(const Trace& trace) : threads_(trace.threads.size()) {
  for (std::size_t thread = 0; thread < threads_.size(); ++thread)
    threads_[thread].process = trace.threads[thread].process;
}

std::uint64_t Threads::fingerprint() const {
  std::uint64_t sum = 0;
  for (std::size_t thread = 0; thread < threads_.size(); ++thread)
    sum += hash_of(thread << 8U | raw(threads_[thread].phase), threads_[thread].position);
  return sum;
}

std::vector<ThreadId> Threads::take_touched() {
  for (const ThreadId thread : touched_) at(thread).touched = false;
  return std::exchange(touched_, {});
}

}  // namespace mpirewind::mpi
