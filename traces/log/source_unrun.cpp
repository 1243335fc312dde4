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
  UnrunBranchFinder(const ProgramText& program, std::set<std::uint32_t> lines_run)
      : source_(program.text, program.language()),
        lines_run_(std::move(lines_run)),
        occasions_(occasional_lines(source_)) {
    find_owners();
    for (std::size_t branch = 0; branch < source_.size(); ++branch) judge(branch);
  }

  // Each is at the statement of a loop that leads to the branch.
  std::vector<LineFact> find() const {
    std::vector<LineFact> facts;
    for (std::size_t statement = 0; statement < source_.size() && branches_.size() + constructed_.size() > 0;
         ++statement) {
      if (!is_in_running_loop(statement)) continue;
      for (const Stretch part : source_.code_run_by({statement, statement + 1})) {
        for (auto one = branches_.lower_bound(part.first); one != branches_.end() && one->first < part.end; ++one)
          facts.push_back({{source_[statement].lines.first, source_[statement].lines.first}, one->second});
        for (auto one = constructed_.lower_bound(part.first); one != constructed_.end() && one->first < part.end; ++one)
          add_constructors(one->second, facts);
      }
    }
    return facts;
  }

 private:
  LineRange lines_of(std::size_t statement) const {
    return {source_[statement].lines.first, source_[source_[statement].end - 1].lines.last};
  }

  bool has_run(LineRange lines) const {
    const auto next = lines_run_.lower_bound(lines.first);
    return next != lines_run_.end() && *next <= lines.last;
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

  // A class that makes an object, or has a member that does.
  void find_owners() {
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

  // No stack shows whether such a one has run.
  bool bounds_memory(std::size_t branch) const {
    const Stretch arm{branch + 1, source_[branch].end};
    const bool compares =
        std::ranges::any_of(source_[branch].tokens, is_ordering) || has_any_of(source_[branch].tokens, {"%", "mod"});
    return compares && goes_on_after(arm) &&
           (mentions(arm, {"free", "delete", "del", "deallocate"}) ||
            calls(arm, false, {"pop", "erase", "clear", "remove"}));
  }

  // Nor this. Other languages than C close a file by themselves.
  bool loses_descriptor(std::size_t branch) const {
    if (source_.language() != Language::c || fact_at(branch, LineFact::Kind::periodic) == nullptr) return false;
    const auto opens = [](const FunctionCall& call) {
      return call.receiver.empty() &&
             is_one_of(call.name, {"open", "fopen", "creat", "mkstemp", "popen", "opendir", "socket"});
    };
    Stretch around{0, source_.size()};
    for (std::size_t outer = branch; (outer = source_[outer].parent) != SourceStatement::none;) {
      if (source_.is_loop(outer)) around = {outer, source_[outer].end};
    }
    return source_.any_call_in({branch + 1, source_[branch].end}, opens) &&
           !source_.any_call_in(around, [](const FunctionCall& call) { return contains_any_of(call.name, {"close"}); });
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
    if (may_hold_often(branch) && !calls(arm, true, {"finalize", "abort"})) {
      const bool keeps_owner = mentions(arm, owners_) && calls(arm, false, {"push", "emplace", "insert", "append"});
      if (keeps_owner || only_acquires(source_, arm)) branches_.emplace(branch, will_acquire);
      for (const std::string& owner : owners_) {
        if (mentions(arm, {owner})) constructed_.emplace(branch, owner);
      }
    }
    if (!goes_on_after(arm)) return;
    // One that releases what it has made itself, as a checkpoint does, bounds nothing either.
    const bool starts_requests = calls(arm, true, {"mpi_i", "isend", "irecv"});
    if (!starts_requests && calls(arm, true, {"wait", "test", "request_free"}))
      branches_.emplace(branch, will_complete);
    if (source_.any_call_in(arm, makes_scarce_object) || calls(arm, true, {"commit"})) return;
    const bool drops = calls(arm, false, {"pop", "erase", "clear", "reset", "remove"});
    if (calls(arm, true, {"free", "close", "disconnect"}) || (drops && !owners_.empty()))
      branches_.emplace(branch, will_release);
  }

  void judge(std::size_t branch) {
    if (!source_.begins_with(branch, {"if", "elif", "elseif"})) return;
    if (bounds_memory(branch)) branches_.emplace(branch, LineFact::Kind::frees_memory);
    if (loses_descriptor(branch)) branches_.emplace(branch, LineFact::Kind::opens_descriptor);
    const LineFact* fact = fact_at(branch, LineFact::Kind::occasional);
    for (const Stretch arm : fact != nullptr ? arms_of(branch, fact->lines) : std::vector<Stretch>()) {
      if (!has_run({source_[arm.first].lines.first, source_[arm.end - 1].lines.last})) judge_arm(branch, arm);
    }
  }

  void add_constructors(const std::string& owner, std::vector<LineFact>& facts) const {
    for (std::size_t header = 0; header < source_.size(); ++header) {
      const Tokens tokens = source_[header].tokens;
      const auto open = std::ranges::find(tokens, "(");
      if (source_.defines_function(header) && open != tokens.begin() && open[-1] == owner && !has_any_of(tokens, {"~"}))
        facts.push_back({lines_of(header), LineFact::Kind::will_run_again});
    }
  }

  SourceFlow source_;
  std::set<std::uint32_t> lines_run_;
  std::vector<LineFact> occasions_;
  Names owners_;
  std::multimap<std::size_t, std::string> constructed_;  // by branch
  std::multimap<std::size_t, LineFact::Kind> branches_;
};

}  // namespace

std::map<std::string, std::vector<LineFact>> unrun_branches(
    const ProgramText& program, const std::map<std::string, std::set<std::uint32_t>>& lines_run) {
  std::set<std::uint32_t> in_text;
  for (std::uint32_t line = 1; const Frame& place : program.places) {
    if (const auto file = lines_run.find(place.file); file != lines_run.end() && file->second.contains(place.line))
      in_text.insert(line);
    ++line;
  }
  std::map<std::string, std::vector<LineFact>> facts;
  for (const auto& [lines, kind] : UnrunBranchFinder(program, std::move(in_text)).find()) {
    const Frame& place = program.places.at(lines.first - 1);
    const LineFact fact{{place.line, place.line + lines.last - lines.first}, kind};
    if (std::ranges::count(facts[place.file], fact) == 0) facts[place.file].push_back(fact);
  }
  return facts;
}

}  // namespace mpirewind
