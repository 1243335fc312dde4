#include "sim/program/loops/recorded_run.hpp"

#include <map>
#include <utility>

#include "sim/run/run.hpp"
#include "sim/run/strategies/as_recorded.hpp"

namespace mpirewind {
namespace {

class PartnerObserver : public Observer {
 public:
  explicit PartnerObserver(const std::function<void(EventRef, EventRef)>& visit) : visit_(visit) {}

  void matched(const Machine& machine, OperationId send, OperationId receive) override {
    visit_(machine[send].origin, machine[receive].origin);
  }

  void entered(const Machine& machine, EventRef event, const Call& call) override {
    const Semantics& meaning = semantics(call.function);
    if (meaning.pattern == Pattern::none || meaning.action == Action::group_comm) return;
    const ProcessId process = machine.program().process_of(event.thread);
    const CommId comm = machine.comm_of(process, call.comm);
    if (comm == CommId::none) return;
    const auto open = open_.try_emplace({comm, ordinals_[{comm, process}]++}, Members{event}).first;
    visit_(open->second.first, event);
    if (++open->second.entered == machine[comm].members.size()) open_.erase(open);
  }

 private:
  struct Members {
    EventRef first;
    std::size_t entered = 0;
  };

  const std::function<void(EventRef, EventRef)>& visit_;
  std::map<std::pair<CommId, ProcessId>, std::uint64_t> ordinals_;
  std::map<std::pair<CommId, std::uint64_t>, Members> open_;  // the collectives that some have yet to enter
};

}  // namespace

void for_each_match(const Program& program, const std::function<void(EventRef, EventRef)>& visit) {
  PartnerObserver observer(visit);
  AsRecorded as_recorded;
  run({program, as_recorded, LibraryBehaviour::buffers_all(), {&observer}});
}

RunFlaws flaws_of_run(const Program& program) {
  RunFlaws flaws;
  std::size_t next = 0;
  for (const bool buffered : {true, false}) {
    AsRecorded as_recorded;
    const RunOutcome outcome =
        run({program, as_recorded, buffered ? LibraryBehaviour::buffers_all() : LibraryBehaviour::strictest()});
    const Machine& machine = outcome.machine;
    bool left_over = false;
    for (std::size_t process = 0; process < program.trace().processes.size(); ++process) {
      left_over |= !machine.matching().unexpected_at(as<ProcessId>(process)).empty();
    }
    for (const bool flaw :
         {!machine.finished(), as_recorded.first_forced().has_value(), left_over,
          machine.anomalies().first_blind_call().has_value(), machine.anomalies().first_unmatched_call().has_value(),
          !machine.anomalies().mismatches().empty(), !machine.anomalies().violations().empty()}) {
      flaws[next++] = flaw;
    }
  }
  return flaws;
}

}  // namespace mpirewind
