#include "traces/log/loop_parts.hpp"

#include <algorithm>
#include <regex>
#include <sstream>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

using ViewMatch = std::match_results<std::string_view::const_iterator>;

// Up to and with the first of `ends` that lies in no bracket. It stops short of a bracket that it has not opened.
std::string_view take_through(std::string_view& code, std::string_view ends) {
  std::size_t length = 0;
  for (int depth = 0; length < code.size();) {
    const char letter = code[length];
    depth += letter == '(' || letter == '[' || letter == '{'   ? 1
             : letter == ')' || letter == ']' || letter == '}' ? -1
                                                               : 0;
    if (depth < 0) break;
    ++length;
    if (depth == 0 && ends.find(letter) != std::string_view::npos) break;
  }
  const std::string_view taken = code.substr(0, length);
  code = trim(code.substr(length));
  return trim(taken);
}

std::string_view take_parenthesised(std::string_view& code) {
  const std::string_view whole = take_through(code, ")");
  return whole.starts_with('(') && whole.size() > 1 ? whole.substr(1, whole.size() - 2) : whole;
}

bool starts_with_word(std::string_view code, std::string_view word) {
  return code.starts_with(word) && (code.size() == word.size() || !is_word_letter(code[word.size()]));
}

// The statements of a block, or the one statement that stands in its place.
std::vector<std::string> take_c_body(std::string_view& code) {
  std::string_view rest = take_through(code, ";}");
  if (rest.starts_with('{')) rest = trim(rest.substr(1));
  std::vector<std::string> body;
  for (std::string_view next; !(next = take_through(rest, ";}")).empty();) body.emplace_back(next);
  return body;
}

LoopParts c_parts(std::string_view keyword, std::string_view code) {
  LoopParts parts;
  if (keyword == "do") {
    parts.body = take_c_body(code);
    if (starts_with_word(code, "while")) parts.condition = take_parenthesised(code = code.substr(code.find('e') + 1));
    return parts;
  }
  const std::string_view header = take_parenthesised(code);
  parts.body = take_c_body(code);
  const std::vector<std::string_view> clauses = split(header, ';');
  if (keyword == "while") {
    parts.condition = header;
  } else if (clauses.size() < 3) {
    parts.goes_through_range = header.find(':') != std::string_view::npos;
  } else {
    parts.condition = clauses[1];
    for (const std::string_view step : split(clauses[2], ',')) parts.steps.emplace_back(step);
  }
  return parts;
}

}  // namespace

LoopSplitter::LoopSplitter(std::string_view text, Language language) : language_(language) {
  std::istringstream stream{lower_case(text)};
  for (std::string source; std::getline(stream, source);) {
    starts_.push_back(joined_.size());
    joined_ += lines_.emplace_back(code_line(source, language)).code + ' ';
  }
  starts_.push_back(joined_.size());
}

std::string_view LoopSplitter::guard_of(std::string_view statement) const {
  if (!starts_with_word(statement, "if")) return {};
  statement = trim(statement.substr(2));
  return language_ == Language::python ? take_through(statement, ":") : take_parenthesised(statement);
}

LoopParts LoopSplitter::indented_parts(const SourceLoop& loop) const {
  static const std::regex conditional(R"(\bwhile\b)");
  static const std::regex range(R"(\bfor\b(?!.{0,80}\b(count|cycle|iter|repeat)\s*\()|\bdo\b[\d\s,]*\w+\s*[=(])");
  LoopParts parts;
  std::string_view header = lines_[loop.first - 1].code;
  if (ViewMatch match; std::regex_search(header.begin(), header.end(), match, conditional)) {
    header = trim({match[0].second, header.end()});
    parts.condition = language_ == Language::python ? take_through(header, ":") : take_parenthesised(header);
  } else {
    parts.goes_through_range = std::regex_search(header.begin(), header.end(), range);
    take_through(header, language_ == Language::python ? ":" : ";");
  }
  for (const std::string_view statement : split(header, ';')) parts.body.emplace_back(statement);
  std::size_t outermost = SIZE_MAX;
  for (std::size_t line = loop.first; line < loop.last; ++line) {
    const auto& [indent, code] = lines_[line];
    if (code.empty()) continue;
    if (indent > outermost) {
      parts.body.back() += " ; " + code;
    } else {
      outermost = indent;
      parts.body.push_back(code);
    }
  }
  return parts;
}

std::vector<LoopParts> LoopSplitter::parts_of(const SourceLoop& loop) const {
  static const std::regex keyword(R"((\}\s*)?\b(for|while|do)\b)");
  if (loop.first == 0 || loop.last > lines_.size()) return {};
  if (language_ != Language::c) return {indented_parts(loop)};
  std::vector<LoopParts> loops;
  const std::string_view code = std::string_view(joined_).substr(starts_[loop.first - 1]);
  const std::string_view line = code.substr(0, starts_[loop.first] - starts_[loop.first - 1]);
  for (std::regex_iterator<std::string_view::const_iterator> match(line.begin(), line.end(), keyword), end;
       match != end; ++match) {
    LoopParts parts = c_parts(match->str(2), trim({(*match)[0].second, code.end()}));
    const bool ends_do = (*match)[1].matched && parts.body == std::vector<std::string>{";"};
    if (!ends_do) loops.push_back(std::move(parts));
  }
  return loops;
}

}  // namespace mpirewind
