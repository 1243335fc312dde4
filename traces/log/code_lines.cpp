#include "traces/log/code_lines.hpp"

#include <algorithm>
#include <cctype>
#include <sstream>

#include "traces/log/fortran_blocks.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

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
    const bool parts_digits = language == Language::c && rest.size() > 1 && rest.front() == '\'' && !code.empty() &&
                              std::isxdigit(static_cast<unsigned char>(code.back())) != 0 &&
                              std::isxdigit(static_cast<unsigned char>(rest[1])) != 0;
    if (parts_digits) continue;
    if (rest.front() == '"' || rest.front() == '\'') quote = rest.front();
    code += rest.front();
  }
  return std::string(trim(code));
}

}  // namespace

Language language_of(const std::filesystem::path& file) {
  const std::string extension = lower_case(file.extension().string());
  if (extension == ".py") return Language::python;
  if (extension == ".f" || extension == ".for") return Language::fixed_form_fortran;
  return extension.starts_with(".f") ? Language::fortran : Language::c;
}

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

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

std::vector<CodeLine> code_lines(std::string_view text, Language language) {
  std::vector<CodeLine> all;
  FortranBlocks blocks;
  std::istringstream lines{std::string(text)};
  for (std::string written; std::getline(lines, written);) {
    CodeLine& line = all.emplace_back(code_line(written, language));
    if (language >= Language::fortran) line.indent += blocks.depth_of(written, line.code);
  }
  return all;
}

}  // namespace mpirewind
