#include "traces/log/source_loops.hpp"

#include <algorithm>
#include <cctype>
#include <sstream>
#include <string>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

enum class Language : std::uint8_t { c, python, fortran, fixed_form_fortran };

Language language_of(const std::filesystem::path& file) {
  const std::string extension = lower_case(file.extension().string());
  if (extension == ".py") return Language::python;
  if (extension == ".f" || extension == ".for") return Language::fixed_form_fortran;
  return extension.starts_with(".f") ? Language::fortran : Language::c;
}

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

// A line without its comment, its label and the contents of its strings.
struct CodeLine {
  std::size_t indent = 0;
  std::string code;  // empty if the line begins no statement
};

std::string without_comment(std::string_view text, Language language) {
  std::string code;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (quote != 0) {
      if (rest.front() == quote) quote = 0;
      if (rest.front() == '\\') ++at;
      continue;
    }
    const bool is_comment = language == Language::c ? rest.starts_with("//") || rest.starts_with("/*")
                                                    : rest.front() == (language == Language::python ? '#' : '!');
    if (is_comment) break;
    if (rest.front() == '"' || rest.front() == '\'') quote = rest.front();
    code += rest.front();
  }
  return std::string(trim(code));
}

CodeLine code_line(std::string_view text, Language language) {
  constexpr std::size_t tab_width = 8;
  constexpr std::size_t continuation_column = 5;
  const std::size_t start =
      std::min(text.find_first_not_of(language >= Language::fortran ? " \t0123456789" : " \t"), text.size());
  CodeLine line{.code = without_comment(text.substr(start), language)};
  for (const char blank : text.substr(0, start)) line.indent += blank == '\t' ? tab_width - line.indent % tab_width : 1;
  const bool is_label = language == Language::c && line.code.ends_with(':');
  const bool is_fixed_comment = language == Language::fixed_form_fortran && line.indent <= continuation_column;
  if (is_label || is_fixed_comment || line.code.starts_with('#') || line.code.starts_with("* ") || line.code == "*")
    line.code.clear();
  return line;
}

bool ends_do_while(std::string_view code) {
  return code.starts_with('}') && trim(code.substr(1)).starts_with("while") && code.ends_with(';');
}

bool begins_loop(std::string_view code) {
  if (ends_do_while(code)) return false;
  std::string before;
  for (const auto* start = code.begin(); (start = std::find_if(start, code.end(), is_word_letter)) != code.end();) {
    const std::string_view word(start, std::find_if_not(start, code.end(), is_word_letter));
    const std::string lower = lower_case(word);
    if (lower == "for" || lower == "while" || (lower == "do" && before != "end")) return true;
    // Such as FOR_EACH_CELL(cell) or LOOP_OVER(i).
    const bool is_macro = start == code.begin() && (word == "FOR" || word.starts_with("FOR_") ||
                                                    word.starts_with("FOREACH") || word.starts_with("LOOP"));
    if (is_macro && trim(code.substr(word.size())).starts_with('(')) return true;
    before = lower;
    start = word.end();
  }
  return false;
}

}  // namespace

std::vector<SourceLoop> loops_in_source(std::string_view text, const std::filesystem::path& file) {
  const Language language = language_of(file);
  std::vector<SourceLoop> loops;
  std::vector<std::pair<std::size_t, std::size_t>> open;  // the place in `loops`, and the indent
  std::istringstream lines{std::string(text)};
  std::uint32_t number = 0;
  for (std::string source; std::getline(lines, source);) {
    ++number;
    const auto [indent, code] = code_line(source, language);
    if (code.empty()) continue;
    const bool is_own_line = code.starts_with('{') || code.starts_with(')') || ends_do_while(code);
    while (!open.empty() && open.back().second >= indent + (is_own_line ? 1 : 0)) open.pop_back();
    for (const auto& [loop, its_indent] : open) loops[loop].last = number;
    if (!begins_loop(code)) continue;
    open.emplace_back(loops.size(), indent);
    loops.push_back({number, number});
  }
  return loops;
}

}  // namespace mpirewind
