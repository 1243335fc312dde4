#include "sim/mpi/state.hpp"

#include <algorithm>

#include "sim/program/hash.hpp"

namespace mpirewind::mpi {

State::State(const Program& its_program, Driver& its_driver)
    : program(&its_program), driver(&its_driver), explores(its_driver.explores()), comms(trace()) {
  threads.reserve(trace().threads.size());
  for (const auto& thread : trace().threads) threads.push_back({.process = thread.process});
  for (std::size_t job = 0; job < trace().jobs.size(); ++job) {
    if (!trace().jobs[job].spawned) start_job(as<JobId>(job));
  }
}

void State::start_job(JobId job) {
  for (const ProcessId process : comms[comms.start_job(job)].members) {
    for (const ThreadId thread : trace()[process].threads) wake_if(thread, Phase::unspawned);
  }
}

OperationId State::find_incomplete(std::span<const OperationId> among, const Choice& choice) const {
  // Callers go through a long Waitall in order, so the search goes on from where the last one ended.
  thread_local std::size_t last_found = 0;
  for (std::size_t tried = 0, at = last_found; tried < among.size(); ++tried, ++at) {
    if (at >= among.size()) at = 0;
    const Operation& one = operations[among[at]];
    if (one.origin == choice.event && one.part == choice.part && !one.complete) return among[last_found = at];
  }
  return OperationId::none;
}

// A sum, since the order in the pool depends on the path. It stands for the queues too: the order of one sender's
// messages, and of one process's receives, follows from where each was started.
std::uint64_t State::fingerprint() const {
  std::uint64_t sum = 0;
  for (std::size_t thread = 0; thread < threads.size(); ++thread)
    sum += hash_of(thread << 8U | raw(threads[thread].phase), threads[thread].position);
  for (std::size_t slot = 0; slot < operations.slots(); ++slot) {
    const Operation& operation = operations[as<OperationId>(slot)];
    if (!operation.held && !operation.pending) continue;
    // Whom a finished wildcard met matters only if the program looks.
    const bool moot = operation.wildcard && operation.matched && !operation.pending &&
                      !program->outcome(operation.origin, operation.part).status_seen;
    const std::uint64_t progress =
        (operation.complete ? 1U : 0U) | (operation.matched ? 2U : 0U) | (operation.held ? 4U : 0U);
    const std::uint64_t envelope = moot ? 0 : hash_of(operation.peer, operation.tag, operation.size.count);
    sum += hash_of(operation.origin.thread, operation.origin.position, operation.part << 3U | progress,
                   envelope + operation.turn);
  }
  return sum;
}

}  // namespace mpirewind::mpi
