#include "traces/log/source_rank_branches.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

bool depends_on_rank(Tokens tokens, const Names& known) {
  return std::ranges::any_of(tokens, [&](const std::string& name) {
    return known.contains(name) || name == "this_image" || lower_case(name).ends_with("rank");
  });
}

// By assignment, anywhere in the file. Of the calls, only the one that gives the rank counts.
Names names_that_follow_rank(const SourceFlow& source) {
  Names names;
  for (std::size_t known = SIZE_MAX; std::exchange(known, names.size()) != names.size();) {
    for (std::size_t statement = 0; statement < source.size(); ++statement) {
      const SourceFlow::Effects& effects = source.effects_of(statement);
      for (const SourceFlow::FunctionCall& call : effects.calls) {
        if (call.is_mpi && call.name.ends_with("_rank") && call.arguments.size() > 1 && !call.arguments[1].empty())
          names.insert(call.arguments[1].back());
      }
      for (const SourceFlow::Write& write : effects.writes) {
        const bool is_result = write.value.size() == source[statement].tokens.size();
        if (!is_result && depends_on_rank(write.value, names)) names.insert(write.name);
      }
    }
  }
  return names;
}

// As in `(rank + 1) % size` or `rank ^ 1`.
bool gives_a_neighbour(Tokens value, const Names& rank_names) {
  const auto steps = [](const std::string& sign, const std::string& next) {
    return sign == "^" || sign == "%" || ((sign == "+" || sign == "-") && next == "1");
  };
  return depends_on_rank(value, rank_names) && std::ranges::adjacent_find(value, steps) != value.end();
}

Names names_of_neighbours(const SourceFlow& source, const Names& rank_names) {
  constexpr std::size_t first_result_of_shift = 3;
  Names names;
  for (std::size_t statement = 0; statement < source.size(); ++statement) {
    const SourceFlow::Effects& effects = source.effects_of(statement);
    for (const SourceFlow::Write& write : effects.writes) {
      const bool is_result = write.value.size() == source[statement].tokens.size();
      if (!is_result && gives_a_neighbour(write.value, rank_names)) names.insert(write.name);
    }
    for (const SourceFlow::FunctionCall& call : effects.calls) {
      if (lower_case(call.name) != "mpi_cart_shift" || call.arguments.size() < first_result_of_shift + 2) continue;
      for (const Tokens result : std::span(call.arguments).subspan(first_result_of_shift, 2))
        std::ranges::copy_if(result, std::inserter(names, names.end()), is_identifier);
    }
  }
  return names;
}

}  // namespace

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
  const Names neighbours = names_of_neighbours(source, names);
  const auto is_neighbour = [&](Tokens argument) {
    return gives_a_neighbour(argument, names) ||
           std::ranges::any_of(argument, [&](const std::string& name) { return neighbours.contains(name); });
  };
  for (std::size_t statement = 0; statement < source.size(); ++statement) {
    for (const SourceFlow::FunctionCall& call : source.effects_of(statement).calls) {
      if (is_foreign(call) && std::ranges::any_of(call.arguments, is_neighbour)) calling.insert(statement);
    }
  }
  std::vector<LineFact> facts;
  facts.reserve(calling.size());
  for (const std::size_t statement : calling)
    facts.push_back({source[statement].lines, LineFact::Kind::call_of_some_ranks});
  return facts;
}

}  // namespace mpirewind
