#include "traces/log/source_unrun.hpp"

#include <algorithm>
#include <ranges>

#include "traces/log/source_counters.hpp"
#include "traces/log/source_occasions.hpp"
#include "traces/log/source_operands.hpp"

namespace mpirewind {
namespace {

using Stretch = SourceFlow::Stretch;
using FunctionCall = SourceFlow::FunctionCall;

// Each stack of the run, as lines of the text, under each of them.
using StacksByLine = std::multimap<std::uint32_t, const std::vector<std::uint32_t>*>;

bool opens_descriptor(const FunctionCall& call) {
  return !call.is_mpi && is_one_of(call.name, {"open", "fopen", "creat", "mkstemp", "popen", "opendir", "socket"});
}

bool allocates(const FunctionCall& call) {
  return !call.is_mpi && (contains_any_of(call.name, {"alloc", "push", "emplace", "insert", "resize", "assign"}) ||
                          call.name == "vector");
}

class UnrunBranchFinder {
 public:
  UnrunBranchFinder(const SourceFlow& source, StacksByLine stacks, const std::vector<Stretch>& ending,
                    const Names& wrapping)
      : source_(source), stacks_(std::move(stacks)), occasions_(occasional_lines(source_)) {
    find_owners();
    for (std::size_t branch = 0; branch < source_.size(); ++branch) judge(branch);
    for (const Stretch arm : ending) judge_ending_arm(arm);
    for (std::size_t statement = 0; statement < source_.size(); ++statement) {
      if (fills_ring(statement, wrapping)) add_bound(statement, {statement, statement + 1});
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

  bool mentions(Stretch code, const Names& names) const {
    return std::ranges::any_of(source_.code_run_by(code), [&](Stretch part) {
      for (std::size_t statement = part.first; statement < part.end; ++statement) {
        if (has_any_of(source_[statement].tokens, names)) return true;
      }
      return false;
    });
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
        if (source_.any_call_in(body, makes_scarce_object) || mentions(body, owners_)) owners_.insert(tokens[1]);
      }
    }
  }

  bool calls(Stretch code, bool of_mpi, std::initializer_list<const char*> parts) const {
    return source_.any_call_in(code, [&](const FunctionCall& call) {
      return call.is_mpi == of_mpi && (of_mpi || !call.receiver.empty()) && contains_any_of(call.name, parts);
    });
  }

  bool releases(Stretch code) const { return calls(code, true, {"free", "close", "disconnect"}); }

  // No stack shows whether such a one has run. A test for a null pointer bounds nothing.
  bool bounds_memory(std::size_t branch) const {
    const Stretch arm{branch + 1, source_[branch].end};
    const Tokens condition = source_[branch].tokens;
    const bool asks = std::ranges::any_of(source_.effects_of(branch).calls, [](const FunctionCall& call) {
      return contains_any_of(call.name, {"full", "size", "len"});
    });
    const bool compares = asks || std::ranges::any_of(condition, is_ordering) || has_any_of(condition, {"%", "mod"}) ||
                          (has_any_of(condition, {"=="}) && !has_any_of(condition, {"NULL", "nullptr", "0", "rank"}));
    return compares && goes_on_after(arm) &&
           (mentions(arm, {"free", "delete", "del", "deallocate"}) ||
            calls(arm, false, {"pop", "erase", "clear", "remove"}));
  }

  // Nor this. Other languages than C close a file by themselves.
  bool loses_descriptor(std::size_t branch) const {
    if (source_.language() != Language::c || fact_at(branch, LineFact::Kind::periodic) == nullptr) return false;
    Stretch around{0, source_.size()};
    for (std::size_t outer = branch; (outer = source_[outer].parent) != SourceStatement::none;) {
      if (source_.is_loop(outer)) around = {outer, source_[outer].end};
    }
    return source_.any_call_in({branch + 1, source_[branch].end}, opens_descriptor) &&
           !source_.any_call_in(around, [](const FunctionCall& call) { return contains_any_of(call.name, {"close"}); });
  }

  void add_bound(std::size_t statement, Stretch code) {
    if (source_.any_call_in(code, allocates) || mentions(code, {"new", "make_unique", "make_shared"}))
      branches_.emplace(statement, Branch{LineFact::Kind::frees_memory});
    if (source_.any_call_in(code, opens_descriptor))
      branches_.emplace(statement, Branch{LineFact::Kind::caches_descriptor});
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
    if (compares || std::ranges::any_of(std::views::iota(arm.first, arm.end),
                                        [&](std::size_t one) { return stores_in_table(one); }))
      add_bound(arm.first, arm);
  }

