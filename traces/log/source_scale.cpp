#include "traces/log/source_scale.hpp"

#include <algorithm>

#include "traces/log/source_constants.hpp"
#include "traces/log/source_operands.hpp"
#include "traces/log/source_scale_names.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using Stretch = SourceFlow::Stretch;

bool has_in_a_row(Tokens tokens, std::initializer_list<std::string_view> row) {
  return std::search(tokens.begin(), tokens.end(), row.begin(), row.end()) != tokens.end();
}

// Those of the languages' that have no threshold, or one that is read where they are called.
bool is_standard_function(const std::string& name) {
  constexpr std::string_view names =
      " array abs fabs labs sqrt sqrtf isqrt cbrt pow log log2 log10 exp sin cos tan atan ceil ceiling floor round "
      "lround "
      "lrint rint nint min max modulo ishft shiftl shiftr iand ior ieor btest merge sum product size trim real dble "
      "float double long size_t unsigned atol atoll atof stoi stol stoul stod to_string allocate at assign resize "
      "reserve insert push_back emplace_back fill move list tuple dict set str bytes bytearray enumerate zip sorted "
      "reversed divmod ";
  return names.find(' ' + lower_case(name) + ' ') != std::string_view::npos;
}

class ConditionFinder {
 public:
  ConditionFinder(std::string_view text, Language language, const std::set<LinesRun>& processes,
                  const std::set<std::uint32_t>& growing_lines)
      : source_(text, language),
        constants_(text, language),
        names_(source_),
        processes_(processes),
        growing_lines_(growing_lines) {
    for (std::size_t statement = 0; statement < source_.size(); ++statement)
      has_untried_function_ |= source_.defines_function(statement) && is_untried(source_.function_around(statement));
  }

  std::vector<ScaleCondition> find() const {
    std::vector<ScaleCondition> found;
    for (std::size_t statement = 0; statement < source_.size(); ++statement) {
      for (const ScaleAxis axis : {ScaleAxis::ranks, ScaleAxis::input}) judge(question_of(statement, axis), found);
      if (is_untraced(statement))
        found.push_back({.line = source_[statement].lines.first, .axis = ScaleAxis::input, .is_untraced = true});
    }
    return found;
  }

 private:
  struct Question {
    std::size_t statement = 0;
    ScaleAxis axis = ScaleAxis::ranks;
    Names following;  // of those in the statement
    Names counters;   // of the loops around it whose length follows the axis
  };

  // Statements that share a line with the one before or after them are told by what they call.
  bool has_run(Stretch code, const LinesRun& lines) const {
    for (std::size_t statement = code.first; statement < code.end; ++statement) {
      const LineRange own = source_[statement].lines;
      const bool shares = (code.first > 0 && source_[code.first - 1].lines.last == own.first) ||
                          (code.end < source_.size() && source_[code.end].lines.first == own.last);
      for (auto line = lines.lower_bound(own.first); line != lines.end() && line->first <= own.last; ++line) {
        const auto was_called = [&](const SourceFlow::FunctionCall& call) {
          return std::ranges::any_of(line->second, [name = lower_case(call.name)](const std::string& callee) {
            return contains_any_of(callee, {name.c_str()});
          });
        };
        if (!shares || std::ranges::any_of(source_.effects_of(statement).calls, was_called)) return true;
      }
    }
    return false;
  }

  std::size_t processes_in(Stretch code) const {
    return static_cast<std::size_t>(
        std::ranges::count_if(processes_, [&](const LinesRun& lines) { return has_run(code, lines); }));
  }

  bool is_untried(Stretch code) const { return processes_in(code) == 0 && source_.any_call_in(code, communicates); }

  // Not if a block around it has a call of its own, and none that has run. The reason for that is further out.
  bool has_been_reached(std::size_t statement) const {
    for (std::size_t outer = statement; (outer = source_[outer].parent) != SourceStatement::none;) {
      for (std::size_t inner = outer + 1; inner < source_[outer].end; inner = source_[inner].end) {
        if (std::ranges::any_of(source_.effects_of(inner).calls, communicates) &&
            is_untried({outer + 1, source_[outer].end}))
          return false;
      }
    }
    return true;
  }

