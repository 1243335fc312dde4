#include "replay/analysis/hangs/crashes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "replay/analysis/hangs/hangs.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "traces/census.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

enum class Death : std::uint8_t { abort_call, signal, vanishing, rejection, exit_inside, exit_outside };

Death death_of(const Trace& trace, ProcessId process) {
  const std::optional<EventRef> fatal = fatal_call(trace, process);
  const Fate fate = trace[process].ending.fate;
  if (fatal && semantics(trace[*fatal].call.function).action == Action::abort) return Death::abort_call;
  const bool rejected = fatal && trace[*fatal].call.outcome == Outcome::rejected;
  if (fate == Fate::signalled && !rejected) return Death::signal;
  if (fate == Fate::vanished && !rejected) return Death::vanishing;
  return rejected ? Death::rejection : fatal ? Death::exit_inside : Death::exit_outside;
}

// Once one process is dead, libraries end the others with errors about the lost connection.
bool may_be_aftermath(const Trace& trace, ProcessId process) {
  const Death death = death_of(trace, process);
  if (death != Death::rejection) return death == Death::exit_inside;
  const ErrorClass error = trace[*fatal_call(trace, process)].call.error;
  return error == ErrorClass::other || error == ErrorClass::internal;
}

bool is_explained(const Machine& machine, ProcessId process, const std::vector<Finding>& earlier) {
  const Trace& trace = machine.program().trace();
  const std::optional<EventRef> fatal = fatal_call(trace, process);
  if (!fatal || death_of(trace, process) == Death::abort_call) return false;
  if (!machine.mismatches().empty()) return true;
  const std::string name = trace.name_of(process);
  const bool completes = semantics(trace[*fatal].call.function).action == Action::complete;
  return std::any_of(earlier.begin(), earlier.end(), [&](const Finding& finding) {
    return finding.severity == Severity::error &&
           std::any_of(finding.sites.begin(), finding.sites.end(), [&](const Site& site) {
             return site.event == *fatal || (completes && finding.kind == Kind::truncation && site.process == name);
           });
  });
}

std::string state_at_death(const Machine& machine, ProcessId process) {
  const OpenObjects open = machine.open_objects(process);
  std::vector<std::string> things;
  const auto add = [&](std::size_t count, const char* noun) {
    if (count > 0) things.push_back(format_count(count, noun));
  };
  add(open.locks, "lock");
  add(open.epochs, "epoch");
  add(open.windows, "window");
  add(open.files, "file");
  add(open.requests, "request");
  add(open.messages, "unreceived message");
  return things.empty() ? "the program's calls were in order, and nothing was left pending at this rank"
                        : fmt::format("still open at this rank: {}", fmt::join(things, ", "));
}

void add_fault_evidence(Finding& finding, const Machine& machine, ProcessId process, bool calls_in_order) {
  const Trace& trace = machine.program().trace();
  const Stack& fault = trace.sites[trace[process].ending.fault];
  if (!fault.empty()) {
    const std::string module = std::filesystem::path(fault.front().module).filename();
    finding.notes.push_back(
        fmt::format("the faulting frame is {}{}", describe(fault.front()), module.empty() ? "" : ", in " + module));
    const auto own =
        std::find_if(fault.begin() + 1, fault.end(), [](const Frame& frame) { return !frame.file.empty(); });
    if (fault.front().file.empty() && own != fault.end())
      finding.notes.push_back("it was reached from " + describe(*own));
  }
  if (calls_in_order) finding.notes.push_back(state_at_death(machine, process));
}

