#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

enum class StatementId : std::uint32_t { none = UINT32_MAX };

// One level of what a statement lies in: a loop of the source, or a line that calls further in.
struct Nesting {
  enum class Kind : std::uint8_t {
    loop,
    line,         // of a file whose loops are known
    opaque_line,  // of code that may repeat it in a loop of its own
  };

  std::uint32_t routine = 0;  // numbered as they are met
  std::uint32_t depth = 0;    // how many frames lie outside its own
  std::uint64_t line = 0;     // or the offset, in a binary without lines
  Kind kind = Kind::opaque_line;
  bool in_users_code = false;
  std::uint32_t count = 0;  // see SourceLoop
  std::uint32_t occasional_from =
      0;  // for a line: that of the innermost condition which lets it run in some passes only

  friend auto operator<=>(const Nesting&, const Nesting&) = default;
};

// Outermost first.
using NestingPath = std::vector<Nesting>;

// How many levels two paths begin with alike.
std::size_t shared_levels(const NestingPath& one, const NestingPath& other);

// Tells which calls come from the same statement of the program: the same function, called through the same source
// lines. Lines count and not addresses, since a compiler copies the code of a loop's body. Where a trace has no call
// sites, the peers stand in for them.
class Statements {
 public:
  explicit Statements(const Trace& trace) : trace_(&trace) {}

  StatementId of(const Call& call);

  std::size_t size() const { return known_.size(); }
  Function function_of(StatementId statement) const { return known_[index(statement)].function; }
  // The reference lasts as long as this does.
  const NestingPath& path_of(StatementId statement) const { return known_[index(statement)].path; }
  const Frame& frame_of(StatementId statement, const Nesting& level) const;
  // Whether the calls just before `first` and at `end` lie outside a loop, which is the last of these levels.
  bool lie_outside(const Sequence& events, Position first, Position end, std::span<const Nesting> loop);

 private:
  using Key = std::tuple<Function, SiteId, Rank, Rank, Rank>;

  struct Known {
    Function function = Function::Other;
    SiteId site = SiteId::none;
    NestingPath path;
  };

  NestingPath path_to(const Stack& stack);
  StatementId look_up(const Call& call);
  SiteId first_site_like(SiteId site);

  const Trace* trace_;
  std::vector<StatementId> by_site_;  // the last answer for each site
  std::map<Stack, SiteId> sites_;
  std::map<Key, StatementId> statements_;
  std::deque<Known> known_;
  std::map<std::tuple<std::string, std::string, std::string>, std::uint32_t> routines_;
};

}  // namespace mpirewind
