#include "traces/log/fortran_source.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <vector>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

// Blanks and letter case mean nothing, in either source form.
std::string fortran_statement(const std::string& line) {
  std::string text = lower_case(line.substr(0, line.find('!')));
  if (text.starts_with("c ") || text.starts_with('*')) return {};
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\t' || letter == '\r'; });
  return text;
}

bool ends_procedure(const std::string& statement) {
  return statement == "end" || statement == "contains" || statement.starts_with("endsubroutine") ||
         statement.starts_with("endfunction") || statement.starts_with("endprogram");
}

bool begins_block(const std::string& statement) {
  return statement.ends_with(")then") || statement == "else" || statement == "do" ||
         statement.starts_with("dowhile(") || statement.starts_with("case") || statement.starts_with("selectcase(");
}

bool ends_block(std::string_view statement) {
  statement.remove_prefix(std::min(statement.find_first_not_of("0123456789"), statement.size()));
  return statement == "continue" ||
         std::ranges::any_of(std::array{"enddo", "endif", "else", "case", "endselect", "endblock", "endassociate"},
                             [&](const char* word) { return statement.starts_with(word); });
}

}  // namespace

FortranLine role_of_fortran_line(const std::string& file, std::uint64_t line) {
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(file, unreadable)) return FortranLine::other;
  std::ifstream source(file);
  std::string text;
  for (std::uint64_t number = 0; number < line && std::getline(source, text);) ++number;
  if (ends_procedure(fortran_statement(text))) return FortranLine::ends_procedure;
  if (begins_block(fortran_statement(text))) return FortranLine::begins_block;
  if (ends_block(fortran_statement(text))) return FortranLine::ends_block;
  while (std::getline(source, text) && fortran_statement(text).empty()) continue;
  return ends_block(fortran_statement(text)) ? FortranLine::ends_block : FortranLine::other;
}

std::optional<std::uint64_t> find_fortran_call(const std::string& file, const LostCall& call) {
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(file, unreadable)) return std::nullopt;
  const std::string wanted = "call" + lower_case(call.callee);
  std::vector<std::uint64_t> all;
  std::vector<std::uint64_t> later;
  std::ifstream source(file);
  std::uint64_t number = 0;
  for (std::string line; std::getline(source, line);) {
    if (++number <= call.procedure_line) continue;
    const std::string text = fortran_statement(line);
    if ((ends_procedure(text) && number > call.previous_line) || number > call.last_line) break;
    if (text.find(wanted + "(") == std::string::npos && text.find(wanted + "&") == std::string::npos) continue;
    all.push_back(number);
    // The condition of `if (...) call` has the line that the call lacks.
    if (number > call.previous_line || (number == call.previous_line && text.starts_with("if(")))
      later.push_back(number);
  }
  if (all.size() == 1 && call.last_line == UINT64_MAX) return all[0];
  return call.like_calls_before < later.size() ? std::optional(later[call.like_calls_before]) : std::nullopt;
}

}  // namespace mpirewind
