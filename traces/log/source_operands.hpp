// The two sides of an operator in a statement, as far as tokens show them.
#pragma once

#include <string>
#include <vector>

#include "traces/log/source_statements.hpp"

namespace mpirewind {

bool is_ordering(const std::string& token);

// Each side is without brackets and subscripts. That of a comparison reaches to a weaker operator; the right one of any
// other is a single factor.
struct Operands {
  std::vector<std::string> left;
  std::vector<std::string> right;
};

Operands sides_of(Tokens tokens, std::size_t sign);

}  // namespace mpirewind
