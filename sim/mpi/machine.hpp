// MPI's semantics, written once. The machine steps each thread through its Program and takes every step that MPI
// forces. It has no clock and does no I/O, and it leaves each freedom to its Driver, so a post-mortem, a timed what-if
// and a search are this one machine with different answers. It is a value: a search copies it to try another answer.
//
// The rules themselves are in the classes of namespace mpi, to which the machine passes each call.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "sim/mpi/collectives.hpp"
#include "sim/mpi/handlers.hpp"
#include "sim/mpi/matching.hpp"
#include "sim/mpi/persistent_requests.hpp"
#include "sim/mpi/requests.hpp"
#include "sim/mpi/start_order.hpp"
#include "sim/mpi/thread_order.hpp"
#include "sim/mpi/windows.hpp"

namespace mpirewind {

class Machine {
 public:
  Machine(const Program& program, Driver& driver);
  void observe(Observer& observer) { state_.observers.push_back(&observer); }
  void drive_with(Driver& driver) { state_.driver = &driver; }
  void forget_observers() { state_.observers.clear(); }
  // Goes on under Program::with_scale() of its program, with the messages under way resized.
  void rescale(const Program& program);
  // Copies share caches. This one takes over those of another machine, and that one's Program::reading() of its
  // program, so that it can run on another thread of ours than its original.
  void move_beside(const Machine& other);

  // Takes every step that is forced, and returns when there is none.
  void run();

  // Commands. Each takes effect in the next run(), or in the one under way.
  void resume(ThreadId thread) { state_.wake_if(thread, Phase::held); }
  // From inside Driver::admit(): the thread goes on with this call instead.
  void skip_to(EventRef event) { state_[event.thread].position = event.position; }
  void count_skipped_collectives(const mpi::CollectiveCounts& before, std::uint64_t times) {
    state_.comms.count_skipped(before, times);
  }
  // Likewise: all threads go on as if they had made their calls since these positions so many more times.
  void repeat(std::span<const Position> positions, const mpi::CollectiveCounts& collectives, std::uint64_t times);
  void deliver(OperationId send) { matching_.deliver(send, state_); }
  void complete(OperationId operation) { state_.complete(operation); }
  void dismiss(CollectiveId collective, std::uint32_t member) { collectives_.dismiss(collective, member, state_); }
  void kill(ProcessId process);
  // Traffic with `peer` that the driver carries for this call. One that `follows` another stands for the same messages.
  OperationId begin_transfer(EventRef call, ProcessId peer, OperationId follows = OperationId::none);
  void end_transfer(OperationId transfer) { state_.finish(transfer); }
  // Has the call that began it wait for it, unless that has returned.
  void await(OperationId transfer);
  // Asks again about its open wildcards.
  void reconsider(ProcessId process) { matching_.reconsider(process); }
  // The same for the branch of its event loop.
  void select_again(ThreadId thread) { state_.wake_selecting(state_[thread].process); }
  // Lets a thread go ahead of its siblings. False if it does not wait for its turn, or depends on a call of theirs.
  bool overtake(ThreadId thread) { return thread_order_.overtake(thread, requests_, state_); }
  // Ends a thread's wait although MPI's rules do not. False if its call is a broken collective.
  bool overrule(ThreadId thread);
  // The same for one of the operations that it waits for.
  void overrule(OperationId id);
  // Lets a thread go on from a Test or Wait call while its requests stay under way. False for other calls.
  bool give_up_waiting(ThreadId thread) { return requests_.give_up_waiting(thread, state_); }
  // The same for a poll whose requests the program is ready to wait for later, which it then does. False for others.
  bool fail_poll(ThreadId thread) { return phase(thread) == Phase::blocked && requests_.fail_poll(thread, state_); }
  void lower_fidelity(Fidelity fidelity) { state_.anomalies.lower_fidelity(fidelity); }
  // The threads that have run since this was last asked.
  std::vector<ThreadId> take_touched();

  // Freedoms, whichever class owns them.

