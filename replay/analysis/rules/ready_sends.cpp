// A ready send "may be started only if the matching receive is already posted" (MPI 4.1, section 3.4). It is an error
// if MPI's calls order the two the other way, and a warning if they do not order them at all.
#include <cstdint>
#include <map>
#include <memory>

#include "replay/analysis/analyses.hpp"
#include "traces/census.hpp"

namespace mpirewind {
namespace {

class ReadySendWatch : public Watch {
 public:
  explicit ReadySendWatch(RecordedRun& recorded) : order_(recorded.order(HappensBefore::Unit::process)) {
    recorded.observe(*this);
  }

  void matched(const Machine& machine, OperationId send, OperationId receive) override {
    const Operation& message = machine[send];
    if (message.mode != SendMode::ready || order_.starts_before(receive, send)) return;
    // Threads order their calls by means that the trace does not show, so only the recorded order counts for them.
    const Trace& trace = machine.program().trace();
    const bool threaded = trace[message.owner].threads.size() > 1 || trace[message.peer].threads.size() > 1;
    if (threaded && machine.fidelity() != Fidelity::exact) return;
    found_[{site_key(machine.program().call(message.origin)), order_.starts_before(send, receive)}].try_emplace(
        message.owner, message.origin, machine[receive].origin);
  }

  void diagnose(AnalysisInput& input, Assessment& assessment) override {
    if (input.recorded.has_holes()) return;
    for (const auto& [way, sends] : found_) {
      const bool surely = way.second;
      if (!surely && !input.recorded.sees_all_order()) continue;
      Diagnosis early{input.program, Kind::invalid_argument, surely ? Severity::error : Severity::warning,
                      surely ? Evidence::observed : Evidence::predicted};
      early.cause = EarlyReadySend{sends.begin()->second.second, surely};
      for (const auto& [sender, calls] : sends) early.add_culprit(calls.first);
      assessment.add(std::move(early));
    }
  }

 private:
  HappensBefore& order_;
  // By call site, and by whether it is surely early: the first send of each sender, and its receive.
  std::map<std::pair<std::uint64_t, bool>, std::map<ProcessId, std::pair<EventRef, EventRef>>> found_;
};

}  // namespace

std::unique_ptr<Watch> watch_ready_sends(AnalysisInput& input) {
  if (!calls_any(input.trace(), [](const Semantics& meaning) { return meaning.mode == SendMode::ready; }))
    return nullptr;
  return std::make_unique<ReadySendWatch>(input.recorded);
}

}  // namespace mpirewind
