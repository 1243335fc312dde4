// Where each thread is in its program, which operations its call waits for, and which threads can be stepped.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "sim/mpi/anomalies.hpp"
#include "sim/mpi/operation.hpp"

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

struct ThreadState {
  Position position = 0;
  ProcessId process = ProcessId::none;
  Phase phase = Phase::unspawned;
  Fidelity fidelity = Fidelity::exact;  // the run's, when the thread entered its latest call
  bool inside = false;                  // the call at `position` has been entered
  bool waits_for_any = false;           // of `awaited`, and not for all
  bool blind = false;                   // the model cannot tell what its latest call waits for
  bool was_blind = false;               // in any call that it has left
  bool failed_poll = false;             // it went on from a poll that had succeeded when recorded
  bool touched = false;                 // see Threads::take_touched()
  std::uint32_t incomplete = 0;         // of `awaited`
  std::vector<OperationId> awaited;     // a thread that completed an unfinished call keeps these
};

namespace mpi {

class Threads {
 public:
  explicit Threads(const Trace& trace);

  std::size_t size() const { return threads_.size(); }
  const ThreadState& operator[](ThreadId thread) const { return threads_[index(thread)]; }
  EventRef cursor(ThreadId thread) const { return {thread, (*this)[thread].position}; }
  bool is_blocked_in(EventRef call) const {
    return (*this)[call.thread].phase == Phase::blocked && cursor(call.thread) == call;
  }
  bool all_ended() const { return ended_ == threads_.size(); }
  std::uint64_t calls_entered() const { return calls_entered_; }
  std::uint64_t fingerprint() const;

  // Makes it ready, after those that already are.
  void wake(ThreadId thread) {
    at(thread).phase = Phase::ready;
    ready_.push_back(thread);
  }
  void wake_if(ThreadId thread, Phase phase) {
    if (at(thread).phase == phase) wake(thread);
  }
  void set_phase(ThreadId thread, Phase phase) {
    at(thread).phase = phase;
    if (phase == Phase::ended) ++ended_;
  }
  bool any_ready() const { return !ready_.empty(); }
  // Replaces `threads` with those that were woken since this was last called.
  void take_ready(std::vector<ThreadId>& threads) {
    threads.clear();
    threads.swap(ready_);
  }

  void touch(ThreadId thread) {
    if (!std::exchange(at(thread).touched, true)) touched_.push_back(thread);
  }
  // The threads that were touched since this was last called.
  std::vector<ThreadId> take_touched();

  void enter_call(ThreadId thread, Fidelity fidelity) {
    ThreadState& state = at(thread);
    state.inside = true;
    state.fidelity = fidelity;
    state.blind = false;
    ++calls_entered_;
  }
  void leave_call(ThreadId thread) {
    ThreadState& state = at(thread);
    state.inside = false;
    state.was_blind |= state.blind;
    ++state.position;
  }
  void mark_blind(ThreadId thread) { at(thread).blind = true; }
  void mark_failed_poll(ThreadId thread) { at(thread).failed_poll = true; }

  void await(ThreadId thread, OperationId id, const Operation& operation) {
    ThreadState& state = at(thread);
    state.awaited.push_back(id);
    state.blind |= operation.opaque;
    if (!operation.complete) ++state.incomplete;
  }
  void wait_for_any(ThreadId thread) { at(thread).waits_for_any = true; }
  // One of the operations that it awaits has completed.
  void notify(ThreadId thread) {
    if (--at(thread).incomplete == 0 || at(thread).waits_for_any) wake_if(thread, Phase::blocked);
  }
  void clear_wait(ThreadId thread) {
    ThreadState& state = at(thread);
    state.awaited.clear();
    state.incomplete = 0;
    state.waits_for_any = false;
  }

 private:
  ThreadState& at(ThreadId thread) { return threads_[index(thread)]; }

  std::vector<ThreadState> threads_;
  std::vector<ThreadId> ready_;
  std::vector<ThreadId> touched_;
  std::size_t ended_ = 0;
  std::uint64_t calls_entered_ = 0;
};

}  // namespace mpi
}  // namespace mpirewind
