#include "traces/log/fortran_blocks.hpp"

#include <algorithm>
#include <regex>

#include "traces/log/code_lines.hpp"
#include "traces/text.hpp"

namespace mpirewind {

// Along with any inside it whose end was not seen.
void FortranBlocks::close(std::string_view name) {
  const auto found = std::ranges::find(open_.rbegin(), open_.rend(), name);
  if (found != open_.rend()) open_.erase(std::prev(found.base()), open_.end());
}

std::size_t FortranBlocks::depth_of(std::string_view text, const std::string& code) {
  static const std::regex loop(R"(^(?:\w+\s*:\s*)?do(?:$|\s+(\d*)))");
  static const std::regex branch(R"(^(?:\w+\s*:\s*)?if\s*\(.*\)\s*then$)");
  static const std::regex end(R"(^end\s*(do|if)\b)");
  static const std::regex end_of_procedure(R"(^(contains$|end$|end\s*(subroutine|function|program)\b))");
  if (code.empty() || code.size() >= matched_line_max) return open_.size();
  const std::string statement = lower_case(code);
  const std::string_view written = trim(text);
  const std::string label(written.substr(0, written.find_first_not_of("0123456789")));
  std::smatch match;
  const std::size_t depth = open_.size();
  // Several loops may end on one statement, which belongs to them.
  if (const auto outermost = std::ranges::find(open_, label); outermost != open_.end()) {
    open_.erase(outermost, open_.end());
    return statement == "continue" || statement.starts_with("end") ? open_.size() : depth;
  }
  if (std::regex_search(statement, match, end)) close(match.str(1));
  if (std::regex_search(statement, end_of_procedure)) open_.clear();
  if (statement.starts_with("else") && depth > 0 && open_.back() == "if") return depth - 1;
  if (std::regex_search(statement, branch)) open_.emplace_back("if");
  if (std::regex_search(statement, match, loop) && statement.find(';') == std::string::npos)
    open_.push_back(match.length(1) > 0 ? match.str(1) : "do");
  return std::min(depth, open_.size());
}

}  // namespace mpirewind
