// The lines of a source file as far as they can be read without a grammar.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace mpirewind {

// std::regex takes stack in proportion to a line's length.
inline constexpr std::size_t matched_line_max = 256;

enum class Language : std::uint8_t { c, python, fortran, fixed_form_fortran };

Language language_of(const std::filesystem::path& file);

bool is_word_letter(char letter);

// A line without its comment, its label and the contents of its strings.
struct CodeLine {
  std::size_t indent = 0;
  std::string code;  // empty if the line begins no statement
};

CodeLine code_line(std::string_view text, Language language);
// All lines of a file. In Fortran each block is indented, however it is written.
std::vector<CodeLine> code_lines(std::string_view text, Language language);

}  // namespace mpirewind