  // Whether any run of its program could meet a question.
  bool may_ask() const;
  std::vector<Question> open_questions() const;
  // Those that some library could use to shorten this thread's wait.
  std::vector<Choice> relaxations(ThreadId thread) const;
  // Those of them that its call needs to return as recorded.
  std::vector<Choice> needed_relaxations(ThreadId thread) const;
  // The relaxation by which this thread could go ahead of its siblings, if it is worth trying.
  std::optional<Choice> overtaking(ThreadId thread) const;
  // The operation that a relaxation would complete.
  OperationId subject_of(const Choice& relaxation) const;
  // False if the choice is not open now.
  bool take(const Choice& choice);
  std::optional<std::int64_t> recorded_answer(const Choice& choice) const;
  // The class that asks the questions of this freedom, which must be no relaxation.
  const mpi::Rules& owner_of(Freedom freedom) const;

  const mpi::State& state() const { return state_; }
  const mpi::Anomalies& anomalies() const { return state_.anomalies; }
  const mpi::Matching& matching() const { return matching_; }
  const mpi::Requests& requests() const { return requests_; }
  const mpi::StartOrder& start_order() const { return start_order_; }
  const mpi::Collectives& collectives() const { return collectives_; }
  const mpi::Handlers& handlers() const { return handlers_; }
  const mpi::Windows& windows() const { return windows_; }
  const mpi::ThreadOrder& thread_order() const { return thread_order_; }

  const ThreadState& operator[](ThreadId thread) const { return state_[thread]; }
  const Operation& operator[](OperationId operation) const { return state_[operation]; }
  const CollectiveInstance& operator[](CollectiveId collective) const { return collectives_[collective]; }
  const Communicator& operator[](CommId comm) const { return state_[comm]; }

  const Program& program() const { return *state_.program; }
  std::size_t thread_count() const { return state_.threads.size(); }
  Phase phase(ThreadId thread) const { return state_[thread].phase; }
  EventRef cursor(ThreadId thread) const { return state_.cursor(thread); }
  std::span<const OperationId> awaited(ThreadId thread) const { return state_[thread].awaited; }
  // None if the handle names nothing now.
  CommId comm_of(ProcessId process, Handle handle) const { return state_.comms.membership(process, handle).comm; }
  Fidelity fidelity() const { return state_.anomalies.fidelity(); }
  bool finished() const { return ended_ == thread_count(); }
  std::uint64_t steps() const { return steps_; }
  // A measure of what a copy costs.
  std::size_t footprint() const { return thread_count() + state_.operations.slots(); }
  // Equal for states that have the same futures. Fidelity is left out.
  std::uint64_t fingerprint() const;

 private:
  // Every class that may own a freedom. Their questions are listed in this order.
  template <typename Rules, typename Self>
  static auto rules_of(Self& self) {
    return std::to_array<Rules*>({&self.matching_, &self.requests_, &self.start_order_, &self.windows_,
                                  &self.collectives_, &self.handlers_, &self.thread_order_});
  }

  void advance(ThreadId thread);
  bool may_enter(ThreadId thread);
  void enter(const mpi::Step& step);
  void take_effect(const mpi::Step& step);
  void pass_stages(const mpi::Step& step);
  void enter_access(const mpi::Step& step);
  bool enter_point_to_point(const mpi::Step& step);
  bool enter_matched_receive(const mpi::Step& step);
  void close_session(const mpi::Step& step);
  bool enter_collective(const mpi::Step& step);
  void start(const mpi::Step& step, std::uint32_t part, std::uint16_t turn);
  bool may_leave(const mpi::Step& step);
  void leave(const mpi::Step& step);
  std::optional<Freedom> relaxation_of(OperationId id) const;

  std::vector<ThreadId> round_;  // the threads that run() is stepping
  std::vector<ThreadId> touched_;
  std::size_t ended_ = 0;
  std::uint64_t steps_ = 0;

  mpi::State state_;
  mpi::Matching matching_;
  mpi::Requests requests_;
  mpi::PersistentRequests persistent_;
  mpi::StartOrder start_order_;
  mpi::Collectives collectives_;
  mpi::Windows windows_;
  mpi::ThreadOrder thread_order_;
  mpi::Handlers handlers_;
};

}  // namespace mpirewind
