// MPI's semantics, written once. The machine steps each thread through its Program and takes every step that MPI
// forces. It has no clock and does no I/O, and it leaves each freedom to its Driver, so a post-mortem, a timed what-if
// and a search are this one machine with different answers. It is a value: a search copies it to try another answer.
//
// The work is divided by MPI's chapters:
//   machine.cpp            entering and leaving calls, and the order of threads
//   machine_messages.cpp   point-to-point calls
//   machine_matching.cpp   which message meets which receive
//   machine_requests.cpp   requests and their completion
//   machine_results.cpp    results that differ from the recorded ones
//   machine_meetings.cpp   collectives
//   machine_comms.cpp      making communicators, and joining jobs
//   machine_windows.cpp    one-sided synchronisation
//   machine_locks.cpp      locks on windows
//   machine_freedoms.cpp   listing and taking the open choices
//   machine_waits.cpp      what a stuck thread waits for
//   machine_outlook.cpp    what a search needs: a state's fingerprint, and a look ahead
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "sim/mpi/directory.hpp"
#include "sim/mpi/driver.hpp"
#include "sim/mpi/machine_state.hpp"
#include "sim/program/program.hpp"

namespace mpirewind {

class Machine {
 public:
  Machine(const Program& program, Driver& driver);
  void observe(Observer& observer) { observers_.push_back(&observer); }
  void drive_with(Driver& driver) { driver_ = &driver; }
  void forget_observers() { observers_.clear(); }
  // Goes on under Program::with_scale() of its program, with the messages under way resized.
  void rescale(const Program& program);

  // Takes every step that is forced, and returns when there is none.
  void run();

  // Commands. Each takes effect in the next run(), or in the one under way.
  void resume(ThreadId thread);
  void deliver(OperationId send);
  void complete(OperationId send);
  void dismiss(CollectiveId collective, std::uint32_t member);
  void kill(ProcessId process);
  // Asks again about its open wildcards.
  void reconsider(ProcessId process) { unsettled_.push_back(process); }
  // False if the choice is not open now.
  bool take(const Choice& choice);
  // Lets a gated thread go ahead of its siblings. False if its call needs a handle that they have yet to make.
  bool ungate(ThreadId thread);
  // Ends a thread's wait although MPI's rules do not. False if its call is a broken collective.
  bool overrule(ThreadId thread);
  // The same for one of the operations that it waits for.
  void overrule(OperationId operation);
  // Lets a thread go on from a Test or Wait call while its requests stay under way. False for other calls.
  bool give_up_waiting(ThreadId thread);
  // The same for a poll whose requests the program is ready to wait for later, which it then does. False for others.
  bool fail_poll(ThreadId thread);
  void lower_fidelity(Fidelity fidelity) { fidelity_ = std::max(fidelity_, fidelity); }

  // The open questions, one choice for each option, those of one question together.
  std::vector<Choice> open_choices() const;
  std::optional<std::int64_t> recorded_answer(const Choice& choice) const;
  // The buffer and leave choices that some library could make to shorten this thread's wait.
  std::vector<Choice> relaxations(ThreadId thread) const;
  // Those of them that its call needs to return as recorded.
  std::vector<Choice> needed_relaxations(ThreadId thread) const;
  // What it needs to complete for that.
  std::vector<OperationId> needed_operations(ThreadId thread) const;
  // The operation that a sender, buffer or leave choice is about.
  OperationId subject_of(const Choice& choice) const;
  // The threads that have run since this was last asked.
  std::vector<ThreadId> take_touched();

  // For a blocked thread, or one whose recording ends in a loop of failed polls.
  Wait wait_of(ThreadId thread) const;
  // The locks that others hold against its call, each with the holder as its peer and the holder's call as its origin.
  std::vector<Operation> locks_in_the_way(ThreadId thread) const;
  // What its call waits or waited for. A thread that completed an unfinished call keeps these.
  std::span<const OperationId> awaited(ThreadId thread) const { return threads_[index(thread)].awaited; }
  std::vector<MatchQueue::Entry> posted_at(ProcessId process) const { return state_of(process).posted.entries(); }
  std::vector<MatchQueue::Entry> unexpected_at(ProcessId process) const {
    return state_of(process).unexpected.entries();
  }
  // Those of them that the call hands back as it returns, which for an any form is one request.
  std::vector<OperationId> returned_by(ThreadId thread) const;
  std::vector<CollectiveId> open_collectives() const;
  OpenObjects open_objects(ProcessId process) const;
  // Whether a receive that it cancelled and freed may have taken a message first.
  bool has_unsure_cancel(ProcessId process) const { return state_of(process).unsure_cancel; }

  // Equal for states that have the same futures. Fidelity is left out.
  std::uint64_t fingerprint() const;
  // For the first of these receives or probes, while all of them stay unmatched.
  Outlook look_ahead(std::span<const OperationId> unsettled, std::uint64_t steps_max) const;

