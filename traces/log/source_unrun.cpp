#include "traces/log/source_unrun.hpp"

#include <algorithm>

#include "traces/log/source_occasions.hpp"
#include "traces/log/source_operands.hpp"

namespace mpirewind {
namespace {

using Stretch = SourceFlow::Stretch;
using FunctionCall = SourceFlow::FunctionCall;

class UnrunBranchFinder {
 public:
  UnrunBranchFinder(const SourceFlow& source, const StacksByLine& stacks, const std::vector<UsageFact>& usage)
      : source_(source), stacks_(stacks), occasions_(occasional_lines(source_)) {
    find_owners();
    for (std::size_t branch = 0; branch < source_.size(); ++branch) judge(branch);
    for (const Stretch arm : arms_that_will_end(source_)) judge_last_releases(arm);
    // A `while` that makes MPI calls is no mere emptying of a queue.
    for (const auto& [statement, kind] : usage) {
      if (!source_.is_loop(statement) || !has_run(lines_of(statement))) branches_.emplace(statement, Branch{kind});
    }
  }

  // Each is at the statement of a loop that leads to the branch.
  std::vector<LineFact> find() const {
    std::vector<LineFact> facts;
    for (std::size_t statement = 0; statement < source_.size() && branches_.size() + constructed_.size() > 0;
         ++statement) {
      if (!is_in_running_loop(statement)) continue;
      for (const Stretch part : source_.code_run_by({statement, statement + 1})) {
        for (auto one = branches_.lower_bound(part.first); one != branches_.end() && one->first < part.end; ++one) {
          if (!has_run(one->second.arm, lines_of(statement)))
            facts.push_back({{source_[statement].lines.first, source_[statement].lines.first}, one->second.kind});
        }
        for (auto one = constructed_.lower_bound(part.first); one != constructed_.end() && one->first < part.end; ++one)
          add_constructors(one->second, facts);
      }
    }
    return facts;
  }

 private:
  struct Branch {
    LineFact::Kind kind;
    LineRange arm;  // none, if no stack shows whether it has run
  };

  LineRange lines_of(std::size_t statement) const {
    return {source_[statement].lines.first, source_[source_[statement].end - 1].lines.last};
  }

  bool has_run(LineRange lines) const {
    const auto next = stacks_.lower_bound(lines.first);
    return next != stacks_.end() && next->first <= lines.last;
  }

  // A function that has freed something for the teardown may not have yet for the loop.
  bool has_run(LineRange lines, LineRange caller) const {
    for (auto one = stacks_.lower_bound(lines.first); one != stacks_.end() && one->first <= lines.last; ++one) {
      if (std::ranges::any_of(*one->second, [&](std::uint32_t line) { return caller.holds(line); })) return true;
    }
    return false;
  }

  const LineFact* fact_at(std::size_t branch, LineFact::Kind kind) const {
    const auto found = std::ranges::find_if(occasions_, [&](const LineFact& fact) {
      return fact.kind == kind && fact.lines.first == source_[branch].lines.first;
    });
    return found == occasions_.end() ? nullptr : &*found;
  }

  // Not under a branch that a setting has turned off.
  bool is_in_running_loop(std::size_t statement) const {
    for (std::size_t outer = statement; (outer = source_[outer].parent) != SourceStatement::none;) {
      if (source_.is_loop(outer)) {
        if (has_run(lines_of(outer))) return true;
      } else if (!has_run(lines_of(outer)) && fact_at(outer, LineFact::Kind::occasional) == nullptr) {
        return false;
      }
    }
    return false;
  }

  // A class that makes an object, or has a member that does, or whose destructor frees one.
  void find_owners() {
    for (std::size_t header = 0; header < source_.size(); ++header) {
      if (source_.defines_function(header) && has_any_of(source_[header].tokens, {"~"}) &&
          releases({header + 1, source_[header].end}))
        owners_.insert(source_.name_of_function(header));
    }
    for (std::size_t known = SIZE_MAX; std::exchange(known, owners_.size()) != owners_.size();) {
      for (std::size_t type = 0; type < source_.size(); ++type) {
        const Tokens tokens = source_[type].tokens;
        if (!source_.begins_with(type, {"class", "struct"}) || tokens.size() < 2 || source_[type].end == type + 1)
          continue;
        const Stretch body{type + 1, source_[type].end};
        if (source_.any_call_in(body, makes_scarce_object) || source_.mentions(body, owners_))
          owners_.insert(tokens[1]);
      }
    }
  }

  bool releases(Stretch code) const { return source_.calls_mpi(code, {"free", "close", "disconnect"}); }

