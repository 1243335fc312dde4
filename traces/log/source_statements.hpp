// The statements of a source file and how they nest, by braces in C and C++ and by indentation in Fortran and Python.
// Nothing is expanded or resolved, and any text gives some result.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "traces/log/code_lines.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// Names, numbers and operators, as they are written.
using Tokens = std::span<const std::string>;

// A simple statement, or the header of a block. They are numbered in the order of the text.
struct SourceStatement {
  static constexpr std::size_t none = SIZE_MAX;

  std::vector<std::string> tokens;  // in lower case for Fortran
  LineRange lines;                  // without its block
  std::size_t parent = none;
  std::size_t end = 0;  // past the last statement of its block
};

std::vector<SourceStatement> statements_in_source(std::string_view text, Language language);

bool is_one_of(std::string_view token, std::initializer_list<std::string_view> words);
bool is_identifier(const std::string& token);
// By how much this token changes the depth of brackets.
int nesting_of(const std::string& token);
// The place of the bracket that closes the one at `open`, or the size.
std::size_t closing_bracket(Tokens tokens, std::size_t open);

}  // namespace mpirewind