  bool ends_program(Stretch arm) const {
    const auto ends = [](const SourceFlow::FunctionCall& call) {
      return is_one_of(lower_case(call.name), {"mpi_abort", "mpi_finalize", "abort", "exit"});
    };
    return arm.end > arm.first && !source_.any_call_in(arm, communicates) &&
           (source_.any_call_in(arm, ends) || source_.begins_with(arm.end - 1, {"stop", "raise", "throw"}));
  }

  // Whether it makes calls, skips others, or sets what reaches the argument of one. An untried function may be chosen
  // through a pointer, by anything.
  bool changes_calls(Stretch code) const {
    Names written;
    for (std::size_t statement = code.first; statement < code.end; ++statement) {
      const Tokens tokens = source_[statement].tokens;
      if (source_.begins_with(statement, {"break", "continue", "return", "cycle", "exit", "goto"}) ||
          (has_untried_function_ && has_in_a_row(tokens, {"]", "("})))
        return true;
      for (const SourceFlow::Write& write : source_.effects_of(statement).writes) {
        if (!names_.reals.contains(write.name)) written.insert(write.name);
      }
    }
    const auto steers = [&](const std::string& name) {
      return has_untried_function_ || names_.steering.contains(name);
    };
    return source_.any_call_in(code, communicates) || std::ranges::any_of(source_.names_that_follow(written), steers);
  }

  // The counter of a loop follows what bounds it, but only inside that loop.
  Question question_of(std::size_t statement, ScaleAxis axis) const {
    const Names& everywhere = axis == ScaleAxis::ranks ? names_.following_ranks : names_.following_input;
    Question question{statement, axis};
    for (std::size_t outer = statement; (outer = source_[outer].parent) != SourceStatement::none;) {
      if (!source_.is_loop(outer) || !has_any_of(source_[outer].tokens, everywhere)) continue;
      for (const SourceFlow::Write& write : source_.effects_of(outer).writes) question.counters.insert(write.name);
    }
    for (const std::string& name : source_[statement].tokens) {
      if (everywhere.contains(name) || question.counters.contains(name)) question.following.insert(name);
    }
    return question;
  }

  bool is_whole(Tokens side) const {
    for (std::size_t at = 0; at < side.size(); ++at) {
      const bool is_literal = is_word_letter(side[at].front()) && !is_identifier(side[at]);
      const bool has_fraction =
          is_literal && (side[at].ends_with('e') || (at + 1 < side.size() && side[at + 1] == "."));
      if (has_fraction || names_.reals.contains(side[at]) || is_one_of(side[at], {"sizeof", "double", "float"}))
        return false;
    }
    return !side.empty();
  }

  // A member goes by its own name.
  Tokens without_owner(Tokens side) const {
    return side.size() == 3 && is_one_of(side[1], {".", "->"}) && !names_.totals.contains(side[0]) ? side.last(1)
                                                                                                   : side;
  }

