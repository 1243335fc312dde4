#include "traces/log/source_caches.hpp"

#include <algorithm>
#include <optional>
#include <regex>
#include <set>
#include <span>
#include <sstream>
#include <string>

#include "traces/log/code_lines.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using Names = std::set<std::string>;

// Whichever groups took part in each match.
Names names_matching(const std::string& code, const std::regex& form) {
  Names names;
  for (std::sregex_iterator match(code.begin(), code.end(), form), end; match != end; ++match) {
    for (std::size_t group = 1; group < match->size(); ++group) {
      if (match->length(group) > 0) names.insert(match->str(group));
    }
  }
  return names;
}

// Tables with a subscript or a key, and variables that are compared with nothing.
Names looked_up_in(const std::string& condition, Language language, bool when_found) {
  static const std::regex table(R"((\w+)\s*(?:\[|(?:\.|->)(?:find|count|contains|get|end)\b)|\bin\s+(?:\w+\.)*(\w+))");
  static const std::regex fortran_table(R"((\w+)\s*\()");
  static const std::regex missing(R"((\w+)\s*(?:==|\.eq\.|is)\s*[\w.]*(?:null|none))");
  static const std::regex found(R"((\w+)\s*(?:[!/]=|\.ne\.|is not)\s*[\w.]*(?:null|none))");
  Names names = names_matching(condition, language >= Language::fortran ? fortran_table : table);
  names.merge(names_matching(condition, when_found ? found : missing));
  return names;
}

// By assignment, by address, by a method that adds, or as the last argument of an MPI call that makes something.
Names stored_in(const std::string& code) {
  static const std::regex store(R"((\w+)\s*(?:\[[^=]*\]|\([^=]*\))?(?:(?:\.|->|%)\w+)*\s*=(?!=))"
                                R"(|[(,]\s*&\s*(?:\w+(?:\.|->))*(\w+))"
                                R"(|(\w+)(?:\.|->)(?:insert|emplace|try_emplace|add|append|push_back)\b)");
  static const std::regex member(R"((?:\.|->|%)(\w+)\s*(?:\[[^=]*\])?\s*=(?!=))");
  static const std::regex made(R"(\bmpi_\w+\s*\(.*,\s*(\w+)\s*\)\s*;|\bcall\s+mpi_.*,\s*(\w+)\s*\([^()]*\)\s*[,)])");
  Names names = names_matching(code, store);
  names.merge(names_matching(code, member));
  names.merge(names_matching(code, made));
  return names;
}

struct Branch {
  std::string condition;
  std::string rest;  // of its line
};

std::optional<Branch> branch_in(const std::string& code, Language language) {
  static const std::regex keyword(R"(\b(?:el(?:se)?)?if\b)");
  std::smatch match;
  if (!std::regex_search(code, match, keyword)) return std::nullopt;
  const std::string after = match.suffix();
  int depth = 0;
  for (std::size_t at = 0; at < after.size(); ++at) {
    depth += after[at] == '(' || after[at] == '[' ? 1 : after[at] == ')' || after[at] == ']' ? -1 : 0;
    if (depth == 0 && after[at] == (language == Language::python ? ':' : ')'))
      return Branch{after.substr(0, at + 1), after.substr(at + 1)};
  }
  return Branch{after};
}

class CacheFinder {
 public:
  CacheFinder(std::string_view text, Language language) : language_(language) {
    std::istringstream stream{std::string(text)};
    for (std::string source; std::getline(stream, source);) {
      CodeLine& line = lines_.emplace_back(code_line(source, language));
      line.code = lower_case(line.code.substr(0, matched_line_max));
    }
  }

