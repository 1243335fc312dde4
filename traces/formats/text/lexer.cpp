#include "traces/formats/text/lexer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "traces/error.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind::text_format {
namespace {

bool is_decimal_digit(unsigned char letter) { return std::isdigit(letter) != 0; }

std::string key_from(std::string_view text) {
  std::string key = lower_case(text);
  std::ranges::replace(key, '_', '-');
  return key;
}

// Whether `word` belongs to the one before it, as in "bytes=4 kB", "compute 2 ms" and "counts=1, 2".
bool continues(const std::vector<Word>& words, const Word& word) {
  if (words.empty() || !word.is_bare()) return false;
  const auto& [key, value, quoted] = words.back();
  if (quoted || value.empty() || word.value.empty()) return false;
  if (value.back() == ',') {
    const bool is_list = (key.ends_with('s') && !key.ends_with("bytes")) || key == "signature" || key == "group";
    return word.value != "->" && word.value.front() != '@' && (is_list || is_decimal_digit(word.value.front()));
  }
  if (!is_decimal_digit(value.back()) || std::isalpha(static_cast<unsigned char>(word.value.front())) == 0)
    return false;
  if (key.ends_with("bytes") || key == "size") {
    return (word.value.size() > 1 || word.value == "B") && parse_bytes("1" + word.value);
  }
  const bool is_time = key == "at" || key == "after" || key == "took" || key == "quiet" || words.front().is("compute");
  return is_time && parse_duration("1" + word.value);
}

}  // namespace

bool Word::is(std::string_view keyword) const {
  return is_bare() && value.size() == keyword.size() && key_from(value) == keyword;
}

bool Lexer::next(Statement& statement) {
  statement.words.clear();
  for (skip_blanks(); at_statement_end(); skip_blanks()) {
    if (rest_.empty()) return false;
    const char mark = take(peek() == '#' ? rest_.find('\n') : 1).front();
    if (mark == '\n') ++line_;
    if (mark != '}') continue;
    statement = {.words = {{.value = "end"}}};
    return true;
  }
  statement.who = take_who();
  for (skip_blanks(); !at_statement_end(); skip_blanks()) {
    Word word = take_word();
    if (continues(statement.words, word)) {
      statement.words.back().value += word.value;
    } else {
      statement.words.push_back(std::move(word));
    }
  }
  for (Word& word : statement.words) {
    if (!word.quoted && word.value.size() > 1 && word.value.back() == ',') word.value.pop_back();
  }
  return true;
}

bool Lexer::at_statement_end() const {
  const char letter = peek();
  return letter == '\n' || letter == ';' || letter == '#' || letter == '{' || letter == '}';
}

void Lexer::skip_blanks() {
  while (peek() == ' ' || peek() == '\t') rest_.remove_prefix(1);
}

std::string_view Lexer::take(std::size_t length) {
  const std::string_view taken = rest_.substr(0, length);
  rest_.remove_prefix(taken.size());
  return taken;
}

std::string_view Lexer::take_who() {
  const std::string_view run = rest_.substr(0, rest_.find_first_not_of("0123456789,-./:* \talAL"));
  const std::size_t colon = run.rfind(':');
  if (colon == std::string_view::npos || colon == 0) return {};
  return trim(take(colon + 1).substr(0, colon));
}

// Blanks end a word, except between parentheses.
std::string_view Lexer::take_plain() {
  const std::string_view start = rest_;
  for (int depth = 0; !at_statement_end() && peek() != '=' && peek() != '"' && !rest_.starts_with("->");) {
    if (depth <= 0 && (peek() == ' ' || peek() == '\t')) break;
    depth += static_cast<int>(peek() == '(') - static_cast<int>(peek() == ')');
    rest_.remove_prefix(1);
  }
  return start.substr(0, start.size() - rest_.size());
}

std::string Lexer::take_quoted() {
  std::string text;
  for (take(1); peek() != '"';) {
    if (peek() == '\n') throw InputError("a quotation mark is not closed");
    const char letter = take(1).front();
    if (letter != '\\') {
      text += letter;
    } else if (peek() == '"' || peek() == '\\') {
      text += take(1);
    } else if (peek() == 'n') {
      text += '\n';
      take(1);
    } else {
      const std::string_view escape = take(3);
      unsigned code = 0;
      if (escape.size() != 3 || escape[0] != 'x' ||
          std::from_chars(&escape[1], escape.end(), code, 16).ptr != escape.end()) {
        throw InputError(R"(a backslash in quotes must start \", \\, \n or \xNN)");
      }
      text += static_cast<char>(code);
    }
  }
  take(1);
  return text;
}

Word Lexer::take_word() {
  if (rest_.starts_with("->")) return {.value = std::string(take(2))};
  if (peek() == '"') return {.value = take_quoted(), .quoted = true};
  const std::string_view first = take_plain();
  if (first == "@" && peek() == '"') return {.value = "@" + take_quoted()};
  skip_blanks();
  if (peek() != '=') return {.value = std::string(first)};
  if (first.empty()) throw InputError("'=' has no key before it");
  take(1);
  skip_blanks();
  if (peek() == '"') return {key_from(first), take_quoted(), true};
  const std::string_view value = take_plain();
  if (value.empty() || peek() == '=') throw InputError(in_quotes(first) + " has no value");
  return {key_from(first), std::string(value)};
}

std::string as_word(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return (letter < 0x80 && std::isalnum(letter) != 0) ||
           std::string_view("_./:~+").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  // The reader would take these two for an editor's doing, and replace them.
  const bool fragile = text.find("\u00a0") != std::string_view::npos || text.find("\ufeff") != std::string_view::npos;
  std::string escaped;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += fragile && code >= 0x80 ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  return '"' + printable(escaped) + '"';
}

}  // namespace mpirewind::text_format
