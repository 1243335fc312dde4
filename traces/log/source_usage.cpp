#include "traces/log/source_usage.hpp"

#include <algorithm>
#include <set>

#include "traces/log/source_occasions.hpp"
#include "traces/log/source_operands.hpp"

namespace mpirewind {
namespace {

using Stretch = SourceFlow::Stretch;
using FunctionCall = SourceFlow::FunctionCall;

bool opens_descriptor(const FunctionCall& call) {
  return !call.is_mpi && is_one_of(call.name, {"open", "fopen", "creat", "mkstemp", "popen", "opendir", "socket"});
}

bool allocates(const FunctionCall& call) {
  return !call.is_mpi && (contains_any_of(call.name, {"alloc", "push", "emplace", "insert", "resize", "assign"}) ||
                          call.name == "vector");
}

class UsageFinder {
 public:
  explicit UsageFinder(const SourceFlow& source) : source_(source) {
    for (const LineFact& fact : occasional_lines(source)) {
      if (fact.kind == LineFact::Kind::periodic) periodic_lines_.insert(fact.lines.first);
    }
  }

  std::vector<UsageFact> find(const std::vector<Stretch>& ending, const Names& wrapping) && {
    for (const Stretch arm : ending) judge_ending_arm(arm);
    for (std::size_t statement = 0; statement < source_.size(); ++statement) {
      if (fills_ring(statement, wrapping)) add_bound(statement, {statement, statement + 1});
      const bool is_branch = source_.begins_with(statement, {"if", "elif", "elseif"});
      const bool is_while = source_.is_loop(statement) && has_any_of(source_[statement].tokens, {"while"});
      if ((is_branch || is_while) && bounds_memory(statement))
        facts_.push_back({statement, LineFact::Kind::frees_memory});
      if (is_branch && loses_descriptor(statement)) facts_.push_back({statement, LineFact::Kind::opens_descriptor});
    }
    return std::move(facts_);
  }

 private:
  // A test for a null pointer bounds nothing.
  bool bounds_memory(std::size_t branch) const {
    const Stretch arm{branch + 1, source_[branch].end};
    const Tokens condition = source_[branch].tokens;
    const bool asks = std::ranges::any_of(source_.effects_of(branch).calls, [](const FunctionCall& call) {
      return contains_any_of(call.name, {"full", "size", "len"});
    });
    const bool compares = asks || std::ranges::any_of(condition, is_ordering) || has_any_of(condition, {"%", "mod"}) ||
                          (has_any_of(condition, {"=="}) && !has_any_of(condition, {"NULL", "nullptr", "0", "rank"}));
    return compares && source_.goes_on_after(arm) &&
           (source_.mentions(arm, {"free", "delete", "del", "deallocate"}) ||
            source_.calls_method(arm, {"pop", "erase", "clear", "remove"}));
  }

  // Other languages than C close a file by themselves.
  bool loses_descriptor(std::size_t branch) const {
    if (source_.language() != Language::c || !periodic_lines_.contains(source_[branch].lines.first)) return false;
    Stretch around{0, source_.size()};
    for (std::size_t outer = branch; (outer = source_[outer].parent) != SourceStatement::none;) {
      if (source_.is_loop(outer)) around = {outer, source_[outer].end};
    }
    return source_.any_call_in({branch + 1, source_[branch].end}, opens_descriptor) &&
           !source_.any_call_in(around, [](const FunctionCall& call) { return contains_any_of(call.name, {"close"}); });
  }

  void add_bound(std::size_t statement, Stretch code) {
    if (source_.any_call_in(code, allocates) || source_.mentions(code, {"new", "make_unique", "make_shared"}))
      facts_.push_back({statement, LineFact::Kind::frees_memory});
    if (source_.any_call_in(code, opens_descriptor)) facts_.push_back({statement, LineFact::Kind::caches_descriptor});
  }

  bool stores_in_table(std::size_t statement) const {
    return std::ranges::any_of(source_.effects_of(statement).writes, &SourceFlow::Write::in_table);
  }

  bool fills_ring(std::size_t statement, const Names& wrapping) const {
    const Tokens tokens = source_[statement].tokens;
    const Tokens place(tokens.begin(), std::ranges::find(tokens, "]"));
    return place.size() < tokens.size() && !source_.is_loop(statement) &&
           (has_any_of(place, wrapping) || has_any_of(place, {"%"}));
  }

  // One that only sets up a single thing on first use explains no steady rise.
  void judge_ending_arm(Stretch arm) {
    const std::size_t parent = source_[arm.first].parent;
    const bool compares = parent != SourceStatement::none && !source_.is_loop(parent) &&
                          std::ranges::any_of(source_[parent].tokens, is_ordering);
    if (compares || arm.has_any([&](std::size_t one) { return stores_in_table(one); })) add_bound(arm.first, arm);
  }

  const SourceFlow& source_;
  std::set<std::uint32_t> periodic_lines_;
  std::vector<UsageFact> facts_;
};

}  // namespace

std::vector<UsageFact> usage_facts(const SourceFlow& source, const std::vector<SourceFlow::Stretch>& ending,
                                   const Names& wrapping) {
  return UsageFinder(source).find(ending, wrapping);
}

}  // namespace mpirewind
