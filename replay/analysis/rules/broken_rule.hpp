// Collects the rules that a trace breaks. Each family of rules has a file of its own that finds the calls.
#pragma once

#include <cstdint>
#include <set>
#include <tuple>
#include <vector>

#include "replay/diagnosis/rule.hpp"
#include "sim/program/selects/select.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// Keeps the first time that each thread breaks a rule at each call site, so that a loop costs no memory.
class BrokenRules {
 public:
  explicit BrokenRules(const Trace& trace) : trace_(&trace) {}

  void add(Rule rule, EventRef call, EventRef other = {}) {
    const std::uint64_t site = site_key((*trace_)[call.thread].events.call(call.position));
    if (seen_.emplace(rule, call.thread, site).second) all_.push_back({rule, call, other});
  }

  const std::vector<BrokenRule>& all() const { return all_; }

 private:
  const Trace* trace_;
  std::set<std::tuple<Rule, ThreadId, std::uint64_t>> seen_;
  std::vector<BrokenRule> all_;
};

}  // namespace mpirewind
