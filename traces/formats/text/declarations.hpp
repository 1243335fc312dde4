// The lines of a text trace that are about the whole run: its library, settings, gaps, datatypes and call sites.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "traces/formats/text/lexer.hpp"
#include "traces/formats/text/scope.hpp"

namespace mpirewind::text_format {

// False if the words are no declaration.
bool read_declaration(const std::vector<Word>& words, Scope& scope);

// The words that stand for each type and site of a trace, by id.
struct Vocabulary {
  std::vector<std::string> types;
  std::vector<std::string> sites;
};

// Also declares the types in `scope`.
Vocabulary write_declarations(const Trace& trace, Scope& scope, std::ostream& out);

}  // namespace mpirewind::text_format
