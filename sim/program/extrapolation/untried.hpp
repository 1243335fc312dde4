// A law that holds in every recording says nothing of a branch that none of them took. The program's source shows where
// there may be one.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "traces/log/source_scale.hpp"
#include "traces/provenance.hpp"

namespace mpirewind::laws {

struct UntriedCondition {
  Frame place;
  ScaleAxis axis = ScaleAxis::ranks;
};

class SourceConditions {
 public:
  void add(const Trace& recording);
  // After the last recording. Leaves out the files that are gone or have changed.
  void read(const std::vector<SourceFile>& files);

  bool has_read_all() const { return has_read_all_; }
  // Those that may go another way at this scale than at all recorded ones.
  std::vector<UntriedCondition> at(Scale scale, const std::vector<Scale>& recorded) const;

 private:
  std::set<std::map<std::string, LinesRun>> processes_;  // their lines, by file
  std::map<std::string, std::vector<ScaleCondition>> conditions_;
  bool has_read_all_ = false;
};

}  // namespace mpirewind::laws
