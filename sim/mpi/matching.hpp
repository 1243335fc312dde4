// Point-to-point messages, and which of them meets which receive. Two rules decide (MPI 3.1, section 3.5): a receive
// takes the oldest message of a sender that it accepts, and a message goes to the oldest receive that accepts it. While
// a wildcard waits for the driver's answer, it therefore holds back every later receive that wants the same messages.
//
// It owns Freedom::sender, Freedom::buffer and Freedom::cancel.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "sim/mpi/match_queue.hpp"
#include "sim/mpi/rules.hpp"

namespace mpirewind::mpi {

// The send, receive or probe of this half of a call, ready for Matching::start(). Nothing if no library takes its
// arguments.
std::optional<Operation> message_of(const Step& step, Role role, const Side& side, const State& state);

// The other end of a send or receive; for an unmatched wildcard, the sender that the recording shows, if any.
ProcessId recorded_peer(const Operation& operation, const State& state);

class Matching final : public Rules {
 public:
  explicit Matching(const Trace& trace) : processes_(trace.processes.size()) {}

  // Returns what the caller waits for, which for a buffered send is not the message.
  OperationId start(const Operation& message, EventRef origin, std::uint32_t part, State& state);
  // MPI_Mrecv, given the receive of its matched probe.
  static void receive_claimed(OperationId receive, const Step& step, State& state);
  // The data of a message has reached its receiver.
  void deliver(OperationId send, State& state);
  void cancel(ThreadId thread, OperationId id, State& state);
  // Whether its MPI_Cancel has yet to learn if it came in time.
  bool is_cancelling(ThreadId thread) const {
    return std::ranges::count(cancels_, thread, &std::pair<ThreadId, OperationId>::first) > 0;
  }
  // Completes a receive or probe without a message.
  void abandon(OperationId receive, State& state);
  // Its posted receives take no more messages.
  void kill(ProcessId process, State& state);

  // Has settle() look at this process's queues again.
  void reconsider(ProcessId process) { unsettled_.push_back(process); }
  bool is_settled() const { return unsettled_.empty(); }
  // Makes every match that a change in the queues has allowed.
  void settle(State& state);

  const MatchQueue& posted_at(ProcessId process) const { return processes_[index(process)].posted; }
  const MatchQueue& unexpected_at(ProcessId process) const { return processes_[index(process)].unexpected; }
  // Whether a message waits that this receive or probe accepts, even if an older receive has the right to it.
  bool has_message_for(const Operation& receive) const {
    return !unexpected_at(receive.owner).heads(envelope_of(receive)).empty();
  }
  // The messages that a probe would find, which need not have been posted.
  std::vector<Option> messages_for(const Operation& probe, const State& state) const {
    return senders_for(probe, OperationId::none, probe.source, state);
  }
  // Whether a receive that it cancelled and freed may have taken a message first.
  bool has_unsure_cancel(ProcessId process) const { return processes_[index(process)].unsure_cancel; }

  // The buffer that an MPI_Bsend on `comm` goes into: that communicator's own, or else its session's, or else none
  // for the process's (MPI 4.1, section 3.6).
  CommId buffer_for(ProcessId process, CommId comm, const State& state) const;
  // The one that the call attaches, detaches or flushes. Nothing if its communicator does not exist.
  static std::optional<CommId> buffer_named(ProcessId process, const Call& call, const State& state);
  void attach_buffer(const Step& step, const State& state);
  // A message stays in its buffer until it would complete as a standard send, and a detach or a flush waits for that.
  void detach_buffer(const Step& step, State& state);
  // The request of a nonblocking flush.
  OperationId start_flush(const Step& step, State& state);
  void await_flush(ThreadId thread, OperationId flush, State& state);

  std::optional<Freedom> relaxation_of(const Operation& operation, const State& state) const override;
  bool asks(Freedom freedom) const override { return freedom == Freedom::sender || freedom == Freedom::cancel; }
  bool may_ask(const Program& program) const override { return program.reacts(); }
  void list_questions(std::vector<Question>& open, const State& state) const override;
  bool take(const Choice& choice, State& state) override;
  std::optional<std::int64_t> recorded_answer(const Choice& choice, const State& state) const override;
  std::vector<ProcessId> later_sources(const Question& question, const State& state) const override;

 private:
  struct Receiver {
    MatchQueue posted;
    MatchQueue unexpected;
    std::vector<OperationId> probes;
    std::uint32_t undecided = 0;  // posted receives whose match is the driver's to choose
    bool unsure_cancel = false;
  };

  struct Stored {
    OperationId send = OperationId::none;
    CommId buffer = CommId::none;
    EventRef flushed_by;  // the first nonblocking flush after it
  };

  OperationId start_send(OperationId send, State& state);
  void store(OperationId send, State& state);
  void show_to_earlier_probes(OperationId send, OperationId receive, State& state);
  void offer(OperationId send, State& state);
  void post(OperationId receive, State& state);
  std::vector<Option> senders_for(const Operation& wanted, OperationId receive, Rank source, const State& state) const;
  Question question_of(OperationId receive, const State& state) const;
  void add_options(Question& question, Rank source, const State& state) const;
  bool answer(const Question& question, std::int64_t given, State& state);
  bool try_match(OperationId receive, State& state);
  void match_waiting(OperationId receive, OperationId send, State& state);
  void dequeue(OperationId receive, State& state);

  std::vector<Receiver> processes_;
  std::vector<ProcessId> unsettled_;
  std::vector<std::pair<ThreadId, OperationId>> cancels_;
  std::set<std::pair<ProcessId, CommId>> comm_buffers_;
  std::map<ProcessId, std::vector<Stored>> stored_;
};

}  // namespace mpirewind::mpi
