#include "traces/formats/foreign/losses.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "traces/describe.hpp"

namespace mpirewind {
namespace {

void note_once(std::vector<ProcessId>& processes, ProcessId process) {
  if (processes.empty() || processes.back() != process) processes.push_back(process);
}

}  // namespace

void Losses::hole(ProcessId process, const std::string& cause) { note_once(holes_[cause], process); }

void Losses::cut(ProcessId process, const std::string& cause) { note_once(cuts_[cause], process); }

void Losses::report(Trace& trace) const {
  const auto add_gap = [&](ProcessId process, const std::string& cause, const std::vector<ProcessId>& struck) {
    trace.gaps.push_back({process, fmt::format("{} ({})", cause, describe(trace, struck))});
  };
  for (const auto& [cause, processes] : cuts_) {
    for (const ProcessId process : processes) trace[process].ending = {.fate = Fate::unknown};
    add_gap(processes.front(), cause, processes);
  }
  for (const auto& [cause, processes] : holes_) {
    add_gap(processes.front(), cause, processes);
    trace.gaps.back().hole = true;
  }
}

}  // namespace mpirewind
