#include "replay/analysis/hangs/phrases.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "replay/analysis/hangs/thread_status.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {

std::vector<ProcessId> processes_of(const Trace& trace, const std::vector<ThreadId>& threads) {
  std::vector<ProcessId> processes;
  processes.reserve(threads.size());
  for (const ThreadId thread : threads) processes.push_back(trace[thread].process);
  std::sort(processes.begin(), processes.end());
  processes.erase(std::unique(processes.begin(), processes.end()), processes.end());
  return processes;
}

std::vector<std::string> names_of(const Trace& trace, const std::vector<ProcessId>& processes) {
  std::vector<std::string> names;
  names.reserve(processes.size());
  for (const ProcessId process : processes) names.push_back(trace.name_of(process));
  return names;
}

std::string who(const Trace& trace, const std::vector<ThreadId>& threads) {
  return describe(trace, processes_of(trace, threads), 4);
}
std::string who(const Trace& trace, ProcessId process) { return "rank " + trace.name_of(process); }
std::string who(const Trace& trace, EventRef event) { return who(trace, trace[event.thread].process); }

std::vector<CallGroup> group_by_function(const Machine& machine, const std::vector<ThreadId>& threads) {
  std::vector<CallGroup> groups;
  for (const ThreadId thread : threads) {
    const auto event = latest_call(machine, thread);
    const Function function = event ? machine.program().call(*event).function : Function::Init;
    auto group =
        std::find_if(groups.begin(), groups.end(), [&](const CallGroup& one) { return one.function == function; });
    if (group == groups.end()) group = groups.insert(group, {function});
    group->threads.push_back(thread);
  }
  return groups;
}

const char* by_number(const Trace& trace, const std::vector<ThreadId>& threads, const char* one, const char* several) {
  return processes_of(trace, threads).size() == 1 ? one : several;
}

std::string waiting_phrase(const Machine& machine, const std::vector<ThreadId>& threads) {
  constexpr std::size_t groups_named_max = 3;
  const Trace& trace = machine.program().trace();
  const std::vector<CallGroup> groups = group_by_function(machine, threads);
  if (groups.size() > groups_named_max)
    return fmt::format("{} wait in {} different calls", who(trace, threads), groups.size());
  std::string phrase;
  for (const CallGroup& group : groups) {
    const char* joint = phrase.empty() ? "" : &group == &groups.back() ? " and " : ", ";
    const char* verb = semantics(group.function).form == Form::poll
                           ? by_number(trace, group.threads, "polls", "poll")
                           : by_number(trace, group.threads, "waits in", "wait in");
    phrase += fmt::format("{}{} {} {}", joint, who(trace, group.threads), verb, name_of(group.function));
  }
  return phrase;
}

Duration quiet_time(const Trace& trace, const std::vector<ThreadId>& threads) {
  Duration quiet = Duration::max();
  for (const ThreadId thread : threads) quiet = std::min(quiet, trace[trace[thread].process].ending.quiet);
  return quiet;
}

std::string call_at(const Trace& trace, EventRef event) {
  const Site site = site_at(trace, event);
  const Frame* frame = shown_frame(site.stack);
  return frame == nullptr ? site.call : site.call + " at " + place_of(*frame);
}

std::string_view noun_for(Object object) {
  return object == Object::window ? "window" : object == Object::file ? "file" : "communicator";
}

std::string describe_comm(const Machine& machine, CommId comm) {
  const Communicator& described = machine[comm];
  if (described.origin.thread != ThreadId::none) {
    return fmt::format("the {} made by {}",
                       noun_for(semantics(machine.program().call(described.origin).function).makes),
                       call_at(machine.program().trace(), described.origin));
  }
  return machine.comm_of(described.members.front(), Handle::self) == comm ? "MPI_COMM_SELF" : "MPI_COMM_WORLD";
}

void show_scaled_sizes(const Program& program, Finding& finding) {
  for (Site& site : program.scale() == 1 ? std::span<Site>() : finding.sites) {
    if (site.event.thread == ThreadId::none) continue;
    const Call call = program.call(site.event);
    std::size_t done = 0;
    for (const Side& side : {call.send, call.receive}) {
      const std::string recorded = format_bytes(program.recorded_size(side));
      const std::size_t place = site.text.find(recorded, done);
      if (side.count <= 0 || place == std::string::npos) continue;
      const std::string scaled = format_bytes(program.size(side));
      site.text.replace(place, recorded.size(), scaled);
      done = place + scaled.size();
    }
  }
}

Evidence evidence_for(Fidelity fidelity) {
  return fidelity == Fidelity::exact ? Evidence::predicted : Evidence::possible;
}

void grade(Finding& finding, Evidence evidence) {
  finding.evidence = evidence;
  if (evidence != Evidence::possible) return;
  finding.severity = Severity::warning;
  finding.basis = "it follows if the program makes the same calls after seeing another order";
}

}  // namespace mpirewind