  // Those of its `if` and `else`, and what follows a branch that skips the rest.
  std::vector<Stretch> arms_of(std::size_t branch, LineRange guarded) const {
    std::vector<Stretch> arms;
    const std::size_t end = source_.end_of_branches(branch);
    for (std::size_t head = branch; head < end; head = source_[head].end) arms.push_back({head + 1, source_[head].end});
    Stretch& rest = arms.emplace_back(Stretch{end, end});
    while (rest.end < source_.size() && source_[rest.end].lines.first > lines_of(end - 1).last &&
           source_[rest.end].lines.last <= guarded.last)
      ++rest.end;
    std::erase_if(arms, [](Stretch arm) { return arm.first == arm.end; });
    return arms;
  }

  // A test for equality picks one pass, unless it comes round.
  bool may_hold_often(std::size_t branch) const {
    return fact_at(branch, LineFact::Kind::periodic) != nullptr ||
           (std::ranges::any_of(source_[branch].tokens, is_ordering) &&
            !has_any_of(source_[branch].tokens, {"==", "!"}));
  }

  void judge_arm(std::size_t branch, Stretch arm) {
    using enum LineFact::Kind;
    const LineRange lines{source_[arm.first].lines.first, source_[arm.end - 1].lines.last};
    if (may_hold_often(branch) && !source_.calls_mpi(arm, {"finalize", "abort"})) {
      const bool keeps_owner =
          source_.mentions(arm, owners_) && source_.calls_method(arm, {"push", "emplace", "insert", "append"});
      if (keeps_owner || only_acquires(source_, arm)) branches_.emplace(branch, Branch{will_acquire, lines});
      for (const std::string& owner : owners_) {
        if (!has_run(lines) && source_.mentions(arm, {owner})) constructed_.emplace(branch, owner);
      }
    }
    judge_release(branch, arm);
  }

  void judge_release(std::size_t branch, Stretch arm) {
    using enum LineFact::Kind;
    if (!source_.goes_on_after(arm)) return;
    const LineRange lines{source_[arm.first].lines.first, source_[arm.end - 1].lines.last};
    // One that releases what it has made itself, as a checkpoint does, bounds nothing either.
    const bool starts_requests = source_.calls_mpi(arm, {"mpi_i", "isend", "irecv"});
    if (!starts_requests && source_.calls_mpi(arm, {"wait", "test", "request_free"}))
      branches_.emplace(branch, Branch{will_complete, lines});
    if (source_.any_call_in(arm, makes_scarce_object) || source_.calls_mpi(arm, {"commit"})) return;
    const bool drops = source_.calls_method(arm, {"pop", "erase", "clear", "reset", "remove"});
    if (releases(arm) || (drops && !owners_.empty())) branches_.emplace(branch, Branch{will_release, lines});
  }

  // Once that arm is left out, the loop makes objects and frees them no more.
  void judge_last_releases(Stretch arm) {
    std::size_t loop = arm.first;
    while (loop != SourceStatement::none && (!source_.is_loop(loop) || loop >= arm.first)) loop = source_[loop].parent;
    if (loop != SourceStatement::none && releases(arm) && !source_.any_call_in(arm, makes_scarce_object) &&
        only_acquires(source_, {loop, arm.first}) && !releases({arm.end, source_[loop].end}))
      branches_.emplace(arm.first, Branch{LineFact::Kind::will_acquire});
  }

  // In its function. Otherwise the branch is judged.
  bool stands_under_no_branch(std::size_t statement) const {
    while ((statement = source_[statement].parent) != SourceStatement::none) {
      if (source_.begins_with(statement, {"if", "else", "elif", "elseif"})) return false;
    }
    return true;
  }

  void judge(std::size_t branch) {
    // A loop that has had no pass yet is as good as a branch.
    if (source_.is_loop(branch) && stands_under_no_branch(branch))
      return judge_release(branch, {branch + 1, source_[branch].end});
    if (!source_.begins_with(branch, {"if", "elif", "elseif"})) return;
    const LineFact* fact = fact_at(branch, LineFact::Kind::occasional);
    for (const Stretch arm : fact != nullptr ? arms_of(branch, fact->lines) : std::vector<Stretch>())
      judge_arm(branch, arm);
  }

  void add_constructors(const std::string& owner, std::vector<LineFact>& facts) const {
    for (std::size_t header = 0; header < source_.size(); ++header) {
      const Tokens tokens = source_[header].tokens;
      const auto open = std::ranges::find(tokens, "(");
      if (source_.defines_function(header) && open != tokens.begin() && open[-1] == owner && !has_any_of(tokens, {"~"}))
        facts.push_back({lines_of(header), LineFact::Kind::will_run_again});
    }
  }

  const SourceFlow& source_;
  const StacksByLine& stacks_;
  std::vector<LineFact> occasions_;
  Names owners_;
  std::multimap<std::size_t, std::string> constructed_;  // by branch
  std::multimap<std::size_t, Branch> branches_;
};

}  // namespace

std::vector<LineFact> unrun_branches(const SourceFlow& source, const StacksByLine& stacks,
                                     const std::vector<UsageFact>& usage) {
  return UnrunBranchFinder(source, stacks, usage).find();
}

}  // namespace mpirewind
