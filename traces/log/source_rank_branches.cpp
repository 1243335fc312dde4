#include "traces/log/source_rank_branches.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "traces/log/source_constants.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

bool depends_on_rank(Tokens tokens, const Names& known) {
  return std::ranges::any_of(tokens, [&](const std::string& name) {
    return known.contains(name) || name == "this_image" || lower_case(name).ends_with("rank");
  });
}

// Of the calls, only the one that gives the rank counts.
Names names_that_follow_rank(const SourceFlow& source) {
  Names names;
  for (std::size_t statement = 0; statement < source.size(); ++statement) {
    for (const SourceFlow::FunctionCall& call : source.effects_of(statement).calls) {
      if (call.is_mpi && call.name.ends_with("_rank") && call.arguments.size() > 1 && !call.arguments[1].empty())
        names.insert(call.arguments[1].back());
    }
    for (const std::string& name : source[statement].tokens) {
      if (depends_on_rank({&name, 1}, {})) names.insert(name);
    }
  }
  return source.names_that_follow(names);
}

// The names that are declared as one number.
Names names_of_numbers(const SourceFlow& source) {
  Names names;
  for (std::size_t statement = 0; statement < source.size(); ++statement) {
    if (!source.begins_with(statement, {"int", "long", "unsigned", "size_t", "bool", "float", "double", "const",
                                        "integer", "real", "logical"}))
      continue;
    const Tokens tokens = source[statement].tokens;
    for (std::size_t at = 1; at < tokens.size(); ++at) {
      const bool is_array = tokens[at - 1] == "*" || (at + 1 < tokens.size() && nesting_of(tokens[at + 1]) > 0);
      if (is_identifier(tokens[at]) && !is_array) names.insert(tokens[at]);
    }
  }
  return names;
}

// Those of structures with a member that is given such a value, singly or in a list of members.
Names owners_of(const SourceFlow& source, const std::function<bool(Tokens)>& is_such) {
  Names owners;
  for (std::size_t statement = 0; statement < source.size(); ++statement) {
    const Tokens tokens = source[statement].tokens;
    const auto sign = static_cast<std::size_t>(std::ranges::find(tokens, "=") - tokens.begin());
    if (sign == 0 || sign + 1 >= tokens.size() || !is_identifier(tokens[sign - 1]) ||
        !is_such(tokens.subspan(sign + 1)))
      continue;
    if (tokens[sign + 1] == "{") owners.insert(tokens[sign - 1]);
    if (sign > 2 && is_one_of(tokens[sign - 2], {".", "->", "%"})) owners.insert(tokens.front());
  }
  return owners;
}

// Tells the arguments that may differ among the ranks and steer a library, as opposed to its data and its handles.
class CallArguments {
 public:
  CallArguments(const SourceFlow& source, Names of_rank)
      : of_rank_(std::move(of_rank)),
        numbers_(names_of_numbers(source)),
        owners_(owners_of(source, [&](Tokens value) { return depends_on_rank(value, of_rank_); })) {
    for (std::size_t statement = 0; statement < source.size(); ++statement) {
      const SourceFlow::Effects& effects = source.effects_of(statement);
      const bool asks_elsewhere = std::ranges::any_of(effects.calls, [&](const SourceFlow::FunctionCall& call) {
        return source.is_foreign(call) || lower_case(call.name).starts_with("mpi_cart_");
      });
      for (const SourceFlow::Write& write : effects.writes) {
        if (write.in_table) tables_.insert(write.name);
        if (asks_elsewhere && lower_case(write.name).find("err") == std::string::npos) unseen_.insert(write.name);
      }
    }
  }

  bool may_differ(Tokens argument) const {
    if (!argument.empty() && owners_.contains(argument.back())) return true;
    if (argument.empty() || argument.front() == "&") return false;
    if (argument.size() == 1 && tables_.contains(argument.front())) return false;
    return depends_on_rank(argument, of_rank_) || std::ranges::any_of(argument, [&](const std::string& name) {
             return unseen_.contains(name) && (argument.size() > 1 || numbers_.contains(name));
           });
  }

 private:
  Names of_rank_;
  Names numbers_;
  Names owners_;  // of a member that follows the rank
  Names tables_;
  Names unseen_;  // given their values by code of other files
};

