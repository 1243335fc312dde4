#include "sim/program/extrapolation/untried.hpp"

#include <algorithm>

#include "traces/error.hpp"
#include "traces/log/source_loops.hpp"
#include "traces/text.hpp"

namespace mpirewind::laws {

void SourceConditions::add(const Trace& recording) {
  for (const Thread& thread : recording.threads) {
    std::set<std::pair<SiteId, Function>> sites;
    thread.events.visit_distinct(
        [&](const Call& call, Position /*chunk*/) { sites.emplace(call.site, call.function); });
    std::map<std::string, LinesRun> lines;
    for (const auto& [site, function] : sites) {
      std::string callee(name_of(function));
      for (const Frame& frame : recording.sites[site])
        lines[frame.file][frame.line].insert(std::exchange(callee, frame.function));
    }
    processes_.insert(std::move(lines));
  }
}

void SourceConditions::read(const std::vector<SourceFile>& files) {
  for (const SourceFile& file : files) {
    std::set<LinesRun> runs;
    for (const auto& lines : processes_) runs.insert(lines.contains(file.path) ? lines.at(file.path) : LinesRun());
    try {
      const std::string text = read_text_file(file.path);
      if (loops_in_source(text, file.path) == file.loops)
        conditions_[file.path] = untried_conditions(text, file.path, runs);
    } catch (const InputError&) {
      continue;
    }
  }
  has_read_all_ = !files.empty() && conditions_.size() == files.size();
}

std::vector<UntriedCondition> SourceConditions::at(Scale scale, const std::vector<Scale>& recorded) const {
  std::vector<UntriedCondition> untried;
  for (const auto& [file, conditions] : conditions_) {
    for (const ScaleCondition& condition : conditions) {
      const auto extent = condition.axis == ScaleAxis::ranks ? &Scale::ranks : &Scale::size;
      const auto shows_it = [&](const Scale& run) {
        return run.*extent == scale.*extent || (condition.above && run.*extent > *condition.above) ||
               (condition.modulus != 0 && run.*extent % condition.modulus == scale.*extent % condition.modulus);
      };
      if (scale.*extent >= condition.from && std::ranges::none_of(recorded, shows_it))
        untried.push_back({{.file = file, .line = condition.line}, condition.axis});
    }
  }
  return untried;
}

}  // namespace mpirewind::laws
