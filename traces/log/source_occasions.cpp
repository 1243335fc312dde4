#include "traces/log/source_occasions.hpp"

#include <algorithm>
#include <optional>

#include "traces/log/source_operands.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using Stretch = SourceFlow::Stretch;

// Of a condition, between its `and`s.
std::vector<Tokens> parts_of(Tokens rest) {
  std::vector<Tokens> parts;
  while (!rest.empty()) {
    parts.emplace_back(rest.begin(), std::ranges::find_if(rest, [](const auto& token) {
                         return is_one_of(token, {"&&", "and"});
                       }));
    rest = rest.subspan(std::min(parts.back().size() + 1, rest.size()));
  }
  return parts;
}

class OccasionFinder {
 public:
  explicit OccasionFinder(const SourceFlow& source) : source_(source) {
    for (std::size_t statement = 0; statement < source.size(); ++statement) {
      if (source.is_loop(statement) && (repeated_.empty() || !repeated_.back().holds(statement)))
        repeated_.push_back({statement, source[statement].end});
    }
    std::ranges::copy(source.functions_called_by(repeated_), std::back_inserter(repeated_));
    for (const Stretch part : repeated_) {
      for (std::size_t statement = part.first; statement < part.end; ++statement) note_changes(statement);
    }
    // A function that is passed what changes, and returns at once for some of it, is as good as a branch.
    for (const Stretch part : repeated_) {
      for (std::size_t statement = part.first; statement < part.end; ++statement) note_parameters(statement);
    }
    find_steady_functions();
  }

  std::vector<Stretch> arms_that_may_end() const {
    std::vector<Stretch> arms;
    for (std::size_t branch = 0; branch < source_.size(); ++branch) {
      if (!source_.begins_with(branch, {"if", "elif", "elseif"}) ||
          (source_.checks_for_error(branch) && std::ranges::none_of(source_[branch].tokens, is_ordering)))
        continue;
      const Stretch own{branch + 1, source_[branch].end};
      const Stretch rest{own.end, end_of_guarded(branch)};
      bool own_ends = false;
      bool rest_ends = false;
      for (const Tokens part : parts_of(source_[branch].tokens)) {
        if (!varies(part) || recurs(part, branch)) continue;
        const std::optional<bool> settles = value_in_the_end(part);
        own_ends |= settles != true;
        rest_ends |= settles != false;
      }
      if (own_ends && own.first < own.end) arms.push_back(own);
      if (rest_ends && rest.first < rest.end) arms.push_back(rest);
    }
    return arms;
  }

  // Not by the count of an inner loop, nor by the loop's own bound.
  std::vector<Stretch> arms_that_will_end() const {
    std::vector<Stretch> arms;
    for (std::size_t branch = 0; branch < source_.size(); ++branch) {
      const Tokens condition = source_[branch].tokens;
      const std::size_t loop = source_[branch].parent;
      if (!source_.begins_with(branch, {"if"}) || loop == SourceStatement::none || !source_.is_loop(loop) ||
          std::ranges::none_of(condition, is_ordering) || parts_of(condition).size() > 1 || recurs(condition, branch))
        continue;
      const auto is_in_header = [&](const std::string& name) {
        return is_identifier(name) && std::ranges::count(source_[loop].tokens, name) > 0;
      };
      const std::optional<bool> settles = value_in_the_end(condition);
      if (!settles || std::ranges::count_if(condition, is_in_header) > 1 || is_inner_loop(loop)) continue;
      const Stretch arm =
          *settles ? Stretch{source_[branch].end, end_of_guarded(branch)} : Stretch{branch + 1, source_[branch].end};
      if (arm.first < arm.end) arms.push_back(arm);
    }
    return arms;
  }

  std::vector<LineFact> find() const {
    std::vector<LineFact> facts;
    for (std::size_t branch = 0; branch < source_.size(); ++branch) {
      if (!source_.begins_with(branch, {"if", "elif", "elseif", "switch", "select"}) || !varies(source_[branch].tokens))
        continue;
      const Stretch guarded{branch + 1, end_of_guarded(branch)};
      if (!may_call_mpi(guarded)) continue;
      const LineRange lines{source_[branch].lines.first, source_[guarded.end - 1].lines.last};
      facts.push_back({lines, LineFact::Kind::occasional});
      if (!comes_round(branch)) continue;
      facts.push_back({lines, LineFact::Kind::periodic});
      if (only_acquires(source_, guarded)) facts.push_back({lines, LineFact::Kind::acquiring});
    }
    return facts;
  }

