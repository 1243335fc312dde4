// What a report says about each rule, and how far the harm of breaking it reaches.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "replay/analysis/rules/broken_rule.hpp"
#include "replay/finding.hpp"

namespace mpirewind {

// The calls that a library may fail in, or hang in, once the rule is broken.
enum class Reach : std::uint8_t {
  calls,    // those that broke it
  object,   // all later ones of that process on that window, file or communicator
  process,  // any of that process
};

struct RuleEntry {
  Rule rule;
  Kind kind;
  Reach reach;
  bool unpairs;  // other processes may be left without the calls that match theirs
  std::string_view summary;
  std::string_view demand;
  std::string_view section;  // of MPI 4.1
  std::string_view advice;
  Severity severity = Severity::error;
  std::string_view basis = "MPI forbids it, whether or not a library notices";
};

const RuleEntry& entry_for(Rule rule);

// The cases are of one rule at one call site.
Finding describe_broken_rule(const Trace& trace, std::span<const BrokenRule> cases);

// "threads 0 and 2 of rank 1". Thread 0 is the one that initialized MPI.
std::string both_threads(const Trace& trace, EventRef one, EventRef other);

}  // namespace mpirewind
