#include "traces/log/program_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <regex>
#include <sstream>

#include "traces/error.hpp"
#include "traces/frames.hpp"
#include "traces/log/debug_info.hpp"
#include "traces/log/source_statements.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

namespace fs = std::filesystem;

class ProgramReader {
 public:
  explicit ProgramReader(const std::set<std::string>& modules) {
    for (const std::string& module : modules) {
      for (const std::string& file : source_files_of(module)) {
        if (has_own_source({.module = module, .file = file, .line = 1})) compiled_.insert(file);
      }
    }
  }

  std::vector<ProgramText> read(const std::vector<std::string>& files, std::size_t other_lines_max) && {
    std::ranges::for_each(files, [&](const std::string& file) { append(file); });
    lines_ = 0;
    for (const std::string& file : compiled_) {
      if (!lower_case(fs::path(file).extension().string()).starts_with(".h")) wanted_.push_back(file);
    }
    for (std::size_t next = 0; next < wanted_.size() && lines_ < other_lines_max; ++next)
      append(std::string(wanted_[next]));
    std::vector<ProgramText> texts;
    for (auto& [language, text] : texts_) texts.push_back(std::move(text));
    return texts;
  }

 private:
  void append(const std::string& file) {
    std::error_code absent;
    if (!fs::is_regular_file(file, absent) || !seen_.insert(file).second) return;
    try {
      std::istringstream lines(read_text_file(file));
      std::vector<std::pair<std::string, std::uint32_t>> macros;
      std::uint32_t number = 0;
      for (std::string line; std::getline(lines, line);) {
        add_line(line, file, ++number);
        if (line.size() >= matched_line_max) continue;
        language_of(file) == Language::python ? follow_import(line, file) : follow_inclusion(line, file);
        if (auto function = macro_as_function(line)) macros.emplace_back(*std::move(function), number);
      }
      for (const auto& [function, line] : macros) add_line(function, file, line);
    } catch (const InputError&) {
      return;  // its functions then count as a library's
    }
  }

  void add_line(const std::string& line, const std::string& file, std::uint32_t number) {
    ProgramText& program = texts_[language_of(file)];
    program.text += line + '\n';
    program.places.push_back({.file = file, .line = number});
    ++lines_;
  }

  void follow_inclusion(const std::string& line, const fs::path& file) {
    static const std::regex include(R"re(^\s*#\s*include\s*"([^"]+)")re");
    std::smatch match;
    if (line.find("include") == std::string::npos || !std::regex_search(line, match, include) ||
        match.str(1) == "mpi.h")
      return;
    wanted_.push_back((file.parent_path() / match.str(1)).lexically_normal());
    std::ranges::copy_if(compiled_, std::back_inserter(wanted_),
                         [&](const std::string& path) { return path.ends_with('/' + match.str(1)); });
  }

  // A module lies beside the script, or beside the package that holds it.
  void follow_import(const std::string& line, const fs::path& file) {
    static const std::regex import(R"(^\s*(?:from\s+\.*([\w.]*)\s+)?import\s+(.*))");
    std::smatch match;
    if (line.find("import") == std::string::npos || !std::regex_search(line, match, import)) return;
    const auto path_of = [](std::string_view dotted) {
      std::string path(dotted.substr(0, dotted.find(' ')));
      std::ranges::replace(path, '.', '/');
      return path;
    };
    const std::string names = match.str(2);
    for (const fs::path& folder : {file.parent_path(), file.parent_path().parent_path()}) {
      const fs::path package = folder / path_of(match.str(1));
      wanted_.insert(wanted_.end(), {package.string() + ".py", package / "__init__.py"});
      for (const std::string_view name : split(names, ',')) wanted_.push_back(package / (path_of(trim(name)) + ".py"));
    }
  }

  // A minimum or a maximum says more where it is taken, since its bound is known there.
  static std::optional<std::string> macro_as_function(const std::string& line) {
    static const std::regex macro(R"(^\s*#\s*define\s+(\w+)(\([^)]*\))(.*))");
    std::smatch match;
    if (line.find("define") == std::string::npos || !std::regex_search(line, match, macro) ||
        is_one_of(lower_case(match.str(1)), {"min", "max"}))
      return std::nullopt;
    const std::string body = code_line(match.str(3), Language::c).code;
    const bool is_expression = body.find_first_of(";{\\") == std::string::npos;
    return fmt::format("{}{} {{ return {}; }}", match.str(1), match.str(2), is_expression ? body : "");
  }

  std::set<std::string> compiled_;
  std::vector<std::string> wanted_;
  std::set<std::string> seen_;
  std::map<Language, ProgramText> texts_;
  std::size_t lines_ = 0;
};

}  // namespace

std::vector<ProgramText> read_program(const std::vector<std::string>& files, const std::set<std::string>& modules,
                                      std::size_t other_lines_max) {
  return ProgramReader(modules).read(files, other_lines_max);
}

}  // namespace mpirewind
