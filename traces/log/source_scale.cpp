#include "traces/log/source_scale.hpp"

#include <algorithm>
#include <array>

#include "traces/log/source_constants.hpp"
#include "traces/log/source_flow.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using Stretch = SourceFlow::Stretch;

bool communicates(const SourceFlow::FunctionCall& call) {
  const std::string name = lower_case(call.name);
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  return (call.is_mpi || call.receiver == "comm") &&
         std::ranges::any_of(std::array{"send", "recv", "cast", "reduce", "gather", "scatter", "alltoall", "barrier",
                                        "scan", "put", "accumulate", "split", "wait", "fence"},
                             has);
}

bool orders(const std::string& token) { return is_one_of(token, {"<", ">", "<=", ">=", "lt", "gt", "le", "ge"}); }

// One side of an operator, as far as a weaker one or an enclosing bracket. `step` is -1 for the left.
std::vector<std::string> operand_of(Tokens tokens, std::size_t sign, int step) {
  std::vector<std::string> operand;
  int depth = 0;
  for (std::size_t at = sign + step; at < tokens.size() && (depth += step * nesting_of(tokens[at])) >= 0; at += step) {
    const bool ends = is_one_of(tokens[at], {"&&", "||", "?", ":", ",", ";", "=", "and", "or", "if", "elif", "else",
                                             "while", "return", "==", "!="});
    if (depth == 0 && (ends || orders(tokens[at]))) break;
    const bool wraps_operator = tokens[at] == "." && (operand.empty() || at == 0 || at + 1 == tokens.size() ||
                                                      is_one_of(tokens[at + step], {"and", "or"}));
    if (!wraps_operator && nesting_of(tokens[at]) == 0) operand.push_back(tokens[at]);
  }
  return operand;
}

class ConditionFinder {
 public:
  ConditionFinder(std::string_view text, Language language, const std::set<LinesRun>& processes)
      : source_(text, language), constants_(text, language), processes_(processes) {
    for (std::size_t statement = 0; statement < source_.size(); ++statement) read_origins(statement);
    for (Axis& axis : axes_) axis.following = source_.names_that_follow(axis.own);
  }

  std::vector<ScaleCondition> find() const {
    std::vector<ScaleCondition> found;
    for (std::size_t statement = 0; statement < source_.size(); ++statement) {
      for (const Axis& axis : axes_) judge(statement, axis, found);
    }
    return found;
  }

 private:
  struct Axis {
    ScaleAxis name;
    Names own;  // which hold the number itself
    Names following;
  };

  void read_origins(std::size_t statement) {
    const SourceFlow::Effects& effects = source_.effects_of(statement);
    for (const SourceFlow::FunctionCall& call : effects.calls) {
      const std::string name = lower_case(call.name);
      if (is_one_of(name, {"mpi_comm_size", "mpi_comm_rank"}) && call.arguments.size() > 1 &&
          !call.arguments[1].empty())
        axes_[0].own.insert(call.arguments[1].back());
      for (std::size_t nth = 1; nth < call.arguments.size() && communicates(call); ++nth)
        steering_.insert(call.arguments[nth].begin(), call.arguments[nth].end());
    }
    const Tokens tokens = source_[statement].tokens;
    if (source_.begins_with(statement, {"read"})) axes_[1].own.insert(tokens.back());
    for (const SourceFlow::Write& write : effects.writes) {
      if (has_any_of(write.value, {"Get_size", "Get_rank", "num_images", "this_image"}) ||
          (source_.language() == Language::python && write.value.size() > 2 && write.value.end()[-2] == "." &&
           is_one_of(write.value.back(), {"size", "rank"})))
        axes_[0].own.insert(write.name);
      if (has_any_of(write.value, {"argv", "optarg", "getenv", "environ", "parse_args", "scanf", "fscanf", "sscanf"}) &&
          !is_one_of(write.name, {"argc", "argv"}))
        axes_[1].own.insert(write.name);
      // An array carries its length to mpi4py.
      if (source_.language() == Language::python) steering_.insert(write.name);
    }
    if (source_[statement].end > statement + 1 && !source_.defines_function(statement) &&
        any_call_in({statement + 1, source_.end_of_branches(statement)}, communicates))
      steering_.insert(tokens.begin(), tokens.end());
  }

