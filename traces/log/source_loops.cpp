#include "traces/log/source_loops.hpp"

#include <algorithm>
#include <optional>
#include <regex>
#include <string>

#include "traces/log/code_lines.hpp"
#include "traces/log/source_constants.hpp"
#include "traces/log/source_flow.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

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

std::uint32_t count_of(const std::string& header, const Constants& constants) {
  // Each gives the first value, whether the bound is included, and the bound.
  static const std::array forms{
      std::regex(R"(\bfor\s*\([^;=]*=\s*(\w+)\s*;\s*\w+\s*<(=?)\s*(\w+)\s*;\s*(\+\+\w+|\w+\+\+)\s*\))"),
      std::regex(R"(\bdo\s+[\d\s,]*\w+\s*=\s*(\w+)\s*(,)\s*(\w+)$)", std::regex::icase),
      std::regex(R"(\bin\s+range\((?:(\w+),\s*)?()(\w+)\))")};
  for (const std::regex& form : forms) {
    std::smatch match;
    if (header.size() >= matched_line_max || !std::regex_search(header, match, form)) continue;
    const auto first = match[1].matched ? constants.value_of(match.str(1)) : 0;
    const auto bound = constants.value_of(match.str(3));
    if (first && bound && *first >= 0 && *bound > *first && *bound < INT32_MAX)
      return static_cast<std::uint32_t>(*bound - *first + (match.length(2) > 0 ? 1 : 0));
  }
  return 0;
}

bool speaks_of_steps(const std::string& header) {
  return contains_any_of(header, {"step", "cycle", "epoch", "time", "iter", "round"});
}

struct WrittenLoops {
  std::vector<SourceLoop> all;
  std::vector<LineFact> of_steps;
};

WrittenLoops read_loops(std::string_view text, const std::filesystem::path& file) {
  const Language language = language_of(file);
  std::vector<SourceLoop> loops;
  std::vector<LineFact> of_steps;
  std::vector<std::pair<std::size_t, std::size_t>> open;  // the place in `loops`, and the indent
  std::uint32_t number = 0;
  const Constants constants(text, language);
  std::vector<std::string> headers;  // empty for a loop that is to have no count
  for (const auto& [indent, code] : code_lines(text, language)) {
    ++number;
    if (code.empty()) continue;
    const bool is_own_line = code.starts_with('{') || code.starts_with(')') || ends_do_while(code);
    while (!open.empty() && open.back().second >= indent + (is_own_line ? 1 : 0)) open.pop_back();
    for (const auto& [loop, its_indent] : open) loops[loop].last = number;
    if (!begins_loop(code)) continue;
    const bool is_of_steps = open.empty() && speaks_of_steps(code);
    if (is_of_steps) of_steps.push_back({{number, number}, LineFact::Kind::step_loop});
    headers.push_back(is_of_steps ? "" : code);
    open.emplace_back(loops.size(), indent);
    loops.push_back({number, number});
  }
  for (std::size_t loop = 0; loop < loops.size(); ++loop) loops[loop].count = count_of(headers[loop], constants);
  return {loops, of_steps};
}

}  // namespace

std::vector<SourceLoop> loops_in_source(std::string_view text, const std::filesystem::path& file) {
  return read_loops(text, file).all;
}

std::vector<LineFact> step_loops_in_source(std::string_view text, const std::filesystem::path& file) {
  return read_loops(text, file).of_steps;
}

}  // namespace mpirewind