 private:
  // A rank or a size is the same however often it is asked for.
  void note_changes(std::size_t statement) {
    const SourceFlow::Effects& effects = source_.effects_of(statement);
    if (std::ranges::any_of(effects.calls, [](const SourceFlow::FunctionCall& call) {
          return call.is_mpi && (lower_case(call.name).ends_with("_rank") || lower_case(call.name).ends_with("_size"));
        }))
      return;
    for (const SourceFlow::Write& write : effects.writes) {
      changing_.insert(write.name);
      if (write.kind == SourceFlow::Write::Kind::counts || has_any_of(write.value, {"++", "+="}))
        rising_.insert(write.name);
      if (write.adds && has_any_of(write.value, {"--", "-=", "-"})) falling_.insert(write.name);
      if (write.kind == SourceFlow::Write::Kind::assigns && wraps(write.value)) periodic_.insert(write.name);
    }
  }

  void note_parameters(std::size_t statement) {
    for (const SourceFlow::FunctionCall& call : source_.effects_of(statement).calls) {
      for (const auto& [argument, parameter] : source_.parameters_given_by(call)) {
        if (!has_any_of(argument, changing_)) continue;
        changing_.insert(parameter.back());
        if (argument.size() == 1 && rising_.contains(argument[0])) rising_.insert(parameter.back());
      }
    }
  }

  bool is_inner_loop(std::size_t loop) const {
    return std::ranges::any_of(repeated_, [&](Stretch part) { return part.holds(loop) && part.first != loop; });
  }

  // Of a comparison between a count and something that stays the same.
  std::optional<bool> value_in_the_end(Tokens part) const {
    const auto sign = std::ranges::find_if(part, [](const std::string& token) {
      return is_ordering(token) || is_one_of(token, {"==", "!=", "/="});
    });
    if (sign == part.end() || has_any_of(part, {"||", "or", "!", "not"})) return std::nullopt;
    const auto [left, right] = sides_of(part, static_cast<std::size_t>(sign - part.begin()));
    const auto counts = [&](const std::vector<std::string>& one, const std::vector<std::string>& other) {
      return one.size() == 1 && rising_.contains(one[0]) && !falling_.contains(one[0]) && !has_any_of(other, changing_);
    };
    if (!counts(left, right) && !counts(right, left)) return std::nullopt;
    if (!is_ordering(*sign)) return *sign != "==";
    return is_one_of(*sign, {">", ">=", "gt", "ge"}) == counts(left, right);
  }

  // By a period, by chance, or as MPI answers.
  bool recurs(Tokens part, std::size_t branch) const {
    const auto is_of_chance_or_mpi = [](const std::string& name) { return contains_any_of(name, {"rand", "mpi"}); };
    const auto is_periodic = [&](Stretch function) {
      return function.has_any([&](std::size_t statement) {
        return source_.begins_with(statement, {"return"}) && wraps(source_[statement].tokens);
      });
    };
    return wraps(part) || starts_anew(part, branch) || std::ranges::any_of(part, is_of_chance_or_mpi) ||
           std::ranges::any_of(source_.functions_called_by({{branch, branch + 1}}), is_periodic) ||
           (has_any_of(part, periodic_) && !std::ranges::any_of(part, is_ordering));
  }

  // The argument of a function may be anything, so what is taken modulo something counts, unless it is a rank or a
  // subscript.
  bool wraps(Tokens tokens) const {
    const bool is_fortran = source_.language() >= Language::fortran;
    for (std::size_t at = 1; at + 2 < tokens.size(); ++at) {
      if (tokens[at] == "[") at = std::min(closing_bracket(tokens, at), tokens.size() - 1);
      if (is_fortran ? !is_one_of(tokens[at], {"mod", "modulo"}) : tokens[at] != "%") continue;
      const std::string& operand = tokens[is_fortran ? at + 2 : at - 1];
      if (changing_.contains(operand) || lower_case(operand).find("step") != std::string::npos ||
          (nesting_of(operand) != 0 && has_any_of(tokens, changing_)))
        return true;
    }
    return false;
  }

  // A function of the file that reads only settings gives the same each time.
  void find_steady_functions() {
    Names unsteady;
    for (std::size_t header = 0; header < source_.size(); ++header) {
      if (!source_.defines_function(header)) continue;
      const Stretch body{header + 1, source_.function_around(header).end};
      const auto may_change = [&](std::size_t statement) { return varies(source_[statement].tokens); };
      const bool is_steady = !body.has_any(may_change);
      (is_steady ? steady_functions_ : unsteady).insert(source_.name_of_function(header));
    }
    for (const std::string& overloaded : unsteady) steady_functions_.erase(overloaded);
  }

