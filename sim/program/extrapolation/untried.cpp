#include "sim/program/extrapolation/untried.hpp"

#include <algorithm>

#include "traces/error.hpp"
#include "traces/frames.hpp"
#include "traces/log/source_loops.hpp"
#include "traces/text.hpp"

namespace mpirewind::laws {
namespace {

// The search for conditions takes seconds at this size.
constexpr std::size_t other_lines_max = 20'000;

// An interpreter or a runtime makes such calls as the program exits.
bool ends_something(const Semantics& meaning) {
  return meaning.action == Action::finalize || meaning.frees != Object::none;
}

LinesRun lines_run_in(const ProgramText& program, const std::map<std::string, LinesRun>& by_file) {
  LinesRun run;
  for (std::uint32_t line = 1; const Frame& place : program.places) {
    if (const auto file = by_file.find(place.file); file != by_file.end() && file->second.contains(place.line))
      run[line] = file->second.at(place.line);
    ++line;
  }
  return run;
}

}  // namespace

void SourceConditions::add(const Trace& recording) {
  if (!recording.blind_spots.empty()) unread_.emplace();
  std::map<std::pair<std::string, std::uint32_t>, std::int64_t> largest;
  for (const Thread& thread : recording.threads) {
    std::set<std::pair<SiteId, Function>> sites;
    std::map<SiteId, std::int64_t> counts;
    thread.events.visit_distinct([&](const Call& call, Position /*chunk*/) {
      sites.emplace(call.site, call.function);
      counts[call.site] = std::max<std::int64_t>(counts[call.site], call.send.count);
    });
    for (const auto& [site, count] : counts) {
      const Stack& stack = recording.sites[site];
      if (stack.empty()) continue;
      std::int64_t& most = largest[{stack.front().file, stack.front().line}];
      most = std::max(most, count);
    }
    std::map<std::string, LinesRun> lines;
    for (const auto& [site, function] : sites) {
      if (!ends_something(semantics(function))) note_code_of(recording.sites[site]);
      std::string callee(name_of(function));
      for (const Frame& frame : recording.sites[site])
        lines[frame.file][frame.line].insert(std::exchange(callee, frame.function));
    }
    processes_.insert(std::move(lines));
  }
  for (const auto& [line, count] : largest) counts_[line][recording.processes.size()].insert(count);
}

std::set<std::uint32_t> SourceConditions::growing_lines_in(const ProgramText& program) const {
  std::set<std::uint32_t> lines;
  for (std::uint32_t line = 1; const Frame& place : program.places) {
    const auto counts = counts_.find({place.file, place.line});
    if (counts != counts_.end() &&
        std::ranges::any_of(counts->second, [](const auto& runs) { return runs.second.size() > 1; }))
      lines.insert(line);
    ++line;
  }
  return lines;
}

// A pattern that was written as text has no code.
void SourceConditions::note_code_of(const Stack& stack) {
  if (!is_script(stack) && std::ranges::all_of(stack, &std::string::empty, &Frame::module)) return;
  for (const Frame& frame : stack) {
    if (!has_own_source(frame)) continue;
    modules_.insert(frame.module);
    unread_.insert(frame.file);
  }
  if (const LibraryCall call = library_call_of(stack)) {
    const std::string library = dependency_of(*call.entry);
    unread_.insert(library.empty() ? call.entry->function : library);
  }
  if (std::ranges::none_of(stack, has_own_source)) unread_.emplace();
}

void SourceConditions::read(const std::vector<SourceFile>& files) {
  std::vector<std::string> unchanged;
  for (const SourceFile& file : files) {
    try {
      if (loops_in_source(read_text_file(file.path), file.path) == file.loops) unchanged.push_back(file.path);
    } catch (const InputError&) {
      continue;
    }
  }
  for (const std::string& file : unchanged) unread_.erase(file);
  for (const ProgramText& program : read_program(unchanged, modules_, other_lines_max)) {
    std::set<LinesRun> runs;
    for (const auto& lines : processes_) runs.insert(lines_run_in(program, lines));
    for (const ScaleCondition& condition :
         untried_conditions(program.text, program.language(), runs, growing_lines_in(program)))
      conditions_.emplace_back(program.places.at(condition.line - 1), condition);
  }
}

std::vector<UntriedCondition> SourceConditions::at(Scale scale, const std::vector<Scale>& recorded) const {
  std::vector<UntriedCondition> untried;
  for (const auto& entry : conditions_) {
    const ScaleCondition& condition = entry.second;
    const auto extent = condition.axis == ScaleAxis::ranks ? &Scale::ranks : &Scale::size;
    const auto shows_it = [&](const Scale& run) {
      return run.*extent == scale.*extent || (condition.above && run.*extent > *condition.above) ||
             (condition.modulus != 0 && run.*extent % condition.modulus == scale.*extent % condition.modulus);
    };
    if (scale.*extent >= condition.from && std::ranges::none_of(recorded, shows_it))
      untried.push_back({entry.first, condition.axis, condition.callee, condition.is_untraced});
  }
  return untried;
}

}  // namespace mpirewind::laws
