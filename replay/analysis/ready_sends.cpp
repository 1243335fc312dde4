#include "replay/analysis/ready_sends.hpp"

#include <fmt/core.h>

#include <map>

#include "replay/analysis/explain.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "replay/analysis/post_mortem.hpp"
#include "sim/run/happens_before.hpp"
#include "traces/census.hpp"

namespace mpirewind {
namespace {

struct EarlySend {
  EventRef send;
  EventRef receive;
};

class ReadySendWatch : public HappensBefore {
 public:
  // By call site, and by whether it is surely early; each sender once.
  using Found = std::map<std::pair<std::uint64_t, bool>, std::map<ProcessId, EarlySend>>;

  using HappensBefore::HappensBefore;

  void matched(const Machine& machine, OperationId send, OperationId receive) override {
    HappensBefore::matched(machine, send, receive);
    const Operation& message = machine[send];
    if (message.mode != SendMode::ready || starts_before(receive, send)) return;
    // Threads order their calls by means that the trace does not show, so only the recorded order counts for them.
    const Trace& trace = machine.program().trace();
    const bool surely = starts_before(send, receive);
    const bool threaded = trace[message.owner].threads.size() > 1 || trace[message.peer].threads.size() > 1;
    if (threaded && machine.fidelity() != Fidelity::exact) return;
    found_[{site_key(machine.program().call(message.origin)), surely}].try_emplace(
        message.owner, EarlySend{message.origin, machine[receive].origin});
  }

  const Found& found() const { return found_; }

 private:
  Found found_;
};

Finding describe_early_sends(const Trace& trace, const std::map<ProcessId, EarlySend>& sends, bool surely) {
  Finding finding{.kind = Kind::invalid_argument,
                  .advice = {"use a standard send, or let the receiver say that it is ready"}};
  std::vector<ThreadId> senders;
  for (const auto& [sender, early] : sends) {
    senders.push_back(early.send.thread);
    finding.sites.push_back(site_at(trace, early.send));
  }
  finding.culprits = names_of(trace, processes_of(trace, senders));
  const EventRef receive = sends.begin()->second.receive;
  finding.notes.push_back(fmt::format("the receive is {} of {}", call_at(trace, receive), who(trace, receive)));
  finding.summary = fmt::format("the ready send of {} {} before its receive is posted", who(trace, senders),
                                surely ? "starts" : "can start");
  finding.basis = surely ? "the receive is posted only after a call that waits for the send to have started"
                         : "no MPI call orders the two";
  if (surely) return finding;
  finding.severity = Severity::warning;
  finding.evidence = Evidence::predicted;
  return finding;
}

}  // namespace

void check_ready_sends(const Program& program, const Setup& setup, Report& report) {
  const Trace& trace = program.trace();
  if (!calls_any(trace, [](const Semantics& meaning) { return meaning.mode == SendMode::ready; })) return;
  ReadySendWatch watch(trace.processes.size());
  const PostMortem recorded(program, setup, &watch);
  if (has_holes(recorded.machine())) return;
  for (const auto& [way, sends] : watch.found()) {
    if (way.second || recorded.sees_all_order()) add_finding(report, describe_early_sends(trace, sends, way.second));
  }
}

}  // namespace mpirewind