  // If the first side follows the axis and the second is constant. 0 and 1 only tell the first rank from the others.
  std::optional<ScaleCondition> threshold(const Question& question, Tokens variable, const std::string& sign,
                                          Tokens constant) const {
    variable = without_owner(variable);
    constant = without_owner(constant);
    // To the input alone, what follows the ranks is a constant too.
    const bool is_by_input =
        question.axis == ScaleAxis::input && is_ordering(sign) && !has_any_of(variable, names_.varying);
    if (!is_whole(variable) || !is_whole(constant) || !has_any_of(variable, question.following) ||
        has_any_of(constant, question.following) ||
        has_any_of(constant, is_by_input ? names_.counting : names_.varying) || constant.front() == "-")
      return std::nullopt;
    ScaleCondition condition{source_[question.statement].lines.first, question.axis};
    const std::optional<std::int64_t> value = constant.size() == 1 ? constants_.value_of(constant[0]) : std::nullopt;
    const bool is_total = has_any_of(variable, names_.totals);
    if (!value) return sign == "==" && !is_total ? std::nullopt : std::optional(condition);
    if (*value < (sign == "max" ? 1 : 2)) return std::nullopt;
    const auto bound = static_cast<std::uint64_t>(*value);
    const bool is_rank = variable.size() == 1 && names_.ranks.contains(variable[0]);
    const bool is_extent = variable.size() == 1 &&
                           (question.axis == ScaleAxis::ranks ? names_.sizes : names_.inputs).contains(variable[0]);
    // An input that equals a number chooses a mode, and a counter meets it in a loop that is long enough.
    if (sign == "==" && !is_total && (question.axis == ScaleAxis::input || !(is_rank || is_extent))) {
      condition.above = bound;
      const bool is_shifted = question.axis == ScaleAxis::ranks && !has_any_of(variable, {"%", "&", "/", "mod"}) &&
                              (has_any_of(variable, names_.ranks) || has_any_of(variable, names_.sizes));
      return is_shifted || has_any_of(variable, question.counters) ? std::optional(condition) : std::nullopt;
    }
    if (sign == "%" && is_extent) {
      condition.modulus = bound;
    } else if (is_rank || is_extent) {
      // Ranks count from 0, so `rank > 4` takes six of them.
      condition.above = condition.from = bound + (is_rank && is_one_of(sign, {">", "<=", "gt", "le"}) ? 1 : 0);
    } else if (sign == "/" || sign == "%") {
      condition.above = bound;
    }
    return condition;
  }

  std::vector<ScaleCondition> thresholds_in(const Question& question) const {
    const Tokens tokens = source_[question.statement].tokens;
    std::vector<ScaleCondition> found;
    const auto add = [&](Tokens variable, const std::string& sign, Tokens constant) {
      if (const auto one = threshold(question, variable, sign, constant)) found.push_back(*one);
    };
    // A mask takes a rest, and a shift divides.
    const auto add_for_bits = [&](std::size_t at) {
      const auto [left, right] = sides_of(tokens, at);
      const auto value = right.size() == 1 ? constants_.value_of(right[0]) : std::nullopt;
      if (!value || *value < 2 || (tokens[at] == ">>" && *value > 30)) return;
      const std::string divisor = std::to_string(tokens[at] == "&" ? *value + 1 : std::int64_t{1} << *value);
      add(left, "/", {&divisor, 1});
    };
    for (std::size_t at = 1; at + 1 < tokens.size(); ++at) {
      const bool divides = source_.language() == Language::python
                               ? tokens[at] == "%" || (tokens[at] == "/" && tokens[at + 1] == "/")
                               : tokens[at] == "/" || (tokens[at] == "%" && source_.language() == Language::c);
      const bool equates = is_one_of(tokens[at], {"==", "!="});
      if (is_one_of(tokens[at], {"&", ">>"})) add_for_bits(at);
      const bool slices = source_.language() == Language::python && at > 1 && at + 2 < tokens.size() &&
                          tokens[at] == ":" && tokens[at - 1] == "[" && tokens[at + 2] == "]";
      if (slices) add(tokens.subspan(at - 2, 1), "min", tokens.subspan(at + 1, 1));
      if (!divides && !equates && !is_ordering(tokens[at])) continue;
      const auto [left, right] = sides_of(tokens, at);
      add(left, equates ? "==" : tokens[at], right);
      if (!divides) add(right, equates ? "==" : "<", left);
    }
    for (const SourceFlow::FunctionCall& call : source_.effects_of(question.statement).calls) {
      const std::string name = lower_case(call.name);
      if (name == "range" && call.arguments.size() > 1) add(call.arguments[0], "<", call.arguments[1]);
      if (call.arguments.size() != 2) continue;
      if (name == "mod") add(call.arguments[0], "%", call.arguments[1]);
      if (name != "min" && name != "max") continue;
      add(call.arguments[0], name, call.arguments[1]);
      add(call.arguments[1], name, call.arguments[0]);
    }
    for (const Tokens stride : strides_of(question.statement)) {
      for (const std::string& bound : question.following) add({&bound, 1}, "/", stride);
    }
    if (rounds_a_real(question) || chooses_case(question) || reaches_into_list(question) || narrows(question) ||
        counts_digits(question))
      found.push_back({source_[question.statement].lines.first, question.axis});
    return found;
  }

