#include "traces/log/source_operands.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

// Fortran writes its words between dots.
bool is_part_of_operator(Tokens tokens, std::size_t at) {
  const auto is_word = [&](std::size_t other) {
    return other < tokens.size() && is_one_of(tokens[other], {"lt", "gt", "le", "ge", "and", "or"});
  };
  return tokens[at] == "." && (is_word(at - 1) || is_word(at + 1));
}

// `step` is -1 for the left side.
std::vector<std::string> side_of(Tokens tokens, std::size_t sign, int step) {
  const bool compares = is_ordering(tokens[sign]) || is_one_of(tokens[sign], {"==", "!="});
  std::vector<std::string> side;
  int depth = 0;
  int subscripts = 0;
  for (std::size_t at = sign + step; at < tokens.size() && (depth += step * nesting_of(tokens[at])) >= 0; at += step) {
    const std::string& token = tokens[at];
    const bool is_weaker =
        is_ordering(token) || is_one_of(token, {"&&", "||", "?", ":", ",", ";", "=", "+=", "and", "or", "if", "elif",
                                                "else", "while", "return", "==", "!="});
    const bool ends_term = is_one_of(token, {"+", "-"}) || (step > 0 && is_one_of(token, {"*", "%"}));
    if (depth == 0 && (is_weaker || (!compares && (ends_term || (token == "/" && !side.empty() && step > 0))))) break;
    if (token == "[" || token == "]") subscripts += step * nesting_of(token);
    if (subscripts == 0 && nesting_of(token) == 0 && !is_part_of_operator(tokens, at) && (compares || token != "/"))
      side.push_back(token);
  }
  if (step < 0) std::ranges::reverse(side);
  return side;
}

}  // namespace

bool is_ordering(const std::string& token) { return is_one_of(token, {"<", ">", "<=", ">=", "lt", "gt", "le", "ge"}); }

Operands sides_of(Tokens tokens, std::size_t sign) { return {side_of(tokens, sign, -1), side_of(tokens, sign, 1)}; }

}  // namespace mpirewind
