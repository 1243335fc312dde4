// The recorded run, gone through again without a clock. It is made when it is first needed, and once for all analyses.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "replay/analysis/hangs/wait_graph.hpp"
#include "sim/run/happens_before.hpp"
#include "sim/run/run.hpp"

namespace mpirewind {

class RecordedRun {
 public:
  // `program` is at the recorded scale.
  explicit RecordedRun(const Program& program) : program_(&program) {}
  // For a run that has followed the recording already, as a replay without options does.
  explicit RecordedRun(const Machine& finished) : program_(&finished.program()), machine_(&finished) {}

  // These two are for before the first question below, which makes the run.
  void observe(Observer& observer);
  // The clocks come before the observers that are added after this call.
  HappensBefore& order(HappensBefore::Unit unit);

  const Machine& machine();
  const std::vector<ThreadStatus>& statuses();
  const std::vector<BlockedGroup>& blocked_groups();
  // Whether some call returned only because a send was buffered, or because the library did not wait.
  bool needed_relaxation();
  // Whether calls are missing from the middle of the trace, so that the machine may have paired the wrong ones.
  bool has_holes();
  // Whether every call that returned is accounted for, by the machine or by a call whose effect it does not know.
  // Without that, no other run can be foretold.
  bool is_understood();
  // Whether such calls must have sent or received messages of the others. Nothing after them can then be foretold.
  bool has_unseen_traffic();
  // Whether the machine has followed every call that could order two others.
  bool sees_all_order() { return is_understood() && !has_blind_calls(); }

 private:
  bool has_blind_calls();

  const Program* program_;
  std::vector<Observer*> observers_;
  std::map<HappensBefore::Unit, HappensBefore> orders_;
  std::optional<RunOutcome> outcome_;
  const Machine* machine_ = nullptr;
  bool needed_relaxation_ = false;
  std::optional<std::vector<ThreadStatus>> statuses_;
  std::optional<std::vector<BlockedGroup>> groups_;
};

// Whether every call of the trace has its partners, and an effect that the machine knows.
bool knows_every_call(const Machine& machine);

// The senders that wildcards must have taken for the recording to end as it did, where it never came to show them.
// Without these, a receive that took the wrong message would look like a library that fails to deliver the right one.
std::vector<Choice> unseen_matches(const Program& program);

}  // namespace mpirewind