  // A loop in steps divides its bound by them.
  std::vector<Tokens> strides_of(std::size_t loop) const {
    if (!source_.is_loop(loop)) return {};
    const Tokens header = source_[loop].tokens;
    std::vector<Tokens> strides;
    if (source_.language() >= Language::fortran && std::ranges::count(header, ",") == 2 && header.end()[-2] == ",")
      strides.push_back(header.last(1));
    for (const SourceFlow::FunctionCall& call : source_.effects_of(loop).calls) {
      if (call.name == "range" && call.arguments.size() == 3) strides.push_back(call.arguments[2]);
    }
    const std::size_t end = has_any_of(header, {"while"}) ? source_[loop].end : loop + 1;
    for (std::size_t statement = loop; statement < end; ++statement) {
      const Tokens tokens = source_[statement].tokens;
      for (std::size_t at = 1; at + 1 < tokens.size(); ++at) {
        const bool is_written_out =
            at > 2 && tokens[at] == "+" && tokens[at - 2] == "=" && tokens[at - 3] == tokens[at - 1];
        if ((is_written_out || is_one_of(tokens[at], {"+=", "-="})) && std::ranges::count(header, tokens[at - 1]) > 0)
          strides.push_back(tokens.subspan(at + 1, 1));
      }
    }
    return strides;
  }

  // Such a function can ask a communicator for its size.
  std::vector<ScaleCondition> foreign_calls_in(const Question& question) const {
    const auto follows = [&](Tokens argument) {
      const bool is_comm = argument.size() == 1 && contains_any_of(argument.front(), {"comm", "world"});
      return has_any_of(argument, question.following) || (is_comm && question.axis == ScaleAxis::ranks);
    };
    std::vector<ScaleCondition> found;
    for (const SourceFlow::FunctionCall& call : source_.effects_of(question.statement).calls) {
      if (may_hide_condition(call) && std::ranges::any_of(call.arguments, follows))
        found.push_back({.line = source_[question.statement].lines.first, .axis = question.axis, .callee = call.name});
    }
    return found;
  }

  // A method in Python is an array's or a standard module's, since the program's own modules are in the text.
  bool may_hide_condition(const SourceFlow::FunctionCall& call) const {
    if (!source_.is_foreign(call) || names_.arrays.contains(call.name)) return false;
    if (source_.language() == Language::python && !call.receiver.empty())
      return is_one_of(call.name, {"minimum", "maximum", "clip"});
    return !is_standard_function(call.name);
  }

  // Among the cases of a rank, a new one shows by its calls. Those of an input are modes, unless they are ranges.
  bool chooses_case(const Question& question) const {
    const std::size_t first = question.statement;
    if (!source_.begins_with(first, {"switch", "select", "match"})) return false;
    const bool is_by_rank = has_any_of(source_[first].tokens, names_.ranks);
    if (question.axis == ScaleAxis::ranks && !is_by_rank) return true;
    for (std::size_t inner = first + 1; inner < source_.end_of_branches(first); ++inner) {
      const bool is_range = source_.language() >= Language::fortran && source_.begins_with(inner, {"case"}) &&
                            has_any_of(source_[inner].tokens, {":"});
      if (is_range || (is_by_rank && is_untried({inner, inner + 1}))) return true;
    }
    return false;
  }

