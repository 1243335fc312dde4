#include "replay/faults/fault_effects.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "replay/analysis/explain.hpp"
#include "replay/analysis/hangs/hangs.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "replay/faults/fault_targets.hpp"
#include "traces/describe.hpp"
#include "traces/error.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t faults_noted_max = 8;

bool kills(FaultKind kind) {
  return kind == FaultKind::crash || kind == FaultKind::node_loss || kind == FaultKind::fail_spawn ||
         kind == FaultKind::fail_connect;
}

class FaultFinding {
 public:
  FaultFinding(const RunOutcome& run, const Placement& placement, const FaultTargets& targets, std::size_t number)
      : run_(&run),
        trace_(&run.machine.program().trace()),
        placement_(&placement),
        targets_(&targets),
        number_(number),
        fault_(&run.timed->faults[number]),
        group_(&targets.by_fault.at(number)),
        finding_(outline_group(run.machine, targets.statuses, *group_)) {}

  Finding word() && {
    finding_.kind = kills(fault_->kind()) ? Kind::crash : Kind::stall;
    finding_.evidence = Evidence::predicted;
    finding_.blame = Blame::fault;
    finding_.fault = fault_->spec.text();
    finding_.basis = "it follows from the injected fault " + finding_.fault;
    const auto message = targets_->messages.find(number_);
    if (message != targets_->messages.end()) {
      word_message(*message->second);
    } else {
      word_casualties();
    }
    show_scaled_sizes(run_->machine.program(), finding_);
    return std::move(finding_);
  }

 private:
  // A casualty stands at the call that the fault struck, which the machine may not have entered.
  const Casualty& place_casualties() {
    const Casualty* first = nullptr;
    std::erase_if(finding_.sites, [](const Site& site) { return !site.victim; });
    std::vector<Site> struck;
    for (const Casualty& casualty : run_->timed->casualties) {
      if (casualty.fault != number_) continue;
      if (first == nullptr) first = &casualty;
      struck.push_back(site_at(*trace_, casualty.event));
      if (!casualty.inside) struck.back().text.insert(0, "before ");
    }
    ensure(first != nullptr, "a fault that holds up no message has a casualty");
    finding_.sites.insert(finding_.sites.begin(), struck.begin(), struck.end());
    return *first;
  }

  std::string what_befalls(const Casualty& first) const {
    const std::string subject = who(*trace_, group_->culprits);
    const std::string_view call = name_of((*trace_)[first.event].call.function);
    const std::string where = fmt::format("{} {}", first.inside ? "in" : "before", call);
    switch (fault_->kind()) {
      case FaultKind::node_loss:
        return fmt::format("{} is lost, and with it {}", placement_->name_of(fault_->nodes.front()), subject);
      case FaultKind::crash: return fmt::format("{} crashes {}", subject, where);
      case FaultKind::pause: return fmt::format("{} stops for good {}", subject, where);
      default: return fmt::format("{} fails on {}", call, subject);
    }
  }

  void word_casualties() {
    const Casualty& first = place_casualties();
    const bool aborts = kills(fault_->kind());
    finding_.summary = fmt::format("{}, so the job {}", what_befalls(first), aborts ? "aborts" : "hangs");
    finding_.basis += fmt::format(", which struck at {}", format_duration(first.time));
    if (!aborts) {
      finding_.advice.emplace_back("add for=TIME to the fault to see how late a passing pause makes the job");
      return;
    }
    if (fault_->kind() == FaultKind::fail_spawn || fault_->kind() == FaultKind::fail_connect)
      finding_.notes.emplace_back("MPI's default handler ends the job; the trace holds no path for handling the error");
    finding_.notes.emplace_back("the others get as far as shown, and wait there until the launcher ends them");
    finding_.advice.emplace_back("MPI lets no job outlive one of its processes, so only a checkpoint saves the work");
  }

  std::string_view fate_of_message() const {
    switch (fault_->kind()) {
      case FaultKind::lose_message: return "is lost";
      case FaultKind::stuck_transfer: return "is stuck";
      case FaultKind::partition: return "cannot cross the partition";
      case FaultKind::pause: return "needs a process that has stopped";
      default: return "meets a link that is down";
    }
  }

  void word_message(const TimedMessage& message) {
    const Transport transport = placement_->transport(message.from, message.to);
    finding_.summary = fmt::format("a message of {} from {} to {} {}, so the job hangs", format_bytes(message.size),
                                   who(*trace_, message.from), who(*trace_, message.to), fate_of_message());
    finding_.notes.push_back(fmt::format("it was sent by {} over {}; the calls are in order, so this is no deadlock",
                                         call_at(*trace_, message.origin), name_of(transport)));
    if (fault_->messages.transport == Transport::shared_memory) {
      finding_.advice.emplace_back("use another transport: --ranks-per-node 1 shows the run without shared memory");
    } else if (fault_->kind() == FaultKind::lose_message) {
      finding_.advice.emplace_back("MPI never sends a message again, so only a time limit ends such a job");
    } else {
      finding_.advice.emplace_back("add for=TIME to the fault to see how late a passing outage makes the job");
    }
  }

  const RunOutcome* run_;
  const Trace* trace_;
  const Placement* placement_;
  const FaultTargets* targets_;
  std::size_t number_;
  const Fault* fault_;
  const BlockedGroup* group_;
  Finding finding_;
};

