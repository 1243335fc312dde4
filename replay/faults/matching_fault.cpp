#include "replay/faults/matching_fault.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "replay/tasks/simulation.hpp"
#include "sim/run/child_process.hpp"
#include "sim/run/run.hpp"
#include "sim/run/strategies/along_witness.hpp"
#include "sim/run/strategies/as_recorded.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

// Each bounds the effort to a few seconds.
constexpr std::uint64_t likeness_calls_max = 5'000'000;

// Whether every thread stands where the recording left it. MPI_Finalize may or may not wait.
bool ends_as_recorded(const Machine& machine) {
  const Program& program = machine.program();
  for (std::size_t number = 0; number < machine.thread_count(); ++number) {
    const auto thread = as<ThreadId>(number);
    const Position length = program.length(thread);
    if (length == 0) continue;
    const Call& last = program.call({thread, length - 1});
    const Position reached = machine.cursor(thread).position;
    if (semantics(last.function).action == Action::finalize) {
      if (reached < length - 1) return false;
    } else if (reached != length - (last.outcome == Outcome::unfinished ? 1 : 0)) {
      return false;
    }
  }
  return true;
}

bool replay_ends_as_recorded(const Trace& trace, const WhatIf& what_if) {
  const Stage stage(trace, what_if);
  ChildProcess child([&] {
    AlongWitness strategy;
    const RunOutcome outcome =
        run({stage.program,
             strategy,
             LibraryBehaviour::of(stage.setup.chosen, stage.setup.placement),
             {},
             ClockSpec{stage.lanes, scenario_with(stage, fault_specs_of(what_if), std::nullopt).faults}});
    return std::string(ends_as_recorded(outcome.machine) ? "yes" : "");
  });
  return !child.result().empty();
}

// What the calls at fault wait or waited for.
std::vector<Operation> awaited_in(const Machine& recorded, const Finding& finding) {
  std::vector<Operation> operations;
  for (const Site& site : finding.sites) {
    if (site.victim || site.event.thread == ThreadId::none) continue;
    if (recorded.program().call(site.event).outcome != Outcome::unfinished) continue;
    for (const OperationId id : recorded.awaited(site.event.thread)) operations.push_back(recorded[id]);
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

class StallLikeness {
 public:
  StallLikeness(const Machine& recorded, const Setup& setup) : program_(&recorded.program()), setup_(&setup) {}

  std::optional<std::string> find(const std::vector<Operation>& stalled) {
    MessageSurvey survey(stalled, setup_->placement);
    AsRecorded strategy;
    run({*program_, strategy, {}, {&survey}});
    std::vector<std::string> specs =
        survey.stuck ? faults_on(*survey.stuck, survey) : faults_on_collective(stalled.front());
    const std::string onset = onset_at(program_->trace(), stalled.front().origin);
    if (setup_->placement.node_count() > 1) specs.push_back("link-down:" + onset);
    specs.push_back("pause:" + onset);
    for (const std::string& spec : specs) {
      if (replay_ends_as_recorded(program_->trace(), {.faults = {spec}})) return spec;
    }
    return std::nullopt;
  }

 private:
  // The most general come first.
  std::vector<std::string> faults_on(const Operation& message, const MessageSurvey& survey) const {
    const Trace& trace = program_->trace();
    const Transport transport = setup_->placement.transport(message.owner, message.peer);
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

  std::vector<std::string> faults_on_collective(const Operation& participant) const {
    const Call& call = program_->call(participant.origin);
    const Bytes block = std::max(program_->size(call.send), program_->size(call.receive));
    if (block == Bytes{}) return {};
    return {fmt::format("stuck-transfer:above={},transport=shm", block.count - 1),
            fmt::format("stuck-transfer:above={},transport=network", block.count - 1)};
  }

  const Program* program_;
  const Setup* setup_;
};

std::string why_unbuffered(const Library& library, Transport transport, Bytes size) {
  const Channel& channel = library.channel(transport);
  std::string note =
      fmt::format("replay ends in the same calls under the recorded {}, whose eager limit over {} is below {}",
                  library.title, channel.title, format_bytes(size));
  if (!channel.eager_setting.empty()) note += fmt::format("; {} moves that limit", channel.eager_setting);
  return note;
}

// A deadlock that buffering would have let pass says something about the library in use.
std::optional<std::string> setting_for(const Program& program, const Setup& setup, std::vector<Operation> stuck) {
  std::erase_if(stuck, [](const Operation& one) {
    return one.complete ||
           (one.role != Role::participant && (one.role != Role::send || one.mode == SendMode::synchronous));
  });
  const auto fits = [&](const WhatIf& what_if) { return replay_ends_as_recorded(program.trace(), what_if); };
  if (stuck.empty() || fits({.eager_limit = Bytes::unlimited()})) return std::nullopt;
  std::erase_if(stuck, [](const Operation& one) { return one.role == Role::participant; });
  std::ranges::stable_sort(stuck, {}, &Operation::size);
  if (fits({})) {
    for (const Operation& send : stuck) {
      const Transport transport = setup.placement.transport(send.owner, send.peer);
      if (setup.recorded.protocol(transport, send.size) == Protocol::rendezvous)
        return why_unbuffered(setup.recorded, transport, send.size);
    }
    return fmt::format("replay ends in the same calls under the recorded {}, and not with --eager-limit unlimited",
                       setup.recorded.title);
  }
  const auto other_model = [&](const std::string& option) {
    return fmt::format("replay ends in the same calls with {}, but not under the model of {}; calibrate measures yours",
                       option, setup.recorded.title);
  };
  if (!stuck.empty() && stuck.front().size > Bytes{} && fits({.eager_limit = stuck.front().size - Bytes{1}}))
    return other_model(fmt::format("--eager-limit {}", stuck.front().size.count - 1));
  return fits({.library = "portable"}) ? std::optional(other_model("--library portable")) : std::nullopt;
}

}  // namespace

void offer_likenesses(const Machine& recorded, const Setup& setup, Report& report) {
  const Trace& trace = recorded.program().trace();
  if (!trace.census.unusual_outcomes || trace.census.calls > likeness_calls_max) return;
  // The hang happened where the processes were, whatever placement the check is to assume.
  const Setup as_recorded{{}, setup.recorded, setup.recorded, Placement::recorded(trace)};
  StallLikeness stalls(recorded, as_recorded);
  for (Finding& finding : report.findings) {
    const bool hangs = finding.kind == Kind::deadlock || finding.kind == Kind::stall;
    if (!hangs || finding.evidence != Evidence::observed) continue;
    const std::vector<Operation> stuck = awaited_in(recorded, finding);
    if (stuck.empty()) continue;
    if (finding.kind == Kind::deadlock) {
      if (auto note = setting_for(recorded.program(), as_recorded, stuck)) finding.notes.push_back(std::move(*note));
    } else if (const auto spec = stalls.find(stuck)) {
      finding.notes.push_back("replay ends in the same calls with --fault " + *spec);
    }
  }
}

}  // namespace mpirewind
