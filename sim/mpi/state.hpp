// What all of MPI's rules work on: where each thread is, the operations under way and who waits for which. An operation
// lives while its owner holds it, through a handle or a call, or while it is pending in a queue, a transfer or a
// collective. So a freed request still completes (MPI 3.1, section 3.7.3).
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "sim/mpi/anomalies.hpp"
#include "sim/mpi/communicators.hpp"
#include "sim/mpi/driver.hpp"
#include "sim/program/program.hpp"

namespace mpirewind {

enum class Phase : std::uint8_t {
  unspawned,      // its job has not been spawned
  ready,          // Machine::run() will step it
  held,           // by the driver, before its next call
  awaiting_turn,  // before its next call, which ThreadOrder does not allow yet
  blocked,        // inside a call
  ended,          // past its last recorded call
  off_trace,      // it saw a result after which the trace does not say what it does
  dead,           // killed by the driver
};

// Which of the driver's steps around a call comes next. See Driver::prepare().
enum class Stage : std::uint8_t { none, effect, conclusion };

// What the select of an event loop is to return, once its branch has been chosen.
struct Selection {
  Rank sender = Rank::none;
  std::optional<std::uint32_t> index;  // for an any or some form
  Handle request = Handle::none;       // at that index
  bool is_recorded_order = true;
};

struct ThreadState {
  Position position = 0;
  ProcessId process = ProcessId::none;
  Phase phase = Phase::unspawned;
  Stage stage = Stage::none;
  Fidelity fidelity = Fidelity::exact;  // the run's, when the thread entered its latest call
  bool inside = false;                  // the call at `position` has been entered
  bool waits_for_any = false;           // of `awaited`, and not for all
  bool blind = false;                   // the model cannot tell what its latest call waits for
  bool was_blind = false;               // in any call that it has left
  bool failed_poll = false;             // it went on from a poll that had succeeded when recorded
  bool selecting = false;               // it waits in an event loop, at the select of its first branch that is left
  bool touched = false;                 // see Machine::take_touched()
  std::uint16_t turn = 0;               // for the operations of the call that it enters
  std::optional<Selection> selection;   // for the call at `position`
  std::uint32_t incomplete = 0;         // of `awaited`
  std::vector<OperationId> awaited;     // a thread that completed an unfinished call keeps these
};

namespace mpi {

// Objects named by small numbers that are used again. A reference lasts until the next add().
template <typename Id, typename Item>
class Pool {
 public:
  // The object is as remove() left it, which keeps the room of its vectors.
  Id add() {
    if (free_.empty()) {
      items_.emplace_back();
      return as<Id>(items_.size() - 1);
    }
    const Id id = free_.back();
    free_.pop_back();
    return id;
  }
  void remove(Id id) { free_.push_back(id); }

  Item& operator[](Id id) { return items_[index(id)]; }
  const Item& operator[](Id id) const { return items_[index(id)]; }
  // Removed objects too; each kind of object has its own mark for that.
  std::size_t slots() const { return items_.size(); }

 private:
  std::vector<Item> items_;
  std::vector<Id> free_;
};

struct State {
  State(const Program& its_program, Driver& its_driver);

  const Trace& trace() const { return program->trace(); }
  ThreadState& operator[](ThreadId thread) { return threads[index(thread)]; }
  const ThreadState& operator[](ThreadId thread) const { return threads[index(thread)]; }
  Operation& operator[](OperationId id) { return operations[id]; }
  const Operation& operator[](OperationId id) const { return operations[id]; }
  const Communicator& operator[](CommId comm) const { return comms[comm]; }
  std::uint64_t fingerprint() const;

  // The driver's answer. Nothing if it leaves the question open, or there is no option to give.
  std::optional<std::int64_t> ask(const Question& question) const {
    return question.options.empty() ? std::nullopt : driver->choose(*machine, question);
  }
  void tell(auto event, const auto&... arguments) const {
    for (Observer* observer : observers) (observer->*event)(*machine, arguments...);
  }

  EventRef cursor(ThreadId thread) const { return {thread, (*this)[thread].position}; }
  const Call& call_of(ThreadId thread) const { return program->call(cursor(thread)); }
  void start_job(JobId job);
  // Makes it ready, after those that already are.
  void wake(ThreadId thread) {
    (*this)[thread].phase = Phase::ready;
    ready.push_back(thread);
  }
  void wake_if(ThreadId thread, Phase phase) {
    if ((*this)[thread].phase == phase) wake(thread);
  }
  // A message may have come for which the process's event loop waits.
  void wake_selecting(ProcessId process) {
    const ThreadId thread = trace()[process].threads.front();
    if ((*this)[thread].selecting) wake_if(thread, Phase::blocked);
  }
  // The thread saw a result after which the trace does not say what it does.
  void leave_trace(ThreadId thread) {
    anomalies.lower_fidelity(Fidelity::guessed);
    (*this)[thread].phase = Phase::off_trace;
  }

  // References to other operations do not survive this.
  OperationId add(const Operation& operation, EventRef origin) {
    const OperationId id = operations.add();
    operations[id] = operation;
    operations[id].origin = origin;
    operations[id].owner = (*this)[origin.thread].process;
    operations[id].turn += (*this)[origin.thread].turn;
    return id;
  }
  // For a call that has nothing to wait for.
  OperationId add_complete(EventRef origin, bool opaque = false) {
    return add({.complete = true, .opaque = opaque}, origin);
  }
  bool is_incomplete(OperationId id) const { return id != OperationId::none && !operations[id].complete; }
  // The one among these that a choice is about, unless it is complete.
  OperationId find_incomplete(std::span<const OperationId> among, const Choice& choice) const;

  void await(ThreadId thread, OperationId id) {
    // Waiting twice for one request is erroneous, and counts once.
    if (id == OperationId::none || operations[id].waiter != ThreadId::none) return;
    operations[id].waiter = thread;
    ThreadState& waiter = (*this)[thread];
    waiter.awaited.push_back(id);
    waiter.blind |= operations[id].opaque;
    if (!operations[id].complete) ++waiter.incomplete;
  }
  void complete(OperationId id) {
    Operation& operation = operations[id];
    if (operation.complete) return;
    operation.complete = true;
    if (operation.waiter == ThreadId::none) return;
    ThreadState& waiter = (*this)[operation.waiter];
    if (--waiter.incomplete == 0 || waiter.waits_for_any) wake_if(operation.waiter, Phase::blocked);
  }
  // Completes an operation that was pending, which it then no longer is.
  void finish(OperationId id) {
    complete(id);
    operations[id].pending = false;
    if (!operations[id].held) operations.remove(id);
  }
  // Its owner lets go of it.
  void release(OperationId id) {
    if (id == OperationId::none || !operations[id].held) return;
    operations[id].held = false;
    if (!operations[id].pending) operations.remove(id);
  }

  const Program* program;
  Driver* driver;
  bool explores;  // see Driver
  std::vector<Observer*> observers;
  mutable Machine* machine = nullptr;  // what those are shown. It may be a copy, so it sets this whenever it is used
  std::vector<ThreadState> threads;
  std::vector<ThreadId> ready;  // woken, and yet to be stepped
  Pool<OperationId, Operation> operations;
  Communicators comms;
  Anomalies anomalies;
};

}  // namespace mpi
}  // namespace mpirewind
