// What the classes that hold MPI's rules have in common. Each keeps its own state private and holds no pointer to
// another, so that a machine can be copied. It is passed the State that they all work on, and an Environment to ask.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sim/mpi/anomalies.hpp"
#include "sim/mpi/communicators.hpp"
#include "sim/mpi/driver.hpp"
#include "sim/mpi/freedom.hpp"
#include "sim/mpi/operations.hpp"
#include "sim/mpi/step.hpp"
#include "sim/mpi/threads.hpp"
#include "sim/program/program.hpp"

namespace mpirewind::mpi {

struct State {
  explicit State(const Program& its_program) : program(&its_program), threads(trace()), comms(trace()) {
    for (std::size_t job = 0; job < trace().jobs.size(); ++job) {
      if (!trace().jobs[job].spawned) start_job(as<JobId>(job));
    }
  }

  const Trace& trace() const { return program->trace(); }

  void start_job(JobId job) {
    for (const ProcessId process : comms[comms.start_job(job)].members) {
      for (const ThreadId thread : trace()[process].threads) threads.wake_if(thread, Phase::unspawned);
    }
  }

  // The thread saw a result after which the trace does not say what it does.
  void leave_trace(ThreadId thread) {
    anomalies.lower_fidelity(Fidelity::guessed);
    threads.set_phase(thread, Phase::off_trace);
  }

  OperationId add_operation(Role role, EventRef origin, std::uint32_t part = 0) {
    return operations.add(role, threads[origin.thread].process, origin, part);
  }
  // For a call that has nothing to wait for.
  OperationId add_complete_operation(EventRef origin) {
    const OperationId id = add_operation(Role::local, origin);
    operations[id].complete = true;
    return id;
  }

  void await(ThreadId thread, OperationId id) {
    // Waiting twice for one request is erroneous, and counts once.
    if (id == OperationId::none || operations[id].waiter != ThreadId::none) return;
    operations[id].waiter = thread;
    threads.await(thread, id, operations[id]);
  }
  void complete(OperationId id) {
    Operation& operation = operations[id];
    if (operation.complete) return;
    operation.complete = true;
    if (operation.waiter != ThreadId::none) threads.notify(operation.waiter);
  }
  // Completes an operation that was pending, which it then no longer is.
  void finish(OperationId id) {
    complete(id);
    operations.retire(id);
  }

  const Program* program;
  Threads threads;
  Operations operations;
  Communicators comms;
  Anomalies anomalies;
};

// The Driver and the Observers, as the rules see them. See driver.hpp for what each function means.
class Environment {
 public:
  virtual ~Environment() = default;

  virtual Departure depart(OperationId send) = 0;
  virtual bool fetch(OperationId send) = 0;
  virtual bool conduct(CollectiveId collective, std::uint32_t member) = 0;
  virtual std::optional<std::int64_t> insist(const Question& question) = 0;
  virtual std::optional<std::int64_t> choose(const Question& question) = 0;

  virtual void sent(OperationId /*send*/) {}
  virtual void queued(OperationId /*send*/) {}
  virtual void matched(OperationId /*send*/, OperationId /*receive*/) {}
  virtual void posted(OperationId /*receive*/) {}
  virtual void probed(OperationId /*send*/, OperationId /*probe*/) {}
  virtual void joined(CollectiveId /*collective*/, std::uint32_t /*member*/) {}
  virtual void job_started(JobId /*job*/, EventRef /*spawn*/) {}
};

// How the machine reaches the freedoms of a class. For a relaxation, override relaxation_of(). For a question, put it
// to Environment::choose() when it comes up, and override the functions from asks() to later_sources().
class Rules {
 public:
  virtual ~Rules() = default;

  // The freedom by which this incomplete operation could complete now.
  virtual std::optional<Freedom> relaxation_of(const Operation& /*operation*/, const State& /*state*/) const {
    return std::nullopt;
  }

  // Whether the questions of this freedom are its own. It is passed no others.
  virtual bool asks(Freedom /*freedom*/) const { return false; }
  // Whether any run of this program could meet one. Otherwise there is nothing to search.
  virtual bool may_ask(const Program& /*program*/) const { return false; }
  // Appends those that have an option and no answer yet.
  virtual void list_questions(std::vector<OpenQuestion>& /*open*/, const State& /*state*/) const {}
  // False if the choice is not open now.
  virtual bool take(const Choice& /*choice*/, State& /*state*/, Environment& /*environment*/) { return false; }
  virtual std::optional<std::int64_t> recorded_answer(const Choice& /*choice*/, const State& /*state*/) const {
    return std::nullopt;
  }
  // Every process that could still bring the question another option.
  virtual std::vector<ProcessId> later_sources(const OpenQuestion& /*question*/, const State& /*state*/) const {
    return {};
  }
  // Those of them that could bring the recorded answer.
  virtual std::vector<ProcessId> recorded_sources(const OpenQuestion& question, const State& state) const {
    return later_sources(question, state);
  }

  // Of any state that an answer changes and that neither the threads' positions nor the operations show.
  virtual std::uint64_t fingerprint(const State& /*state*/) const { return 0; }
};

}  // namespace mpirewind::mpi
