#include "traces/log/source_statements.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

std::vector<std::string> tokens_of(std::string_view code) {
  constexpr std::array pairs{"->", "++", "--", "==", "!=", "<=", ">=", "&&", "||", "::",
                             "+=", "-=", "*=", "/=", "|=", "&=", "<<", ">>", "=>", ":="};
  std::vector<std::string> tokens;
  while (!(code = trim(code)).empty()) {
    auto length = static_cast<std::size_t>(std::ranges::find_if_not(code, is_word_letter) - code.begin());
    if (length == 0) length = std::ranges::count(pairs, code.substr(0, 2)) > 0 ? 2 : 1;
    tokens.emplace_back(code.substr(0, length));
    code.remove_prefix(length);
  }
  return tokens;
}

class StatementReader {
 public:
  explicit StatementReader(Language language) : language_(language) {}

  void read(const CodeLine& line, std::uint32_t number) {
    line_ = number;
    if (line.code.empty()) return;
    if (language_ == Language::c) {
      // A bracket that was misread stays open only to the end of its function.
      if (line.indent == 0 && line.code == "}") depth_ = 0;
      for (std::string& token : tokens_of(line.code)) read_by_braces(std::move(token));
    } else {
      read_by_indent(line);
    }
  }

  std::vector<SourceStatement> finish() && {
    end_statement();
    while (!open_.empty()) close_block();
    return std::move(statements_);
  }

 private:
  struct Block {
    std::size_t header = 0;
    std::size_t indent = 0;
    bool has_braces = false;
  };

  void take(std::string token) {
    if (next_.tokens.empty()) next_.lines.first = line_;
    next_.lines.last = line_;
    depth_ = std::max(depth_ + nesting_of(token), 0);
    next_.tokens.push_back(std::move(token));
  }

  void end_statement() {
    if (next_.tokens.empty()) return;
    open_block();
    close_block();
  }

  void open_block(std::size_t indent = 0) {
    if (next_.tokens.empty()) next_.lines = {line_, line_};
    if (!open_.empty()) next_.parent = open_.back().header;
    open_.push_back({statements_.size(), indent});
    statements_.push_back(std::exchange(next_, {}));
    depth_ = 0;
  }

  void close_block() {
    statements_[open_.back().header].end = statements_.size();
    open_.pop_back();
  }

  bool has_begun(std::string_view keyword) const { return !next_.tokens.empty() && next_.tokens.front() == keyword; }

  void read_by_braces(std::string token) {
    const bool initialises = !next_.tokens.empty() && (next_.tokens.back() == "=" || has_begun("return"));
    if (depth_ == 0 && token == "{" && !initialises) {
      if (!next_.tokens.empty() || open_.empty() || open_.back().has_braces) open_block();
      open_.back().has_braces = true;
    } else if (depth_ == 0 && (token == ";" || token == "}")) {
      end_statement();
      if (token == "}" && !open_.empty()) close_block();
      while (!open_.empty() && !open_.back().has_braces) close_block();
    } else {
      // What stands before a keyword is a macro or a label.
      constexpr std::array keywords{"if", "for", "while", "switch", "else", "do"};
      if (depth_ == 0 && std::ranges::count(keywords, token) > 0) end_statement();
      take(std::move(token));
      const bool is_control = std::ranges::count(keywords, next_.tokens.front()) > 0;
      if (is_control && depth_ == 0 && (next_.tokens.back() == ")" || has_begun("else") || has_begun("do")))
        open_block();
    }
  }

  // A branch or a loop on one line is a header and a statement.
  bool ends_header() const {
    if (depth_ > 0) return false;
    if (language_ != Language::python) return next_.tokens.back() == ")" && has_begun("if");
    constexpr std::array keywords{"if", "elif", "else", "for", "while", "try", "except", "with", "def"};
    return next_.tokens.back() == ":" && std::ranges::count(keywords, next_.tokens.front()) > 0;
  }

  void read_by_indent(const CodeLine& line) {
    if (next_.tokens.empty()) {
      indent_ = line.indent;
      while (!open_.empty() && open_.back().indent >= indent_) close_block();
    }
    const bool is_python = language_ == Language::python;
    bool goes_on = false;
    for (std::string& token : tokens_of(is_python ? line.code : lower_case(line.code))) {
      goes_on = token == (is_python ? "\\" : "&");
      if (goes_on || (token == "then" && next_.tokens.empty())) continue;
      if (token == ";") {
        end_statement();
        continue;
      }
      take(std::move(token));
      if (ends_header()) open_block(indent_);
    }
    // The continuation lines of fixed form are not read.
    if (!next_.tokens.empty() && !goes_on && (depth_ == 0 || !is_python)) open_block(indent_);
  }

  Language language_;
  std::vector<SourceStatement> statements_;
  std::vector<Block> open_;
  SourceStatement next_;
  int depth_ = 0;  // of brackets in it
  std::size_t indent_ = 0;
  std::uint32_t line_ = 0;
};

}  // namespace

std::vector<SourceStatement> statements_in_source(std::string_view text, Language language) {
  StatementReader reader(language);
  std::uint32_t number = 0;
  for (const CodeLine& line : code_lines(text, language)) reader.read(line, ++number);
  return std::move(reader).finish();
}

bool is_one_of(std::string_view token, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, token) != words.end();
}

bool is_identifier(const std::string& token) {
  return is_word_letter(token.front()) && std::isdigit(static_cast<unsigned char>(token.front())) == 0;
}

int nesting_of(const std::string& token) {
  if (token == "(" || token == "[" || token == "{") return 1;
  return token == ")" || token == "]" || token == "}" ? -1 : 0;
}

std::size_t closing_bracket(Tokens tokens, std::size_t open) {
  int depth = 0;
  while (open < tokens.size() && (depth += nesting_of(tokens[open])) > 0) ++open;
  return open;
}

}  // namespace mpirewind
