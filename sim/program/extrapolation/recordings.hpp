// Several recordings of one program, with their calls in common terms.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "sim/program/extrapolation/call_values.hpp"
#include "sim/program/loops/statements.hpp"
#include "traces/trace.hpp"

namespace mpirewind::laws {

// A statement, or something that statements lie in. The numbers are those of Recordings.
enum class Symbol : std::uint32_t {};

struct Statement {
  Function function = Function::Other;
  SiteId site = SiteId::none;
  std::vector<Symbol> path;  // outermost first; the last is the statement's own
  bool is_retried = false;   // it is a poll, and was seen to fail directly before it succeeded
  // In the last recording that has it.
  std::int64_t recording = -1;
  std::int64_t calls = 0;
  Duration time_before{};
  Duration time_inside{};
};

struct Step {
  StatementId statement = StatementId::none;
  CallValues values;
};

// The calls of one process.
struct Record {
  std::int64_t recording = 0;
  std::int64_t problem = 0;
  Member world;
  std::vector<const Step*> steps;
  std::vector<std::int32_t> open_requests;                 // before each step, and after the last
  std::map<Handle, std::map<std::size_t, Member>> places;  // in each communicator, from a step on
};

// Consecutive steps, which may be none.
struct Stretch {
  const Record* record = nullptr;
  std::size_t begin = 0;
  std::size_t end = 0;
  Counters counters;

  std::size_t size() const { return end - begin; }
  bool empty() const { return begin == end; }
  std::span<const Step* const> steps() const { return std::span(record->steps).subspan(begin, size()); }
  // At its start.
  Situation situation(Handle comm) const;
};

// In the order of the recordings.
using Stretches = std::vector<Stretch>;

class Recordings {
 public:
  explicit Recordings(bool wildcards) : wildcards_(wildcards) {}
  Recordings(const Recordings&) = delete;
  Recordings& operator=(const Recordings&) = delete;

  // Gives the statements that it has. It must be of one job, with one thread in each process.
  std::set<StatementId> add(const Trace& trace, std::int64_t problem);
  // Before the first add(): the loops of any recording's source serve all.
  void add_sources(const Trace& trace);

  Stretches whole_records() const;
  const Statement& operator[](StatementId statement) const { return statements_[index(statement)]; }
  // The sites, texts and types that steps refer to.
  const Trace& tables() const { return tables_; }
  const CallCodec& codec() const { return codec_; }
  bool has_wildcards() const { return wildcards_; }
  bool are_balanced() const { return are_balanced_; }

 private:
  class Reader;

  StatementId statement_of(Function function, const Stack& stack);

  Trace tables_;
  Statements identities_{tables_};
  std::map<std::vector<std::string>, SiteId> sites_;  // by the places of their frames, which a rebuild leaves alone
  std::map<Nesting, Symbol> symbols_;
  std::uint32_t symbol_count_ = 0;
  std::vector<Statement> statements_;
  CallCodec codec_;
  std::deque<Step> steps_;
  std::deque<Record> records_;
  std::int64_t count_ = 0;
  bool wildcards_;
  bool are_balanced_ = true;
};

}  // namespace mpirewind::laws
