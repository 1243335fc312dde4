#include "traces/log/source_constants.hpp"

#include <algorithm>
#include <regex>
#include <sstream>

#include "traces/log/source_statements.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {

Constants::Constants(std::string_view text, Language language) {
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);)
    read(trim(line).starts_with("#define") ? std::string(trim(line)) : code_line(line, language).code);
}

void Constants::read(std::string_view line) {
  static const std::regex definition(R"(#\s*define\s+(\w+)\s+\(?(\w+)\)?\s*($|/[/*]))");
  std::match_results<std::string_view::const_iterator> match;
  if (line.starts_with('#') && line.size() < matched_line_max &&
      std::regex_search(line.begin(), line.end(), match, definition))
    set(match.str(1), parse_integer(match.str(2)));
  for (std::size_t at = 0; (at = line.find_first_of("=&", at + 1)) != std::string_view::npos && at + 1 < line.size();) {
    const std::string_view after = trim(line.substr(at + 1));
    if (line[at] == '&') {
      set({after.begin(), std::ranges::find_if_not(after, is_word_letter)}, std::nullopt);
    } else if (line[at + 1] != '=' && std::string_view("=<>!").find(line[at - 1]) == std::string_view::npos) {
      const std::string_view before = trim(line.substr(0, at));
      const auto* end = std::find_if(before.rbegin(), before.rend(), is_word_letter).base();
      const std::string name(std::find_if_not(std::make_reverse_iterator(end), before.rend(), is_word_letter).base(),
                             end);
      const auto value = parse_integer(trim(after.substr(0, after.find_first_of(",;)}!#"))));
      set(name, end == before.end() ? value : std::nullopt);
    }
  }
}

std::optional<std::int64_t> Constants::value_of(const std::string& word) const {
  if (const auto number = parse_integer(word)) return number;
  const auto known = values_.find(lower_case(word));
  return known == values_.end() ? std::nullopt : known->second;
}

void Constants::set(const std::string& name, std::optional<std::int64_t> value) {
  if (const auto [entry, is_new] = values_.try_emplace(lower_case(name), value); !is_new) entry->second.reset();
}

bool is_named_constant(const std::string& name) {
  return name.size() > 1 && is_identifier(name) &&
         std::ranges::none_of(name, [](char letter) { return letter >= 'a' && letter <= 'z'; }) &&
         !name.starts_with("MPI_") && name != "NULL" && name.find("COMM") == std::string::npos;
}

}  // namespace mpirewind