  bool any_call_in(Stretch stretch, const auto& is_wanted) const {
    std::vector<Stretch> code = source_.functions_called_by({stretch});
    code.push_back(stretch);
    for (const Stretch part : code) {
      for (std::size_t statement = part.first; statement < part.end; ++statement) {
        if (std::ranges::any_of(source_.effects_of(statement).calls, is_wanted)) return true;
      }
    }
    return false;
  }

  bool ends_program(Stretch arm) const {
    const auto ends = [](const SourceFlow::FunctionCall& call) {
      return is_one_of(lower_case(call.name), {"mpi_abort", "mpi_finalize", "abort", "exit"});
    };
    return arm.end > arm.first && !any_call_in(arm, communicates) &&
           (any_call_in(arm, ends) || source_.begins_with(arm.end - 1, {"stop", "raise", "throw"}));
  }

  // Whether it makes calls, skips others, or sets what reaches the argument of one.
  bool changes_calls(Stretch code) const {
    Names written;
    for (std::size_t statement = code.first; statement < code.end; ++statement) {
      if (source_.begins_with(statement, {"break", "continue", "return", "cycle", "exit", "goto"})) return true;
      for (const SourceFlow::Write& write : source_.effects_of(statement).writes) written.insert(write.name);
    }
    const auto steers = [&](const std::string& name) { return steering_.contains(name); };
    return any_call_in(code, communicates) || std::ranges::any_of(source_.names_that_follow(written), steers);
  }

  std::size_t processes_in(Stretch arm) const {
    if (arm.end == arm.first) return 0;
    return static_cast<std::size_t>(std::ranges::count_if(processes_, [&](const LinesRun& lines) {
      const auto line = lines.lower_bound(source_[arm.first].lines.first);
      return line != lines.end() && *line <= source_[arm.end - 1].lines.last;
    }));
  }

  // The counter of a loop follows what bounds it, but only inside that loop.
  Names following_in(std::size_t statement, const Axis& axis) const {
    Names names = axis.following;
    for (std::size_t outer = statement; (outer = source_[outer].parent) != SourceStatement::none;) {
      if (!source_.is_loop(outer) || !has_any_of(source_[outer].tokens, axis.following)) continue;
      for (const SourceFlow::Write& write : source_.effects_of(outer).writes) names.insert(write.name);
    }
    return names;
  }

  // If one side follows the axis and the other is a whole constant. 0 and 1 only tell the first rank from the others.
  std::optional<ScaleCondition> threshold(Tokens variable, Tokens constant, const Names& following, const Axis& axis,
                                          std::int64_t least) const {
    const auto is_constant = [&](const std::string& token) {
      return is_word_letter(token.front()) ? constants_.value_of(token) || is_named_constant(token) : token != ".";
    };
    if (constant.empty() || !has_any_of(variable, following) || has_any_of(constant, following) ||
        !std::ranges::all_of(constant, is_constant))
      return std::nullopt;
    const std::optional<std::int64_t> value = constant.size() == 1 ? constants_.value_of(constant[0]) : std::nullopt;
    if ((value && *value < least) || (constant.size() == 2 && has_any_of(constant, {"-"}))) return std::nullopt;
    const bool is_own = variable.size() == 1 && axis.own.contains(variable.front());
    return ScaleCondition{.axis = axis.name,
                          .bound = is_own && value ? std::optional<std::uint64_t>(*value) : std::nullopt};
  }