  const Program& program() const { return *program_; }
  std::size_t thread_count() const { return threads_.size(); }
  Phase phase(ThreadId thread) const { return threads_[index(thread)].phase; }
  EventRef cursor(ThreadId thread) const { return {thread, threads_[index(thread)].position}; }
  Duration horizon(ThreadId thread) const { return threads_[index(thread)].horizon; }
  bool is_inside(ThreadId thread) const { return threads_[index(thread)].inside; }
  bool is_blind(ThreadId thread) const { return threads_[index(thread)].blind; }
  bool was_blind(ThreadId thread) const { return threads_[index(thread)].was_blind; }
  bool has_failed_poll(ThreadId thread) const { return threads_[index(thread)].failed_poll; }
  bool finished() const { return ended_ == threads_.size(); }                      // every thread has ended
  std::uint64_t steps() const { return steps_; }                                   // calls entered
  std::size_t footprint() const { return threads_.size() + operations_.slots(); }  // a measure of what a copy costs
  Fidelity fidelity() const { return fidelity_; }
  // As it was when the thread entered its latest call.
  Fidelity fidelity_of(ThreadId thread) const { return threads_[index(thread)].fidelity; }
  bool matches_as_recorded() const { return matches_as_recorded_; }
  const std::vector<Violation>& violations() const { return violations_; }
  const std::vector<Mismatch>& mismatches() const { return mismatches_; }
  const std::vector<DifferingArgument>& differing_arguments() const { return differing_arguments_; }
  // The first finished call on an object that the trace does not explain, and the first that was overruled
  // while it waited for a message.
  std::optional<EventRef> first_blind_call() const { return first_blind_call_; }
  std::optional<EventRef> first_unmatched_call() const { return first_unmatched_call_; }

  const Operation& operator[](OperationId operation) const { return operations_[operation]; }
  const CollectiveInstance& operator[](CollectiveId collective) const { return collectives_[collective]; }
  const Communicator& operator[](CommId comm) const { return (*directory_)[comm]; }
  CommId comm_of(ProcessId process, Handle handle) const;  // none if the handle names nothing now
  // The buffer that a buffered send on `comm` goes into: that communicator's own, or none for the process's.
  CommId buffer_for(ProcessId process, CommId comm) const;

 private:
  // The call that a thread is in.
  struct Step {
    EventRef event;
    ProcessId process;
    const Call& call;
    const Semantics& meaning;
  };

  // A full collective that waits for its other side.
  struct Offer {
    CollectiveId collective = CollectiveId::none;
    Action action = Action::accept;
    EventRef event;  // the leader's
    ProcessId leader = ProcessId::none;
    ProcessId other_leader = ProcessId::none;
    std::uint64_t channel = 0;  // the port, or the bridge and tag
    std::int64_t link = 0;
  };

  struct Lock {
    ProcessId holder = ProcessId::none;
    Rank target = Rank::none;
    bool exclusive = false;
    OperationId waiting = OperationId::none;  // none once granted
    EventRef origin;
    bool grantable = true;  // false if the recording ends in the call, and so does not show that it was granted

    bool excludes(const Lock& other) const;
  };

  struct WindowLocks {
    std::vector<Lock> all;  // held or asked for
    std::int64_t granted = 0;

    bool may_grant(const Lock& wanted) const;
  };

  struct Epoch {
    ListId access = ListId::none;
    std::vector<OperationId> exposure;
  };

  ProcessState& state_of(ProcessId process) { return processes_[index(process)]; }
  const ProcessState& state_of(ProcessId process) const { return processes_[index(process)]; }

  // machine.cpp
  void start_job(JobId job);
  void wake(ThreadId thread);
  void advance(ThreadId thread);
  bool may_enter(ThreadId thread);
  bool is_its_turn(ThreadId thread) const;
  void update_horizon(ThreadId thread);
  void wake_gated(ProcessId process);
  void enter(const Step& step);
  void leave(const Step& step);
  void lose_sight(const Step& step);
  Membership* membership_of(ProcessId process, Handle handle);
  Membership* membership_for(const Step& step);

  // machine_messages.cpp
  void exchange(const Step& step);
  std::optional<Transfer> transfer_of(const Step& step, Role role);
  OperationId launch(const Transfer& transfer, EventRef origin, std::uint32_t part);
  OperationId launch_send(OperationId send);
  void receive_claimed(const Step& step);
  void attach_buffer(const Step& step);
  void detach_buffer(const Step& step);

  // machine_matching.cpp
  void offer(OperationId send);
  void post(OperationId receive);
  std::optional<std::int64_t> recorded_sender(const Operation& receive) const;
  std::vector<Option> senders_for(OperationId receive, Rank source) const;
  bool try_match(OperationId receive);
  void match_waiting(OperationId receive, OperationId send);
  void settle(ProcessId process);
  void withdraw(OperationId receive);
  void match(OperationId send, OperationId receive);
  void move_data(OperationId send);
  void finish_transfer(OperationId send);
  TypeFit check_types(Violation violation, Bytes length);
  void report(Violation violation);