  std::vector<LineRange> find() const {
    std::vector<LineRange> fills;
    for (std::size_t line = 0; line < lines_.size(); ++line) {
      if (const std::optional<std::size_t> header = runs_on_a_miss(line)) {
        const std::size_t end = end_of_block(*header, lines_[*header].indent + 1);
        fills.push_back({static_cast<std::uint32_t>(*header + 1), static_cast<std::uint32_t>(end)});
      }
      const std::optional<Branch> branch = branch_in(lines_[line].code, language_);
      if (!branch) continue;
      const std::size_t end = end_of_block(line, lines_[line].indent + 1);
      const bool returns = returns_find(*branch, line, end);
      const std::size_t last = (returns ? end_of_function(line) : end) - 1;
      const Names wanted = looked_up_in(branch->condition, language_, returns);
      const auto fills_it = [&](const std::string& code) {
        return std::ranges::any_of(stored_in(code), [&](const std::string& name) { return wanted.contains(name); });
      };
      const auto body = std::span(lines_).first(last + 1).subspan(line + 1);
      if (!wanted.empty() && (fills_it(branch->rest) || std::ranges::any_of(body, fills_it, &CodeLine::code)))
        fills.push_back({static_cast<std::uint32_t>(line + 1), static_cast<std::uint32_t>(last + 1)});
    }
    return fills;
  }

 private:
  // Where the language does the look-up at this line, the header of the block that runs only if it fails.
  std::optional<std::size_t> runs_on_a_miss(std::size_t line) const {
    static const std::regex handler(R"(^except\b.*\b(keyerror|attributeerror)\b)");
    static const std::regex memoised(R"(^@[\w.]*(cache|memo))");
    static const std::regex insertion(R"(\[\s*\w+\s*,\s*(\w+)\s*\]\s*=.*\b(try_emplace|emplace|insert)\b)");
    const std::string& code = lines_[line].code;
    if (std::regex_search(code, handler)) return line;
    if (line + 1 == lines_.size()) return std::nullopt;
    if (std::regex_search(code, memoised)) return line + 1;
    std::smatch match;
    const std::optional<Branch> next = branch_in(lines_[line + 1].code, language_);
    const bool tests_it =
        next && std::regex_search(code, match, insertion) && next->condition.find(match.str(1)) != std::string::npos;
    return tests_it ? std::optional(line + 1) : std::nullopt;
  }

  // Past the last line after `header` that is indented so far.
  std::size_t end_of_block(std::size_t header, std::size_t indent) const {
    std::size_t end = header + 1;
    for (std::size_t line = end; line < lines_.size(); ++line) {
      if (lines_[line].code.empty() || lines_[line].code == "{") continue;
      if (lines_[line].indent < indent) break;
      end = line + 1;
    }
    return end;
  }

  // The branch may stand in a loop that searches the cache.
  std::size_t end_of_function(std::size_t branch) const {
    static const std::regex loop(R"(^(for|while|do)\b)");
    std::size_t indent = lines_[branch].indent;
    for (std::size_t line = branch; line-- > 0;) {
      if (lines_[line].code.empty() || lines_[line].code == "{" || lines_[line].indent >= indent) continue;
      if (!std::regex_search(lines_[line].code, loop)) break;
      indent = lines_[line].indent;
    }
    return end_of_block(branch, indent);
  }

  bool returns_find(const Branch& branch, std::size_t line, std::size_t end) const {
    static const std::regex exit(R"(\breturn\s+[*&(]?\s*([a-z_]\w*)\s*(\[|->|\.)?)");
    static const std::regex name(R"((\w+))");
    std::string body = branch.rest;
    while (++line < end && body.size() < matched_line_max) body += ' ' + lines_[line].code;
    std::smatch match;
    return std::regex_search(body, match, exit) &&
           (match[2].matched || names_matching(branch.condition, name).contains(match.str(1)));
  }

  Language language_;
  std::vector<CodeLine> lines_;
};

}  // namespace

std::vector<LineRange> cache_fills_in_source(std::string_view text, const std::filesystem::path& file) {
  return CacheFinder(text, language_of(file)).find();
}

}  // namespace mpirewind
