#include "traces/error.hpp"
#include "traces/formats/text.hpp"
#include "traces/formats/text/lexer.hpp"
#include "traces/formats/text/who.hpp"

namespace mpirewind {

bool starts_like_text_trace(std::string_view start) {
  using namespace text_format;
  Lexer lexer(start);
  try {
    for (Statement statement; lexer.next(statement);) {
      if (!statement.who.empty()) return !parse_who(statement.who).jobs.empty();
      if (statement.words.empty()) continue;
      const Word& first = statement.words.front();
      if (first.is(first_word) || first.is("ranks") || first.is("job")) return true;
    }
  } catch (const InputError&) {
    return false;
  }
  return false;
}

}  // namespace mpirewind