  // machine_requests.cpp
  OperationId new_operation(Role role, EventRef origin, std::uint32_t part);
  OperationId finished_operation(EventRef origin);
  void mark_complete(OperationId operation);
  void release(OperationId operation);
  void retire(OperationId operation);
  void await(ThreadId thread, OperationId operation);
  void hand_over(const Step& step, OperationId operation, OperationId second = OperationId::none);
  void start_persistent(const Step& step);
  void start_request(const Step& step, std::uint32_t part, std::uint16_t turn);
  bool start_rivals(const Step& step);
  std::vector<Option> unstarted_requests(ThreadId thread) const;
  void begin_completion(const Step& step);
  std::vector<Option> complete_requests(ThreadId thread) const;
  std::optional<std::int64_t> recorded_request(EventRef event) const;
  bool pick_request(ThreadId thread);
  void end_completion(const Step& step);
  void consume(const Step& step, Handle request);
  void cancel(const Step& step);
  void free_request(ProcessId process, Handle request);

  // machine_results.cpp
  void see_result(const Step& step, const Operation& operation);
  void trade_requests(const Step& step, Handle recorded, Handle picked);
  void apply_changed_results(EventRef event, Call& call);

  // machine_meetings.cpp
  void join_collective(const Step& step);
  void join_finalize(const Step& step);
  void enter_collective(const Step& step, CommId comm, std::uint32_t member, std::uint64_t ordinal);
  void check_terms(CollectiveId collective, std::uint32_t member, const Call& call);
  void check_all_members(CollectiveId collective);
  void check_flows(CollectiveId collective);
  bool check_flow(CollectiveId collective, const Contribution& sender, const Contribution& receiver, std::size_t slot);
  void conclude(CollectiveId collective);
  void let_out(CollectiveId collective, std::uint32_t member);
  void unpin(CollectiveId collective);

  // machine_comms.cpp
  void derive(const Step& step, const Membership& parent);
  void join_group(const Step& step);
  void bind(ProcessId process, Handle handle, CommId comm, std::uint32_t likely_member);
  void seek_other_side(CollectiveId collective);
  void spawn(CollectiveId collective, EventRef event, const Call& call);
  std::vector<Option> clients_for(const Offer& accept) const;
  std::optional<std::int64_t> recorded_client(const Offer& accept) const;
  void settle_offers();
  void pair_up(CollectiveId one, CollectiveId other);
  void open_up(CollectiveId collective, CommId made, std::uint32_t first_member);

  // machine_windows.cpp
  void synchronise_window(const Step& step);
  std::vector<OperationId> signal_group(const Step& step, const Membership& window, ListId group, Role role, Tag tag);
  std::optional<Rank> pending_target(ThreadId thread, CommId window) const;
  std::vector<Operation> missing_posts(ThreadId thread) const;

  // machine_locks.cpp
  void request_lock(const Step& step, const Membership& window);
  void release_lock(const Step& step, CommId window);
  void grant_locks(CommId window);
  void list_lock_choices(std::vector<Choice>& choices) const;
  bool take_lock(const Choice& choice);

  // machine_freedoms.cpp
  OperationId recorded_pick(ThreadId thread) const;
  OperationId request_at(ThreadId thread, std::int64_t place) const;
  bool take_client(const Choice& choice);
  bool has_earlier_collective(ThreadId thread) const;

  // machine_waits.cpp
  Wait wait_for_parents(ThreadId child) const;
  void add_later_probes(EventRef poll, Wait& wait) const;
  bool serves_waiting_message(EventRef poll) const;
  void weigh(std::vector<Operation>& missing, Wait& wait) const;
  void add_alternatives(EventRef poll, Wait& wait) const;

  // machine_outlook.cpp
  bool assume_progress(ThreadId thread, std::span<const OperationId> unsettled, bool& known);

  const Program* program_;
  Driver* driver_;
  std::vector<Observer*> observers_;
  std::shared_ptr<Directory> directory_;

  std::vector<ThreadState> threads_;
  std::vector<ProcessState> processes_;
  Pool<OperationId, Operation> operations_;
  Pool<CollectiveId, CollectiveInstance> collectives_;
  std::map<std::pair<CommId, std::uint64_t>, CollectiveId> open_collectives_;
  std::map<std::pair<CommId, ProcessId>, std::uint64_t> group_ordinals_;
  std::vector<Offer> offers_;
  std::map<TextId, ProcessId> port_owners_;
  std::map<std::pair<CommId, ProcessId>, Epoch> epochs_;
  std::map<CommId, WindowLocks> locks_;

  std::vector<ThreadId> ready_;
  std::vector<ThreadId> touched_;
  std::vector<ProcessId> unsettled_;
  std::size_t ended_ = 0;
  std::uint64_t steps_ = 0;

  Fidelity fidelity_ = Fidelity::exact;
  bool matches_as_recorded_ = true;
  std::vector<Violation> violations_;
  std::vector<Mismatch> mismatches_;
  std::vector<DifferingArgument> differing_arguments_;  // the first at each set of call sites
  std::optional<EventRef> first_blind_call_;
  std::optional<EventRef> first_unmatched_call_;
};

}  // namespace mpirewind
