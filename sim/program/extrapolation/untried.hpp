// A law that holds in every recording says nothing of a branch that none of them took. The program's source shows where
// there may be one, and code without source may have one anywhere.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "traces/log/program_text.hpp"
#include "traces/log/source_scale.hpp"
#include "traces/provenance.hpp"

namespace mpirewind::laws {

struct UntriedCondition {
  Frame place;
  ScaleAxis axis = ScaleAxis::ranks;
  std::string callee;        // in which it would lie
  bool is_untraced = false;  // see ScaleCondition
};

class SourceConditions {
 public:
  void add(const Trace& recording);
  // After the last recording. Leaves out the files that are gone or have changed.
  void read(const std::vector<SourceFile>& files);

  // Those that may go another way at this scale than at all recorded ones.
  std::vector<UntriedCondition> at(Scale scale, const std::vector<Scale>& recorded) const;
  // The libraries and the files that made calls and could not be read. A program without lines has no name.
  const std::set<std::string>& unread() const { return unread_; }

 private:
  void note_code_of(const Stack& stack);
  std::set<std::uint32_t> growing_lines_in(const ProgramText& program) const;

  std::set<std::map<std::string, LinesRun>> processes_;  // their lines, by file
  std::set<std::string> modules_;                        // with lines of their own
  std::set<std::string> unread_;
  // The largest count that a file's line sends in each recording, by the number of ranks.
  std::map<std::pair<std::string, std::uint32_t>, std::map<std::size_t, std::set<std::int64_t>>> counts_;
  std::vector<std::pair<Frame, ScaleCondition>> conditions_;
};

}  // namespace mpirewind::laws