void word_crash(Finding& finding, const Machine& machine, const BlockedGroup& group, bool calls_in_order) {
  const Trace& trace = machine.program().trace();
  const ProcessId process = trace[group.culprits.front()].process;
  const Ending& ending = trace[process].ending;
  const std::optional<EventRef> fatal = fatal_call(trace, process);
  const std::string ranks = who(trace, group.culprits);
  const std::string& call = finding.sites.front().call;
  const std::string where = fatal ? "in " + call : call.empty() ? "before any MPI call" : "outside MPI, after " + call;
  finding.kind = Kind::crash;
  finding.blame = Blame::unknown;
  finding.basis = "the recording ends with it";
  switch (death_of(trace, process)) {
    case Death::abort_call:
      finding.summary = fmt::format("{} called MPI_Abort with code {}", ranks, trace[*fatal].call.value);
      finding.blame = Blame::application;
      finding.advice.emplace_back("see what the program checks at this line");
      return;
    case Death::exit_outside:
      finding.summary = fmt::format("{} exited with status {} without calling MPI_Finalize", ranks, ending.code);
      finding.blame = Blame::application;
      finding.advice.emplace_back("call MPI_Finalize on every way out, or MPI_Abort after an error");
      return;
    case Death::signal:
      finding.summary = fmt::format("{} died of {} {}", ranks, signal_name(ending.code), where);
      finding.advice.emplace_back(
          fatal ? "rule out a bad buffer or a damaged heap with AddressSanitizer, then try another MPI library"
                : "run it under AddressSanitizer or a debugger");
      break;
    case Death::vanishing:
      finding.summary = fmt::format("{} was killed {}, while the rest of the job lived", ranks, where);
      finding.advice.emplace_back(
          "look in that node's kernel log for the out-of-memory killer, and in the scheduler's log");
      break;
    case Death::rejection:
      finding.summary = fmt::format("the library refused {} of {} with {}, and the job ended", call, ranks,
                                    describe(trace[*fatal].call.error));
      finding.advice.emplace_back("read the library's own message in the job's output");
      break;
    case Death::exit_inside:
      finding.summary = fmt::format("the library ended {} {}", ranks, where);
      finding.advice.emplace_back("read the library's own message in the job's output");
      break;
  }
  add_fault_evidence(finding, machine, process, calls_in_order);
}

// The machine may have stopped short of a dead process's last call, or in another of its threads.
void place_culprits(Finding& finding, const Trace& trace, const BlockedGroup& group) {
  for (std::size_t nth = 0; nth < group.culprits.size(); ++nth) {
    const ThreadId thread = group.culprits[nth];
    const std::optional<EventRef> fatal = fatal_call(trace, trace[thread].process);
    if (!fatal && trace[thread].events.empty()) continue;
    finding.sites[nth] = site_at(trace, fatal.value_or(EventRef{thread, trace[thread].events.size() - 1}));
    if (!fatal) finding.sites[nth].text.insert(0, "after ");
  }
}

}  // namespace

std::vector<Finding> describe_crashes(const Machine& machine, const std::vector<ThreadStatus>& statuses,
                                      const std::vector<BlockedGroup>& groups, const std::vector<Finding>& earlier) {
  const Trace& trace = machine.program().trace();
  const auto process_of = [&](const BlockedGroup& group) { return trace[group.culprits.front()].process; };
  const bool has_first_cause = std::any_of(groups.begin(), groups.end(), [&](const BlockedGroup& group) {
    return group.activity == Activity::crashed &&
           (!may_be_aftermath(trace, process_of(group)) || is_explained(machine, process_of(group), earlier));
  });

  std::map<std::tuple<Death, int, std::uint64_t>, BlockedGroup> deaths;
  for (const BlockedGroup& group : groups) {
    const ProcessId process = process_of(group);
    if (group.activity != Activity::crashed || is_explained(machine, process, earlier)) continue;
    if (has_first_cause && may_be_aftermath(trace, process)) continue;
    const std::optional<EventRef> fatal = fatal_call(trace, process);
    BlockedGroup& alike =
        deaths[{death_of(trace, process), trace[process].ending.code, fatal ? site_key(trace[*fatal].call) : 0}];
    alike.activity = Activity::crashed;
    alike.culprits.push_back(group.culprits.front());
    alike.victims.insert(alike.victims.end(), group.waiters.begin(), group.waiters.end());
    alike.victims.insert(alike.victims.end(), group.victims.begin(), group.victims.end());
  }

  const bool sees_all =
      trace.gaps.empty() && !machine.first_blind_call() && !machine.first_unmatched_call() &&
      !calls_any(trace, [](const Semantics& meaning) { return meaning.action == Action::unmodelled; });
  const bool calls_in_order = sees_all && std::none_of(earlier.begin(), earlier.end(), [](const Finding& one) {
                                return one.severity == Severity::error;
                              });
  std::vector<Finding> findings;
  for (auto& [way, group] : deaths) {
    std::sort(group.victims.begin(), group.victims.end());
    Finding& finding = findings.emplace_back(outline_group(machine, statuses, group));
    place_culprits(finding, trace, group);
    word_crash(finding, machine, group, calls_in_order);
  }
  return findings;
}

}  // namespace mpirewind