void add_bystanders(const Machine& machine, const std::vector<ThreadId>& bystanders, Finding& finding) {
  for (const ThreadId thread : bystanders) {
    Site& site = finding.sites.emplace_back(site_at(machine.program().trace(), machine.cursor(thread)));
    site.victim = true;
    site.waits_for = {finding.culprits.front()};
  }
}

// What the run shows apart from the faults' own doing.
void explain_the_rest(const RunOutcome& run, const FaultTargets& targets, Report& report) {
  const Trace& trace = run.machine.program().trace();
  Report rest{.trace = report.trace};
  explain_predicted(run.machine, rest);
  const auto stands_alone = [&](const Finding& deadlock) {
    return std::ranges::any_of(targets.deadlocks, [&](const BlockedGroup& group) {
      return std::ranges::count(deadlock.culprits, trace.name_of(trace[group.culprits.front()].process)) > 0;
    });
  };
  const bool hindered = !targets.by_fault.empty();
  for (Finding& finding : rest.findings) {
    const bool follows =
        finding.kind == Kind::deadlock ? !stands_alone(finding) : finding.kind == Kind::unreceived_message;
    if (!hindered || !follows) add_finding(report, std::move(finding));
  }
  if (hindered) return;
  report.doubts.insert(report.doubts.end(), rest.doubts.begin(), rest.doubts.end());
  if (!run.timed->stranded.empty() && report.findings.empty()) {
    report.doubts.push_back(
        fmt::format("the message of {} never arrives, and the trace does not show what that leads to",
                    call_at(trace, run.timed->stranded.front().message.origin)));
  }
}

std::string why_silent(const Fault& fault, const FaultState& state) {
  if (!state.counting) return fault.onset.cycle ? "the run ended before that cycle" : "the run ended before that time";
  if (!state.began) {
    return fmt::format("{} {} of the kind that it waits for",
                       fault.process == ProcessId::none ? "no process makes more than" : "the run makes",
                       format_count(state.most_calls, "call"));
  }
  if (strikes_messages(fault.kind()))
    return fmt::format("{} met its conditions", format_count(state.messages, "message"));
  if (fault.nodes.empty() || fault.kind() == FaultKind::pause || fault.kind() == FaultKind::slow || kills(fault.kind()))
    return "it found no work to hold up";
  return "no message crossed there while it lasted";
}

void list_faults(const TimedOutcome& timed, Report& report) {
  std::vector<std::string> silent;
  std::vector<std::string> fired;
  for (std::size_t number = 0; number < timed.faults.size(); ++number) {
    const Fault& fault = timed.faults[number];
    const FaultState& state = timed.fault_states[number];
    const InjectedFault& listed =
        report.replay->faults.emplace_back(InjectedFault{fault.spec.text(), state.first_effect});
    if (!listed.fired) {
      silent.push_back(fmt::format("the fault {} never fired: {}", listed.spec, why_silent(fault, state)));
      continue;
    }
    fired.push_back(fmt::format("the fault {} fired at {}", listed.spec, format_duration(*listed.fired)));
    if (strikes_messages(fault.kind())) fired.back() += " and struck " + format_count(state.effects, "message");
  }
  for (std::vector<std::string>* lines : {&fired, &silent}) {
    if (const std::size_t count = lines->size(); count > faults_noted_max) {
      lines->resize(faults_noted_max);
      lines->back() = fmt::format("{} {}", format_count(count + 1 - faults_noted_max, "more fault"),
                                  lines == &fired ? "fired" : "never fired");
    }
    report.notes.insert(report.notes.end(), lines->begin(), lines->end());
  }
}

Course course_of(const Machine& machine, const Report& report) {
  const auto has = [&](Kind kind) {
    return std::ranges::any_of(report.findings, [&](const Finding& finding) {
      return finding.kind == kind && (finding.severity == Severity::error || kind == Kind::deadlock);
    });
  };
  if (has(Kind::crash) || has(Kind::exhaustion)) return Course::aborts;
  if (has(Kind::stall) || has(Kind::deadlock)) return Course::hangs;
  return machine.finished() && !machine.program().trace().census.unusual_outcomes ? Course::finishes : Course::unknown;
}

}  // namespace

void explain_faulty(const RunOutcome& run, const Placement& placement, Report& report) {
  const bool unhindered = run.timed->casualties.empty() && run.timed->stranded.empty();
  const FaultTargets targets = unhindered ? FaultTargets{} : find_fault_targets(run);
  for (const auto& [number, group] : targets.by_fault) {
    report.findings.push_back(FaultFinding(run, placement, targets, number).word());
    if (report.findings.size() == 1) add_bystanders(run.machine, targets.bystanders, report.findings.front());
  }
  explain_the_rest(run, targets, report);
  list_faults(run.timed.value(), report);
}

void conclude_faulty(const RunOutcome& run, Report& report) {
  report.replay->course = course_of(run.machine, report);
  // The ledger knows that a ceiling was lowered, but not by which fault.
  for (std::size_t number = 0; number < run.timed->faults.size(); ++number) {
    const Fault& fault = run.timed->faults[number];
    if (fault.kind() != FaultKind::ceiling || !run.timed->fault_states[number].began) continue;
    for (Finding& finding : report.findings) {
      if (finding.blame == Blame::fault && finding.fault.empty()) finding.fault = fault.spec.text();
    }
  }
}

}  // namespace mpirewind
