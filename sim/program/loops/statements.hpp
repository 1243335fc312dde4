#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

enum class StatementId : std::uint32_t { none = UINT32_MAX };

// Tells which calls come from the same statement of the program: the same function, called through the same source
// lines. Lines count and not addresses, since a compiler copies the code of a loop's body. Where a trace has no call
// sites, the peers stand in for them.
class Statements {
 public:
  explicit Statements(const Trace& trace) : trace_(&trace) {}

  StatementId of(const Call& call);

  std::size_t size() const { return functions_.size(); }
  Function function_of(StatementId statement) const { return functions_[index(statement)]; }

 private:
  using Key = std::tuple<Function, SiteId, Rank, Rank, Rank>;

  StatementId look_up(const Call& call);
  SiteId first_site_like(SiteId site);

  const Trace* trace_;
  std::vector<StatementId> by_site_;  // the last answer for each site
  std::map<Stack, SiteId> sites_;
  std::map<Key, StatementId> statements_;
  std::vector<Function> functions_;
};

}  // namespace mpirewind