  bool varies(Tokens tokens) const {
    const auto calls = [&](const std::string& name, const std::string& next) {
      return next == "(" && is_identifier(name) && !steady_functions_.contains(name) && !name.starts_with("str") &&
             !is_one_of(name, {"if", "elif", "elseif", "switch", "case", "mod", "return", "getenv", "atoi"});
    };
    return has_any_of(tokens, changing_) || wraps(tokens) || std::ranges::adjacent_find(tokens, calls) != tokens.end();
  }

  // A branch that goes on with the next pass, or with its caller, guards the rest.
  std::size_t end_of_guarded(std::size_t branch) const {
    const std::size_t last = source_[branch].end - 1;
    std::size_t loop = source_[branch].parent;
    while (loop != SourceStatement::none && !source_.is_loop(loop)) loop = source_[loop].parent;
    if (loop != SourceStatement::none)
      return source_.begins_with(last, {"continue", "cycle"}) ? source_[loop].end : source_.end_of_branches(branch);
    const Stretch function = source_.function_around(branch);
    const bool is_called = std::ranges::count(source_[function.first].tokens, "main") == 0;
    return is_called && source_.begins_with(last, {"return"}) && !source_.checks_for_error(branch)
               ? function.end
               : source_.end_of_branches(branch);
  }

  // Other than to give up, as after a call in the condition has failed.
  bool may_call_mpi(Stretch code) const {
    return source_.any_call_in(code, [&](const SourceFlow::FunctionCall& call) {
      return call.is_mpi ? !contains_any_of(call.name, {"abort", "finalize", "error"}) : source_.is_foreign(call);
    });
  }

  // The branch moves the mark on, or sets the count back.
  bool starts_anew(Tokens part, std::size_t branch) const {
    if (!has_any_of(part, {">", ">=", "=="}) || !has_any_of(part, rising_)) return false;
    for (const Stretch code : source_.code_run_by({branch + 1, source_[branch].end})) {
      for (std::size_t statement = code.first; statement < code.end; ++statement) {
        for (const SourceFlow::Write& write : source_.effects_of(statement).writes) {
          if (rising_.contains(write.name) && std::ranges::count(part, write.name) > 0) return true;
        }
      }
    }
    return false;
  }

  // Each part of the condition that varies must, since `step % 2 == 0 && step < 6` comes to an end.
  bool comes_round(std::size_t branch) const {
    return std::ranges::all_of(parts_of(source_[branch].tokens), [&](Tokens part) {
      const bool is_past_a_start = std::ranges::count(part, ">") > 0 && part.size() > 2 &&
                                   std::ranges::none_of(std::ranges::find(part, ">"), part.end(), is_identifier);
      return !varies(part) || wraps(part) || starts_anew(part, branch) ||
             (is_past_a_start && wraps(source_[branch].tokens));
    });
  }

  const SourceFlow& source_;
  std::vector<Stretch> repeated_;  // the outermost loops, and the functions that they call
  Names steady_functions_;
  Names changing_;  // in a loop, or in a function that one calls
  Names rising_;    // those of them that are counted
  Names falling_;   // downwards
  Names periodic_;  // those that are taken modulo something
};

}  // namespace

std::vector<LineFact> occasional_lines(const SourceFlow& source) { return OccasionFinder(source).find(); }

std::vector<SourceFlow::Stretch> arms_that_may_end(const SourceFlow& source) {
  return OccasionFinder(source).arms_that_may_end();
}

std::vector<SourceFlow::Stretch> arms_that_will_end(const SourceFlow& source) {
  return OccasionFinder(source).arms_that_will_end();
}

bool makes_scarce_object(const SourceFlow::FunctionCall& call) {
  return call.is_mpi &&
         contains_any_of(call.name, {"dup", "split", "comm_create", "cart_create", "cart_sub", "graph_create",
                                     "win_create", "win_allocate", "file_open", "spawn"});
}

bool only_acquires(const SourceFlow& source, SourceFlow::Stretch code) {
  const auto releases = [&](const SourceFlow::FunctionCall& call) {
    if (call.is_mpi)
      return contains_any_of(call.name, {"comm_free", "disconnect", "win_free", "file_close"}) || call.name == "Free" ||
             call.name == "Close";
    return source.is_foreign(call) && !is_one_of(call.name, {"close", "fclose"}) &&
           contains_any_of(call.name, {"free", "close", "disconnect", "destroy", "release"});
  };
  return source.any_call_in(code, makes_scarce_object) && !source.any_call_in(code, releases);
}

std::vector<LineFact> with_blocks(const SourceFlow& source) {
  std::vector<LineFact> facts;
  for (std::size_t statement = 0; statement < source.size() && source.language() == Language::python; ++statement) {
    if (source.begins_with(statement, {"with"}))
      facts.push_back(
          {{source[statement].lines.first, source[source[statement].end - 1].lines.last}, LineFact::Kind::with_block});
  }
  return facts;
}

}  // namespace mpirewind
