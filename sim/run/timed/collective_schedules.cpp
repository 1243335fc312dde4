#include "sim/run/timed/collective_schedules.hpp"

#include <algorithm>

#include "models/collectives/run.hpp"
#include "traces/thread_level.hpp"

namespace mpirewind {
namespace {

Blocks blocks_of(const Program& program, const Side& side) {
  const Trace& trace = program.trace();
  Blocks blocks;
  if (side.counts == ListId::none) {
    blocks.each = program.size(side);
    return blocks;
  }
  blocks.listed.resize(trace.lists[side.counts].size());
  for (std::size_t member = 0; member < blocks.listed.size(); ++member)
    blocks.listed[member] = program.size(side, member);
  return blocks;
}

std::vector<Member> neighbours_of(const Trace& trace, const Side& side, std::uint32_t members) {
  std::vector<Member> neighbours;
  for (const std::int64_t rank : trace.lists[side.peers]) {
    neighbours.push_back(rank >= 0 && rank < members ? static_cast<Member>(rank) : nobody);
  }
  return neighbours;
}

Member root_of(const Call& call, const Part& part) {
  if (!is_rooted(semantics(call.function).pattern)) return 0;
  const bool valid = raw(call.root) >= 0 && index(call.root) < part.members;
  if (part.split == part.members) return valid ? static_cast<Member>(call.root) : 0;
  if (call.root == Rank::root) return part.member;
  const Member root = (part.member < part.split ? part.split : 0) + static_cast<Member>(call.root);
  return valid && root < part.members ? root : nobody;
}

bool is_multithreaded(const Trace& trace, ProcessId process) {
  const Sequence& events = trace[trace[process].threads.front()].events;
  return !events.empty() && events.call(0).function == Function::Init_thread &&
         events.call(0).value == raw(ThreadLevel::multiple);
}

// Every member needs something from every other, which spares running a schedule that may have millions of messages.
bool needs_everybody(Collective collective, Algorithm algorithm) {
  return algorithm != Algorithm::none && (collective == Collective::barrier || collective == Collective::allreduce ||
                                          collective == Collective::allgather || collective == Collective::alltoall);
}

class InstantCarrier final : public CollectiveRun::Carrier {
 public:
  InstantCarrier(const Communicator& comm, const Library& library, const Placement& placement)
      : comm_(&comm), library_(&library), placement_(&placement) {}

  Protocol protocol(Member from, Member to, Bytes size, Sending sending) override {
    return library_->protocol(placement_->transport(comm_->members[from], comm_->members[to]), size, sending);
  }
  bool carry(CollectiveRun::MessageId /*message*/, Member /*from*/, Member /*to*/, Bytes /*size*/,
             Protocol /*protocol*/) override {
    return true;
  }
  void finished(Member member) override { finishers.push_back(member); }

  std::vector<Member> finishers;

 private:
  const Communicator* comm_;
  const Library* library_;
  const Placement* placement_;
};

std::vector<Member> schedule_finishers(const Machine& machine, CollectiveId id, const Library& library,
                                       const Placement& placement) {
  const CollectiveInstance& collective = machine[id];
  const Communicator& comm = machine[collective.comm];
  const Algorithm algorithm = algorithm_of(machine, id, library, placement);
  if (!collective.full() && !comm.is_inter() && needs_everybody(collective_of(collective.first), algorithm)) return {};
  InstantCarrier carrier(comm, library, placement);
  CollectiveRun run(static_cast<std::uint32_t>(collective.participants.size()), carrier);
  for (Member member = 0; member < collective.participants.size(); ++member) {
    if (collective.participants[member].entered())
      run.enter(member, schedule_of(part_of(machine, id, member, algorithm)));
  }
  std::ranges::sort(carrier.finishers);
  return std::move(carrier.finishers);
}

}  // namespace

bool runs_on_messages(const CollectiveInstance& collective) {
  const Semantics& meaning = semantics(collective.first.function);
  if (collective.only_initialises()) return false;
  if (meaning.action == Action::collective) return meaning.frees != Object::communicator;
  return meaning.action == Action::derive_comm || meaning.action == Action::merge_comm;
}

bool leaves_at_once(const CollectiveInstance& collective, const Library& library) {
  const Semantics& meaning = semantics(collective.first.function);
  if (collective.only_initialises() || meaning.variant == Variant::closes_session) return true;
  if (meaning.action == Action::finalize) return !library.collectives.finalize_waits;
  return meaning.frees == Object::communicator && !library.collectives.disconnect_waits;
}

Algorithm algorithm_of(const Machine& machine, CollectiveId collective, const Library& library,
                       const Placement& placement) {
  const Program& program = machine.program();
  const auto members = static_cast<std::uint32_t>(machine[collective].participants.size());
  CollectiveShape shape = shape_of(program.trace(), machine[collective].first, members, program.scale());
  const std::vector<ProcessId>& processes = machine[machine[collective].comm].members;
  shape.on_one_node = std::ranges::all_of(
      processes, [&](ProcessId one) { return placement.transport(one, processes.front()) != Transport::network; });
  const RootedCount rooted = machine[collective].rooted;
  if (rooted.nth > 0 && !is_multithreaded(program.trace(), processes.front())) {
    shape.nth_rooted = rooted.nth;
    shape.last_alike = rooted.last_alike;
  }
  return library.collectives.choose(shape);
}

Part part_of(const Machine& machine, CollectiveId collective, Member member, Algorithm algorithm) {
  const Program& program = machine.program();
  const Communicator& comm = machine[machine[collective].comm];
  const Call call = program.call(machine[collective].participants[member].event);
  Part part{collective_of(call), algorithm, member, static_cast<std::uint32_t>(comm.members.size()), comm.split};
  if (part.collective == Collective::barrier) return part;
  part.root = root_of(call, part);
  part.sent = blocks_of(program, call.send);
  part.received = blocks_of(program, call.receive);
  part.destinations = neighbours_of(program.trace(), call.send, part.members);
  part.sources = neighbours_of(program.trace(), call.receive, part.members);
  return part;
}

std::vector<std::uint32_t> members_free_to_leave(const Machine& machine, CollectiveId collective,
                                                 const Library& library, const Placement& placement) {
  const CollectiveInstance& state = machine[collective];
  std::vector<Member> members;
  if (library.portable || state.broken || state.unpaired) return members;
  if (runs_on_messages(state)) {
    members = schedule_finishers(machine, collective, library, placement);
  } else if (leaves_at_once(state, library)) {
    for (Member member = 0; member < state.participants.size(); ++member) members.push_back(member);
  }
  std::erase_if(members, [&](Member member) {
    return !state.participants[member].entered() || state.participants[member].dismissed;
  });
  return members;
}

}  // namespace mpirewind
