#include "traces/log/source_counters.hpp"

#include <algorithm>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

bool has_wrap(Tokens tokens, Language language) {
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const bool follows_operand = at > 0 && (is_word_letter(tokens[at - 1].front()) || nesting_of(tokens[at - 1]) < 0);
    if (is_one_of(lower_case(tokens[at]), {"mod", "modulo", "iand", "min", "merge", "?", "if", "else"}) ||
        (language < Language::fortran && follows_operand && is_one_of(tokens[at], {"%", "&", "&="})))
      return true;
  }
  return false;
}

void for_each_computed_write(const SourceFlow& source, const auto& visit) {
  for (std::size_t statement = 0; statement < source.size(); ++statement) {
    for (const SourceFlow::Write& write : source.effects_of(statement).writes) {
      if (!write.by_call) visit(statement, write);
    }
  }
}

// A `while` may be the steps themselves, so it must do nothing else.
bool is_set_back(const SourceFlow& source, std::size_t statement, const Names& counts) {
  const std::size_t parent = source[statement].parent;
  if (parent == SourceStatement::none) return false;
  const bool tests = source.begins_with(parent, {"if", "elif", "elseif"}) ||
                     (source.begins_with(parent, {"while"}) && source[parent].end == parent + 2);
  return source.begins_with(parent, {"else"}) || (tests && has_any_of(source[parent].tokens, counts));
}

std::vector<Tokens> tag_arguments(const SourceFlow::FunctionCall& call, Language language) {
  if (!contains_any_of(call.name, {"send", "recv", "probe"})) return {};
  std::vector<std::size_t> places{4, contains_any_of(call.name, {"replace"}) ? 6U : 9U};
  if (language == Language::python) places = {2, 5};
  if (contains_any_of(call.name, {"probe"})) places = {1};
  std::vector<Tokens> tags;
  for (std::size_t place = 0; place < call.arguments.size() && (call.is_mpi || language == Language::python); ++place) {
    const Tokens argument = call.arguments[place];
    const bool is_named = argument.size() > 2 && argument[1] == "=";
    if (is_named ? argument[0].ends_with("tag") : std::ranges::count(places, place) > 0) tags.push_back(argument);
  }
  return tags;
}

Names names_that_count(const SourceFlow& source) {
  Names counters;
  for_each_computed_write(source, [&](std::size_t /*statement*/, const SourceFlow::Write& write) {
    if (write.adds || write.kind == SourceFlow::Write::Kind::counts || has_any_of(write.value, {write.name}))
      counters.insert(write.name);
  });
  return source.names_that_follow(std::move(counters));
}

}  // namespace

Names names_that_wrap(const SourceFlow& source) {
  const Names counts = names_that_count(source);
  const auto wraps = [&](Tokens value) { return has_wrap(value, source.language()) && has_any_of(value, counts); };
  Names wrapping;
  for_each_computed_write(source, [&](std::size_t statement, const SourceFlow::Write& write) {
    const bool is_assigned = write.kind != SourceFlow::Write::Kind::counts && !write.adds;
    const bool is_narrow = has_any_of(source[statement].tokens, {"short", "uint16_t", "uint8_t"});
    const bool may_fall = is_assigned || has_any_of(write.value, {"-=", "-"});
    if (is_narrow || (is_assigned && wraps(write.value)) ||
        (may_fall && counts.contains(write.name) && is_set_back(source, statement, counts)))
      wrapping.insert(write.name);
  });
  for (std::size_t statement = 0; statement < source.size(); ++statement) {
    const Tokens tokens = source[statement].tokens;
    if (source.begins_with(statement, {"return"}) && (wraps(tokens) || is_set_back(source, statement, counts)))
      wrapping.insert(source.name_of_function(source.function_around(statement).first));
    for (const SourceFlow::FunctionCall& call : source.effects_of(statement).calls) {
      if (contains_any_of(call.name, {"tag"}) && source.is_foreign(call)) wrapping.insert(call.name);
      for (const auto& [argument, parameter] : source.parameters_given_by(call)) {
        if (wraps(argument)) wrapping.insert(parameter.back());
      }
    }
  }
  return source.names_that_follow(std::move(wrapping));
}

std::vector<LineFact> wrapping_tags(const SourceFlow& source, const Names& wrapping) {
  std::vector<LineFact> facts;
  for (std::size_t statement = 0; statement < source.size(); ++statement) {
    for (const SourceFlow::FunctionCall& call : source.effects_of(statement).calls) {
      const auto wraps = [&](Tokens tag) { return has_wrap(tag, source.language()) || has_any_of(tag, wrapping); };
      if (std::ranges::any_of(tag_arguments(call, source.language()), wraps))
        facts.push_back({source[statement].lines, LineFact::Kind::wrapping_tag});
    }
  }
  return facts;
}

}  // namespace mpirewind
