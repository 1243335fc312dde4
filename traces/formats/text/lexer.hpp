// Cuts a text trace into statements and words. Errors here and in the rest of this folder name only the cause; the
// reader adds the file and the line.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace mpirewind::text_format {

// `key=value`, or a bare value.
struct Word {
  std::string key;  // in lower case, with dashes for underscores
  std::string value;
  bool quoted = false;

  bool is_bare() const { return key.empty() && !quoted; }
  bool is(std::string_view keyword) const;
};

struct Statement {
  std::string_view who;  // such as "0-3", without its colon; empty if the statement names nobody
  std::vector<Word> words;
};

// A copy remembers its place, which is how a repeat goes back.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {}

  // False at the end of the text. A closing brace comes as the statement "end".
  bool next(Statement& statement);
  std::size_t line() const { return line_; }

 private:
  char peek() const { return rest_.empty() ? '\n' : rest_.front(); }
  bool at_statement_end() const;
  void skip_blanks();
  std::string_view take(std::size_t length);
  std::string_view take_who();
  std::string_view take_plain();
  std::string take_quoted();
  Word take_word();

  std::string_view rest_;
  std::size_t line_ = 1;
};

// Text as one word that the lexer reads back, in quotes if it needs them.
std::string as_word(std::string_view text);

}  // namespace mpirewind::text_format
