// Point-to-point messages, and which of them meets which receive. Two rules decide (MPI 3.1, section 3.5): a receive
// takes the oldest message of a sender that it accepts, and a message goes to the oldest receive that accepts it. While
// a wildcard waits for the driver's answer, it therefore holds back every later receive that wants the same messages.
//
// It owns Freedom::sender and Freedom::buffer.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sim/mpi/match_queue.hpp"
#include "sim/mpi/rules.hpp"
#include "sim/mpi/send_buffers.hpp"

namespace mpirewind::mpi {

// Those of a send, a receive or a probe, with its handles resolved.
struct MessageArguments {
  Role role = Role::send;
  SendMode mode = SendMode::standard;
  bool internal = false;
  bool claims = false;  // a matched probe
  std::uint16_t turn = 0;
  Membership membership;
  Rank peer = Rank::none;
  Tag tag = Tag::none;
  TypeId type = TypeId::none;
  SiteId site = SiteId::none;
  Bytes recorded_size;
  bool negative_count = false;

  bool are_valid(const Communicators& comms) const {
    if (membership.comm == CommId::none || negative_count) return false;
    const bool receives = role != Role::send;
    const bool valid_peer = (receives && peer == Rank::any) || comms[membership.comm].peer_of(membership.member, peer);
    return peer == Rank::null || (valid_peer && (raw(tag) >= 0 || (receives && tag == Tag::any)));
  }
};

// For the half of a call that has this role.
MessageArguments message_arguments(const Step& step, Role role, const State& state);

// The other end of a send or receive; for an unmatched wildcard, the sender that the recording shows, if any.
ProcessId recorded_peer(const Operation& operation, const State& state);

class Matching final : public Rules {
 public:
  explicit Matching(const Trace& trace) : processes_(trace.processes.size()) {}

  // Returns what the caller waits for, which for a buffered send is not the message.
  OperationId start(const MessageArguments& arguments, EventRef origin, std::uint32_t part, State& state,
                    Environment& environment);
  // MPI_Mrecv, given the receive of its matched probe.
  static void receive_claimed(OperationId receive, const Step& step, State& state, Environment& environment);
  // The data of a message has reached its receiver.
  void deliver(OperationId send, State& state);
  void cancel(OperationId id, State& state);
  // Completes a receive or probe without a message.
  void abandon(OperationId receive, State& state);
  // Its posted receives take no more messages.
  void kill(ProcessId process, State& state);

  // Has settle() look at this process's queues again.
  void reconsider(ProcessId process) { unsettled_.push_back(process); }
  bool is_settled() const { return unsettled_.empty(); }
  // Makes every match that a change in the queues has allowed.
  void settle(State& state, Environment& environment);

  const MatchQueue& posted_at(ProcessId process) const { return processes_[index(process)].posted; }
  const MatchQueue& unexpected_at(ProcessId process) const { return processes_[index(process)].unexpected; }
  // Whether a message waits that this receive or probe accepts, even if an older receive has the right to it.
  bool has_message_for(const Operation& receive) const {
    return !unexpected_at(receive.owner).heads(envelope_of(receive)).empty();
  }
  // Whether a receive that it cancelled and freed may have taken a message first.
  bool has_unsure_cancel(ProcessId process) const { return processes_[index(process)].unsure_cancel; }
  SendBuffers& buffers() { return buffers_; }
  const SendBuffers& buffers() const { return buffers_; }

  std::optional<Freedom> relaxation_of(const Operation& operation, const State& state) const override;
  bool asks(Freedom freedom) const override { return freedom == Freedom::sender; }
  bool may_ask(const Program& program) const override { return program.reacts(); }
  void list_questions(std::vector<OpenQuestion>& open, const State& state) const override;
  bool take(const Choice& choice, State& state, Environment& environment) override;
  std::optional<std::int64_t> recorded_answer(const Choice& choice, const State& state) const override;
  std::vector<ProcessId> later_sources(const OpenQuestion& question, const State& state) const override;
  std::vector<ProcessId> recorded_sources(const OpenQuestion& question, const State& state) const override;

 private:
  struct Receiver {
    MatchQueue posted;
    MatchQueue unexpected;
    std::vector<OperationId> probes;
    std::uint32_t undecided = 0;  // posted receives whose match is the driver's to choose
    bool unsure_cancel = false;
  };

  OperationId start_send(OperationId send, State& state, Environment& environment);
  void offer(OperationId send, State& state, Environment& environment);
  void post(OperationId receive, State& state, Environment& environment);
  std::vector<Option> senders_for(OperationId receive, Rank source, const State& state) const;
  bool try_match(OperationId receive, State& state, Environment& environment);
  void match_waiting(OperationId receive, OperationId send, State& state, Environment& environment);
  void dequeue(OperationId receive, State& state);

  std::vector<Receiver> processes_;
  std::vector<ProcessId> unsettled_;
  SendBuffers buffers_;
};

}  // namespace mpirewind::mpi