  std::vector<ScaleCondition> thresholds_in(std::size_t statement, const Axis& axis, const Names& following) const {
    const Tokens tokens = source_[statement].tokens;
    std::vector<ScaleCondition> found;
    const auto compare = [&](Tokens one, Tokens other, std::int64_t least) {
      if (const auto first = threshold(one, other, following, axis, least)) found.push_back(*first);
      if (const auto second = threshold(other, one, following, axis, least)) found.push_back(*second);
    };
    for (std::size_t at = 1; at + 1 < tokens.size(); ++at) {
      if (orders(tokens[at])) {
        const std::size_t known = found.size();
        compare(operand_of(tokens, at, -1), operand_of(tokens, at, 1), 2);
        // Ranks count from 0, so `rank > 4` takes six of them.
        if (found.size() > known && found.back().bound && is_one_of(tokens[at], {">", "<=", "gt", "le"}) &&
            lower_case(tokens[at - 1]).find("rank") != std::string::npos)
          ++found.back().bound.value();
      } else if (is_one_of(tokens[at], {"==", "!=", "%", "/"}) && axis.name == ScaleAxis::ranks &&
                 axis.own.contains(tokens[at - 1]) && constants_.value_of(tokens[at + 1])) {
        compare(tokens.subspan(at - 1, 1), tokens.subspan(at + 1, 1), 2);
      }
    }
    for (const SourceFlow::FunctionCall& call : source_.effects_of(statement).calls) {
      if (is_one_of(lower_case(call.name), {"min", "max"}) && call.arguments.size() == 2)
        compare(call.arguments[0], call.arguments[1], 1);
    }
    return found;
  }

  // A test for equality chooses a mode, or one rank.
  bool may_turn_with(Tokens condition, const Axis& axis, const Names& following) const {
    for (std::size_t at = 1; at + 1 < condition.size(); ++at) {
      if (!orders(condition[at]) && !is_one_of(condition[at], {"%", "&", "mod"})) continue;
      const std::vector<std::string> left = operand_of(condition, at, -1);
      const std::vector<std::string> right = operand_of(condition, at, 1);
      const bool is_fixed = orders(condition[at]) && left.size() == 1 && axis.own.contains(left.front()) &&
                            right.size() == 1 && constants_.value_of(right.front());
      if (!is_fixed && (has_any_of(left, following) || has_any_of(right, following))) return true;
    }
    return false;
  }

  void judge(std::size_t statement, const Axis& axis, std::vector<ScaleCondition>& found) const {
    const Names following = following_in(statement, axis);
    if (!has_any_of(source_[statement].tokens, following) || source_.defines_function(statement)) return;
    const bool is_branch = source_.begins_with(statement, {"if", "elif", "elseif"});
    const Stretch arm{statement + 1, source_[statement].end};
    const Stretch other_arms{arm.end, is_branch ? source_.end_of_branches(statement) : arm.end};
    const std::uint32_t line = source_[statement].lines.first;
    if (is_branch) {
      const std::size_t takers = processes_in(arm);
      if (takers > 0 && (takers < processes_.size() || processes_in(other_arms) > 0)) return;
      const auto is_untried = [&](Stretch one) { return processes_in(one) == 0 && any_call_in(one, communicates); };
      if (std::ranges::any_of(std::array{arm, other_arms}, is_untried) && has_been_reached(statement) &&
          may_turn_with(source_[statement].tokens, axis, following))
        return found.push_back({line, axis.name});
    }
    const bool refuses = is_branch && ends_program(arm);
    for (ScaleCondition& condition : thresholds_in(statement, axis, following)) {
      condition.line = line;
      if ((refuses ? condition.bound.has_value() : changes_calls({statement, other_arms.end})) &&
          has_been_reached(statement))
        found.push_back(condition);
    }
  }

  // Code that would have made calls and has not was not run, for a reason that lies further out.
  bool has_been_reached(std::size_t statement) const {
    for (std::size_t outer = statement; (outer = source_[outer].parent) != SourceStatement::none;) {
      const Stretch block{outer + 1, source_[outer].end};
      if (processes_in(block) == 0 && any_call_in(block, communicates)) return false;
    }
    return true;
  }

  SourceFlow source_;
  Constants constants_;
  const std::set<LinesRun>& processes_;
  std::array<Axis, 2> axes_{Axis{ScaleAxis::ranks}, Axis{ScaleAxis::input}};
  Names steering_;  // in the arguments of calls, and in the conditions that they stand under
};

}  // namespace

std::vector<ScaleCondition> untried_conditions(std::string_view text, const std::filesystem::path& file,
                                               const std::set<LinesRun>& processes) {
  return ConditionFinder(text, language_of(file), processes).find();
}

}  // namespace mpirewind
