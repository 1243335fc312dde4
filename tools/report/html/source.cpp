#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "tools/report/html/figures.hpp"
#include "tools/report/markup.hpp"
#include "traces/describe.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr std::uint32_t source_context_lines = 3;
constexpr std::size_t source_line_max = 200;

// A trace may come from anyone and the page may go to anyone, so a trace cannot have just any file quoted.
bool is_source_file(const std::filesystem::path& file) {
  constexpr std::array<std::string_view, 23> endings = {".c",   ".cc",  ".cpp", ".cxx", ".c++", ".cu",  ".h",   ".hh",
                                                        ".hpp", ".hxx", ".inl", ".ipp", ".tcc", ".f",   ".for", ".f77",
                                                        ".f90", ".f95", ".f03", ".f08", ".fpp", ".pyx", ".py"};
  std::error_code absent;
  const std::filesystem::path real = canonical(file, absent);
  return is_regular_file(real, absent) &&
         std::ranges::find(endings, lower_case(real.extension().string())) != endings.end();
}

std::string read_source(const std::filesystem::path& file) {
  try {
    return is_source_file(file) ? read_text_file(file) : "";
  } catch (const InputError&) {
    return "";
  }
}

std::string without_tabs(const std::string& line) {
  std::string spaced;
  for (const char letter : line)
    spaced += letter == '\t' ? std::string(4 - spaced.size() % 4, ' ') : std::string(1, letter);
  return spaced;
}

}  // namespace

std::string draw_source(const Site& site) {
  const Frame* const frame = shown_frame(site.stack);
  if (frame == nullptr || frame->line == 0) return "";
  std::istringstream lines(read_source(frame->file));
  std::string excerpt;
  bool names_call = false;
  std::uint64_t number = 0;
  for (std::string line; number < std::uint64_t{frame->line} + source_context_lines && std::getline(lines, line);) {
    if (++number + source_context_lines < frame->line) continue;
    names_call = names_call || lower_case(line).find(lower_case(site.call)) != std::string::npos;
    excerpt += fmt::format("<span{}><i>{:5}</i>  {}</span>", number == frame->line ? " class=\"here\"" : "", number,
                           escape_markup(without_tabs(line.substr(0, source_line_max))));
  }
  if (number < frame->line) return "";
  const bool suspect = !names_call && frame == &site.stack.front() && !frame->file.ends_with(".py");
  return fmt::format(
      "<pre class=\"source\">{}</pre>{}", excerpt,
      suspect ? "<p class=\"hint\">These lines do not name the call: the file may have changed since the run.</p>"
              : "");
}

}  // namespace mpirewind
