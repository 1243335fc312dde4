// One cause is one finding, so a broken rule takes the place of the hang, crash, mismatch or leak that comes of it.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "replay/analysis/rules/broken_rule.hpp"
#include "replay/finding.hpp"

namespace mpirewind {

class Consequences {
 public:
  // The findings must stay as they are while this is in use.
  Consequences(const Trace& trace, const std::vector<Finding>& findings);

  // The places, among the findings, of those that the broken rule explains.
  std::set<std::size_t> of(const BrokenRule& broken) const;

  // Whether a finding has said already that an argument of this call is wrong, by which it only seems to break a rule.
  bool has_bad_argument(EventRef event) const;

 private:
  struct Mention {
    std::size_t finding = 0;
    const Site* site = nullptr;
  };

  const std::vector<Mention>& mentions_of(ThreadId thread) const;

  const Trace& trace_;
  const std::vector<Finding>& findings_;
  std::map<ProcessId, std::vector<Mention>> mentions_;
};

// Whether the recorded run hung or crashed here.
bool is_failure(const Finding& finding);

// Whether the library refused this call, and the program dealt with that and went on.
bool survived_refusal(const Trace& trace, EventRef event);

// The cause tells of the consequence in a note, and takes over the processes that were left waiting.
void take_over(const Trace& trace, Finding& cause, const Finding& consequence);

}  // namespace mpirewind