  // What is released on the way out bounds nothing.
  bool goes_on_after(Stretch arm) const {
    return arm.end > arm.first && !source_.begins_with(arm.end - 1, {"break", "return", "goto", "exit", "stop"}) &&
           !calls(arm, true, {"finalize", "abort"});
  }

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
    if (may_hold_often(branch) && !calls(arm, true, {"finalize", "abort"})) {
      const bool keeps_owner = mentions(arm, owners_) && calls(arm, false, {"push", "emplace", "insert", "append"});
      if (keeps_owner || only_acquires(source_, arm)) branches_.emplace(branch, Branch{will_acquire, lines});
      for (const std::string& owner : owners_) {
        if (!has_run(lines) && mentions(arm, {owner})) constructed_.emplace(branch, owner);
      }
    }
    judge_release(branch, arm);
  }

  void judge_release(std::size_t branch, Stretch arm) {
    using enum LineFact::Kind;
    if (!goes_on_after(arm)) return;
    const LineRange lines{source_[arm.first].lines.first, source_[arm.end - 1].lines.last};
    // One that releases what it has made itself, as a checkpoint does, bounds nothing either.
    const bool starts_requests = calls(arm, true, {"mpi_i", "isend", "irecv"});
    if (!starts_requests && calls(arm, true, {"wait", "test", "request_free"}))
      branches_.emplace(branch, Branch{will_complete, lines});
    if (source_.any_call_in(arm, makes_scarce_object) || calls(arm, true, {"commit"})) return;
    const bool drops = calls(arm, false, {"pop", "erase", "clear", "reset", "remove"});
    if (releases(arm) || (drops && !owners_.empty())) branches_.emplace(branch, Branch{will_release, lines});
  }

  // In its function. Otherwise the branch is judged.
  bool stands_under_no_branch(std::size_t statement) const {
    while ((statement = source_[statement].parent) != SourceStatement::none) {
      if (source_.begins_with(statement, {"if", "else", "elif", "elseif"})) return false;
    }
    return true;
  }

  // One that has had no pass yet is as good as a branch.
  void judge_loop(std::size_t loop) {
    judge_release(loop, {loop + 1, source_[loop].end});
    const Tokens header = source_[loop].tokens;
    if (has_any_of(header.first(std::min<std::size_t>(header.size(), 2)), {"while"}) && !has_run(lines_of(loop)) &&
        bounds_memory(loop))
      branches_.emplace(loop, Branch{LineFact::Kind::frees_memory});
  }

  void judge(std::size_t branch) {
    if (source_.is_loop(branch) && stands_under_no_branch(branch)) return judge_loop(branch);
    if (!source_.begins_with(branch, {"if", "elif", "elseif"})) return;
    if (bounds_memory(branch)) branches_.emplace(branch, Branch{LineFact::Kind::frees_memory});
    if (loses_descriptor(branch)) branches_.emplace(branch, Branch{LineFact::Kind::opens_descriptor});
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
  StacksByLine stacks_;
  std::vector<LineFact> occasions_;
  Names owners_;
  std::multimap<std::size_t, std::string> constructed_;  // by branch
  std::multimap<std::size_t, Branch> branches_;
};

}  // namespace

std::map<std::string, std::vector<LineFact>> unrun_branches(const ProgramText& program,
                                                            const std::vector<Stack>& stacks) {
  std::map<std::pair<std::string_view, std::uint32_t>, std::uint32_t> numbers;
  for (std::uint32_t line = 1; const Frame& place : program.places)
    numbers.try_emplace({place.file, place.line}, line++);
  std::vector<std::vector<std::uint32_t>> in_text(stacks.size());
  StacksByLine by_line;
  for (std::size_t stack = 0; stack < stacks.size(); ++stack) {
    for (const Frame& frame : stacks[stack]) {
      const auto number = numbers.find({frame.file, frame.line});
      if (number != numbers.end()) by_line.emplace(in_text[stack].emplace_back(number->second), &in_text[stack]);
    }
  }
  const SourceFlow source(program.text, program.language());
  const std::vector<Stretch> ending = arms_that_may_end(source);
  const Names wrapping = names_that_wrap(source);
  std::vector<LineFact> found = UnrunBranchFinder(source, std::move(by_line), ending, wrapping).find();
  std::ranges::copy(wrapping_tags(source, wrapping), std::back_inserter(found));
  for (const Stretch arm : ending)
    found.push_back({{source[arm.first].lines.first, source[arm.end - 1].lines.last}, LineFact::Kind::may_end});
  std::map<std::string, std::vector<LineFact>> facts;
  for (const auto& [lines, kind] : found) {
    const Frame& place = program.places.at(lines.first - 1);
    const LineFact fact{{place.line, place.line + lines.last - lines.first}, kind};
    if (std::ranges::count(facts[place.file], fact) == 0) facts[place.file].push_back(fact);
  }
  return facts;
}

}  // namespace mpirewind