  // One of fixed length ends somewhere, and a table may hold anything beyond the entries that were used.
  bool reaches_into_list(const Question& question) const {
    const Tokens tokens = source_[question.statement].tokens;
    for (std::size_t at = 0; at + 1 < tokens.size(); ++at) {
      if (!names_.lists.contains(tokens[at]) || nesting_of(tokens[at + 1]) <= 0) continue;
      const Tokens subscript = tokens.first(closing_bracket(tokens, at + 1)).subspan(at + 1);
      if (has_any_of(subscript, question.following)) return true;
    }
    const auto pairs_unlike = [&](const SourceFlow::FunctionCall& call) {
      const auto follows = [&](Tokens argument) { return has_any_of(argument, question.following); };
      const auto has_own_length = [&](Tokens argument) {
        return has_any_of(argument, {"range"}) || has_any_of(argument, names_.lists);
      };
      return call.name == "zip" && std::ranges::any_of(call.arguments, follows) &&
             !std::ranges::all_of(call.arguments, follows) && std::ranges::any_of(call.arguments, has_own_length);
    };
    return std::ranges::any_of(source_.effects_of(question.statement).calls, pairs_unlike);
  }

  bool counts_digits(const Question& question) const {
    return std::ranges::any_of(source_.effects_of(question.statement).calls, [&](const SourceFlow::FunctionCall& call) {
      return is_one_of(call.name, {"strlen", "to_string"}) && !call.arguments.empty() &&
             has_any_of(call.arguments[0], question.following);
    });
  }

  bool narrows(const Question& question) const {
    return std::ranges::any_of(source_.effects_of(question.statement).writes, [&](const SourceFlow::Write& write) {
      return names_.narrow.contains(write.name) && !write.by_call && has_any_of(write.value, question.following) &&
             std::ranges::none_of(write.value, [](const std::string& token) {
               return is_ordering(token) || is_one_of(token, {"==", "!=", "%", "&"});
             });
    });
  }

  // Its count is seen to follow the input, so if the source does not show how, it may hide any condition on the way.
  bool is_untraced(std::size_t statement) const {
    const LineRange lines = source_[statement].lines;
    const auto line = growing_lines_.lower_bound(lines.first);
    if (line == growing_lines_.end() || *line > lines.last) return false;
    const Names following = question_of(statement, ScaleAxis::input).following;
    const std::ptrdiff_t first = source_.language() == Language::python ? 0 : 1;
    const auto follows = [&](const SourceFlow::FunctionCall& call) {
      return std::any_of(call.arguments.begin() + std::min(first, std::ssize(call.arguments)), call.arguments.end(),
                         [&](Tokens argument) { return has_any_of(argument, following); });
    };
    const auto& calls = source_.effects_of(statement).calls;
    return std::ranges::any_of(calls, communicates) && std::ranges::none_of(calls, follows);
  }

  // That gives steps, as a stability limit does. The roots and logarithms of the axis have laws.
  bool rounds_a_real(const Question& question) const {
    const Tokens tokens = source_[question.statement].tokens;
    const auto is_real = [&](const std::string& name) {
      return names_.reals.contains(name) && question.following.contains(name);
    };
    const bool casts = has_in_a_row(tokens, {"(", "int", ")"});
    return (casts || has_any_of(tokens, {"ceil", "ceiling", "floor", "round", "lround", "nint"})) &&
           std::ranges::any_of(tokens, is_real) && !has_any_of(tokens, {"sqrt", "cbrt", "log2", "pow"});
  }

  // A test for equality chooses a mode, or one rank.
  bool may_turn(const Question& question) const {
    const Tokens condition = source_[question.statement].tokens;
    return has_any_of(condition, {"%", "&", "mod"}) || std::ranges::any_of(condition, is_ordering);
  }

