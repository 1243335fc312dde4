// Looks for the injected fault or the library setting under which a replay in SMPI ends in the calls that a recording
// hung in.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/faults/injections.hpp"
#include "replay/tasks/simulation.hpp"
#include "sim/run/strategies/as_recorded.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

// A hang takes up to six replays, which these bound to some seconds.
constexpr std::uint64_t replayed_calls_max = 250'000;
constexpr std::size_t replayed_processes_max = 1024;

bool replay_ends_as_recorded(const Program& program, const WhatIf& what_if) {
  const ReplaySetup setup(program, what_if);
  return Simulation(setup, scenario_with(setup, fault_specs_of(what_if), std::nullopt)).result().ends_as_recorded;
}

// What the calls at fault wait or waited for.
std::vector<Operation> awaited_in(const Machine& recorded, const Diagnosis& hang) {
  std::vector<Operation> operations;
  for (const InvolvedCall& call : hang.calls) {
    if (call.victim || !exists(call.event) || hang.program.call(call.event).outcome != Outcome::unfinished) continue;
    for (const OperationId id : recorded.awaited(call.event.thread)) operations.push_back(recorded[id]);
  }
  return operations;
}

// As in "rank=1,in=MPI_Send,nth=2".
std::string onset_at(const Trace& trace, EventRef event) {
  const Sequence& events = trace[event.thread].events;
  const Function function = events.call(event.position).function;
  std::uint64_t nth = 0;
  for (Position position = 0; position <= event.position; ++position)
    nth += events.call(position).function == function ? 1 : 0;
  return fmt::format("rank={},in={},nth={}", trace.name_of(trace[event.thread].process), name_of(function), nth);
}

// Finds the largest message that a stalled call sent or met, and the largest of all others on each transport.
class MessageSurvey : public Observer {
 public:
  MessageSurvey(const std::vector<Operation>& stalled, const Placement& placement) : placement_(&placement) {
    for (const Operation& operation : stalled) origins_.push_back(operation.origin);
    std::ranges::sort(origins_);
  }

  void matched(const Machine& machine, OperationId send, OperationId receive) override {
    const Operation& message = machine[send];
    if (std::ranges::binary_search(origins_, message.origin) ||
        std::ranges::binary_search(origins_, machine[receive].origin)) {
      if (!stuck || message.size > stuck->size) stuck = message;
      return;
    }
    Bytes& largest = largest_finished[index(placement_->transport(message.owner, message.peer))];
    largest = std::max(largest, message.size);
  }

  std::optional<Operation> stuck;
  std::array<Bytes, transport_count> largest_finished{};

 private:
  const Placement* placement_;
  std::vector<EventRef> origins_;
};

// The most general come first.
std::vector<std::string> faults_on_message(const Trace& trace, const Placement& placement, const Operation& message,
                                           const MessageSurvey& survey) {
  const Transport transport = placement.transport(message.owner, message.peer);
  const std::string path = fmt::format("from={},to={}", trace.name_of(message.owner), trace.name_of(message.peer));
  std::vector<std::string> specs;
  if (message.size > Bytes{}) {
    const Bytes below = message.size - Bytes{1};
    if (survey.largest_finished[index(transport)] <= below)
      specs.push_back(
          fmt::format("stuck-transfer:above={},transport={}", below.count, transport_keys[index(transport)]));
    specs.push_back(fmt::format("stuck-transfer:above={},{}", below.count, path));
  }
  specs.push_back(fmt::format("lose-message:{},{}", onset_at(trace, message.origin), path));
  return specs;
}

std::vector<std::string> faults_on_collective(const Program& program, EventRef event) {
  const Call& call = program.call(event);
  const Bytes block = std::max(program.size(call.send), program.size(call.receive));
  if (block == Bytes{}) return {};
  return {fmt::format("stuck-transfer:above={},transport=shm", block.count - 1),
          fmt::format("stuck-transfer:above={},transport=network", block.count - 1)};
}

std::optional<Remark> fault_for(const Program& program, const Placement& placement,
                                const std::vector<Operation>& stalled) {
  MessageSurvey survey(stalled, placement);
  AsRecorded strategy;
  run({program, strategy, LibraryBehaviour::strictest(), {&survey}});
  std::vector<std::string> specs = survey.stuck ? faults_on_message(program.trace(), placement, *survey.stuck, survey)
                                                : faults_on_collective(program, stalled.front().origin);
  const std::string onset = onset_at(program.trace(), stalled.front().origin);
  if (placement.node_count() > 1) specs.push_back("link-down:" + onset);
  specs.push_back("pause:" + onset);
  const auto fit = std::ranges::find_if(
      specs, [&](const std::string& spec) { return replay_ends_as_recorded(program, {.faults = {spec}}); });
  return fit == specs.end() ? std::nullopt : std::optional<Remark>(MatchingFault{*fit});
}

// A deadlock that buffering would have let pass says something about the library in use.
std::optional<Remark> setting_for(const Program& program, const Placement& placement, const Library& recorded,
                                  std::vector<Operation> stuck) {
  std::erase_if(stuck, [](const Operation& one) {
    return one.complete ||
           (one.role != Role::participant && (one.role != Role::send || one.mode == SendMode::synchronous));
  });
  const auto fits = [&](const WhatIf& what_if) { return replay_ends_as_recorded(program, what_if); };
  if (stuck.empty() || fits({.eager_limit = Bytes::unlimited()})) return std::nullopt;
  std::erase_if(stuck, [](const Operation& one) { return one.role == Role::participant; });
  std::ranges::stable_sort(stuck, {}, &Operation::size);
  if (fits({})) {
    for (const Operation& send : stuck) {
      const Transport transport = placement.transport(send.owner, send.peer);
      const Channel& channel = recorded.channel(transport);
      if (recorded.protocol(transport, send.size, send.sending) == Protocol::rendezvous)
        return MatchingEagerLimit{recorded.title, channel.title, channel.eager_setting, send.size};
    }
    return MatchingModel{recorded.title};
  }
  if (!stuck.empty() && stuck.front().size > Bytes{} && fits({.eager_limit = stuck.front().size - Bytes{1}}))
    return MatchingModel{recorded.title, stuck.front().size - Bytes{1}};
  return fits({.library = "portable"}) ? std::optional<Remark>(MatchingModel{recorded.title, std::nullopt, true})
                                       : std::nullopt;
}

}  // namespace

void find_matching_faults(AnalysisInput& input, Assessment& assessment) {
  const Trace& trace = input.trace();
  if (!trace.census.unusual_outcomes || was_struck(trace) || trace.census.calls > replayed_calls_max ||
      trace.processes.size() > replayed_processes_max)
    return;
  // The hang happened where the processes were, whatever placement the check is to assume.
  const Placement placement = Placement::recorded(trace);
  for (Diagnosis& hang : assessment.diagnoses) {
    if ((hang.kind != Kind::deadlock && hang.kind != Kind::stall) || hang.evidence != Evidence::observed) continue;
    const std::vector<Operation> stuck = awaited_in(input.recorded.machine(), hang);
    if (stuck.empty()) continue;
    try {
      const auto match = hang.kind == Kind::stall ? fault_for(input.program, placement, stuck)
                                                  : setting_for(input.program, placement, input.setup.recorded, stuck);
      if (match) hang.remarks.push_back(*match);
    } catch (const InputError&) {
      return;  // A trace that cannot be replayed, as where SimGrid is missing, can still be checked.
    }
  }
}

}  // namespace mpirewind
