#include "sim/program/extrapolation/untried.hpp"

#include <algorithm>

#include "traces/error.hpp"
#include "traces/log/source_loops.hpp"
#include "traces/text.hpp"

namespace mpirewind::laws {

void SourceConditions::add(const Trace& recording) {
  for (const Thread& thread : recording.threads) {
    std::set<SiteId> sites;
    thread.events.visit_distinct([&](const Call& call, Position /*chunk*/) { sites.insert(call.site); });
    std::map<std::string, LinesRun> lines;
    for (const SiteId site : sites) {
      for (const Frame& frame : recording.sites[site]) lines[frame.file].insert(frame.line);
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
    for (const auto& [line, axis, bound] : conditions) {
      const auto extent = axis == ScaleAxis::ranks ? &Scale::ranks : &Scale::size;
      const std::uint64_t largest = std::ranges::max(recorded, {}, extent).*extent;
      const bool is_new = std::ranges::count(recorded, scale.*extent, extent) == 0;
      if (is_new && (!bound || (largest <= *bound && *bound <= scale.*extent)))
        untried.push_back({{.file = file, .line = line}, axis});
    }
  }
  return untried;
}

}  // namespace mpirewind::laws