  // For calls that all ranks have made. One in a loop over the ranks may have been left out in other passes, unseen.
  // What is above 0 stays so in a larger problem.
  bool may_be_skipped(const Question& question, Stretch arm) const {
    const Tokens condition = source_[question.statement].tokens;
    return (question.axis == ScaleAxis::ranks || (may_turn(question) && !has_any_of(condition, {"0", "1"}))) &&
           source_.any_call_in(arm, communicates) && processes_in(arm) == processes_.size() &&
           !has_any_of(condition, source_.names_that_follow(question.counters));
  }

  // What a branch skips as it leaves its function, or the pass of its loop.
  Stretch rest_left_by(std::size_t branch) const {
    const std::size_t end = source_[branch].end;
    if (ends_program({branch + 1, end})) return {};
    if (source_.begins_with(end - 1, {"return"})) return {end, source_.function_around(branch).end};
    const std::size_t loop = source_[branch].parent;
    const bool leaves = loop != SourceStatement::none && source_.begins_with(end - 1, {"continue", "break", "cycle"});
    return {end, leaves ? source_[loop].end : end};
  }

  // Whether all that it does is to compare the axis itself with a number, or to take its rest.
  bool is_plain(const Question& question, const std::vector<ScaleCondition>& thresholds) const {
    const Tokens condition = source_[question.statement].tokens;
    const auto follows = [&](const std::string& name) { return question.following.contains(name); };
    const auto is_own = [&](const std::string& name) {
      return names_.ranks.contains(name) || names_.sizes.contains(name);
    };
    return std::ranges::count_if(condition, follows) == 1 &&
           (!thresholds.empty() || (std::ranges::any_of(condition, is_own) && has_any_of(condition, {"0", "1"}) &&
                                    !has_any_of(condition, {"&", "/", "%"})));
  }

  void judge(const Question& question, std::vector<ScaleCondition>& found) const {
    const std::size_t statement = question.statement;
    const std::vector<ScaleCondition> hidden = foreign_calls_in(question);
    if (!hidden.empty() && changes_calls({statement, source_.end_of_branches(statement)}) &&
        has_been_reached(statement))
      found.insert(found.end(), hidden.begin(), hidden.end());
    if (question.following.empty() || source_.defines_function(statement)) return;
    const bool is_branch = source_.begins_with(statement, {"if", "elif", "elseif"});
    const Stretch arm{statement + 1, source_[statement].end};
    const Stretch other_arms{arm.end, is_branch || source_.begins_with(statement, {"select"})
                                          ? source_.end_of_branches(statement)
                                          : arm.end};
    std::vector<ScaleCondition> conditions = thresholds_in(question);
    if (is_branch) {
      const std::size_t takers = processes_in(arm);
      if (takers > 0 && (takers < processes_.size() || processes_in(other_arms) > 0)) return;
      const bool may_be_left_out =
          conditions.empty() && may_be_skipped(question, takers > 0 ? arm : rest_left_by(statement));
      const bool may_be_taken = (is_untried(arm) || is_untried(other_arms)) && may_turn(question);
      if ((may_be_taken || may_be_left_out) && !is_plain(question, conditions))
        conditions = {{source_[statement].lines.first, question.axis}};
    }
    // A guard against too small a run is no concern of a larger one.
    const bool refuses = is_branch && ends_program(arm);
    if (refuses) std::erase_if(conditions, [](const ScaleCondition& one) { return one.from == 0 && one.modulus == 0; });
    if (!conditions.empty() && (refuses || changes_calls({statement, other_arms.end})) && has_been_reached(statement))
      found.insert(found.end(), conditions.begin(), conditions.end());
  }

  SourceFlow source_;
  Constants constants_;
  ScaleNames names_;
  const std::set<LinesRun>& processes_;
  const std::set<std::uint32_t>& growing_lines_;
  bool has_untried_function_ = false;
};

}  // namespace

std::vector<ScaleCondition> untried_conditions(std::string_view text, Language language,
                                               const std::set<LinesRun>& processes,
                                               const std::set<std::uint32_t>& growing_lines) {
  return ConditionFinder(text, language, processes, growing_lines).find();
}

}  // namespace mpirewind