// Those of arrays, and of what bounds them.
Names names_of_arrays(const SourceFlow& source) {
  Names names;
  for (std::size_t statement = 0; statement < source.size(); ++statement) {
    const Tokens tokens = source[statement].tokens;
    const bool allocates = std::ranges::any_of(tokens, [](const std::string& token) {
      return token.ends_with("alloc") || is_one_of(token, {"new", "allocate", "dimension", "vector"});
    });
    if (allocates) names.insert(tokens.begin(), tokens.end());
    if (!source.begins_with(statement, {"int", "long", "char", "float", "double", "static"})) continue;
    for (std::size_t at = 1; at < tokens.size(); ++at) {
      if (tokens[at - 1] == "[" && at > 1) names.insert({tokens[at - 2], tokens[at]});
    }
  }
  return names;
}

}  // namespace

// A number right after an array is taken for its length.
std::vector<LineFact> calls_with_settings(const SourceFlow& source) {
  const Names numbers = names_of_numbers(source);
  const Names arrays = names_of_arrays(source);
  const auto is_number = [&](Tokens argument) {
    return !argument.empty() && argument.front() != "&" && std::ranges::count(argument, "[") == 0 &&
           std::ranges::any_of(argument, [&](const std::string& token) {
             return parse_integer(token) || numbers.contains(token) || is_named_constant(token) ||
                    is_one_of(lower_case(token), {"true", "false"});
           });
  };
  const auto is_of_array = [&](const std::string& name) { return is_identifier(name) && arrays.contains(name); };
  const Names owners = owners_of(source, is_number);
  const auto takes_setting = [&](const SourceFlow::FunctionCall& call) {
    bool follows_array = false;
    for (const Tokens argument : call.arguments) {
      if (!argument.empty() && owners.contains(argument.back())) return source.is_foreign(call);
      if (is_number(argument) && !follows_array && std::ranges::none_of(argument, is_of_array))
        return source.is_foreign(call);
      follows_array = !argument.empty() && !is_number(argument) && (is_of_array(argument.back()));
    }
    return false;
  };
  std::vector<LineFact> facts;
  for (std::size_t statement = 0; statement < source.size(); ++statement) {
    if (std::ranges::any_of(source.effects_of(statement).calls, takes_setting))
      facts.push_back({source[statement].lines, LineFact::Kind::call_with_setting});
  }
  return facts;
}

std::vector<LineFact> calls_of_some_ranks(const SourceFlow& source) {
  const Names names = names_that_follow_rank(source);
  std::vector<SourceFlow::Stretch> code;
  for (std::size_t header = 0; header < source.size(); ++header) {
    const bool decides =
        source.is_loop(header) || source.begins_with(header, {"if", "elif", "elseif", "else", "switch"});
    if (!decides || !depends_on_rank(source[header].tokens, names)) continue;
    code.push_back({header + 1, source.end_of_branches(header)});
    if (source.begins_with(source[header].end - 1, {"return", "continue", "cycle"}))
      code.back().end = source.function_around(header).end;
  }
  std::ranges::copy(source.functions_called_by(code), std::back_inserter(code));
  std::set<std::size_t> calling;
  const auto is_foreign = [&](const SourceFlow::FunctionCall& call) { return source.is_foreign(call); };
  for (const SourceFlow::Stretch part : code) {
    for (std::size_t statement = part.first; statement < part.end; ++statement) {
      if (std::ranges::any_of(source.effects_of(statement).calls, is_foreign)) calling.insert(statement);
    }
  }
  const CallArguments arguments(source, names);
  const auto may_differ = [&](Tokens argument) { return arguments.may_differ(argument); };
  for (std::size_t statement = 0; statement < source.size(); ++statement) {
    for (const SourceFlow::FunctionCall& call : source.effects_of(statement).calls) {
      if (is_foreign(call) && std::ranges::any_of(call.arguments, may_differ)) calling.insert(statement);
    }
  }
  std::vector<LineFact> facts;
  facts.reserve(calling.size());
  for (const std::size_t statement : calling)
    facts.push_back({source[statement].lines, LineFact::Kind::call_of_some_ranks});
  return facts;
}

}  // namespace mpirewind
