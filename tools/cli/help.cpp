#include "tools/cli/help.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>
#include <sstream>

namespace mpirewind {
namespace {

constexpr std::size_t help_width = 100;
constexpr std::size_t option_column = 28;
constexpr std::size_t command_column = 14;

// Continues `line` with the words of `text`, starting each further line at `column`.
std::string wrap_help(std::string line, const std::string& text, std::size_t column) {
  std::string done;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (line.size() > column && line.size() + 1 + word.size() > help_width) {
      done += line + '\n';
      line.assign(column, ' ');
    }
    if (line.size() > column) line += ' ';
    line += word;
  }
  return done + line + '\n';
}

std::string help_entry(const std::string& term, const std::string& text, std::size_t column) {
  const std::string start = fmt::format("  {:{}}", term + "  ", column - 2);
  if (start.size() == column) return wrap_help(start, text, column);
  return fmt::format("  {}\n", term) + wrap_help(std::string(column, ' '), text, column);
}

std::string help_opening(const std::string& invocation, const About& about) {
  std::string text;
  for (const std::string& form : about.usage) {
    text += fmt::format("{:7}{} {}\n", text.empty() ? "Usage:" : "", invocation, form);
  }
  return text + '\n' + wrap_help("", about.description, 0);
}

std::string help_examples(const About& about) {
  std::string text = "\nExamples:\n";
  for (const Example& example : about.examples) text += fmt::format("  # {}\n  {}\n", example.purpose, example.line);
  return text;
}

}  // namespace

About about_program() {
  return {.name = "mpirewind",
          .summary = "Record an MPI run, replay it, and explain its hang",
          .usage = {"COMMAND [OPTIONS]", "COMMAND --help", "--version"},
          .description =
              "Records the MPI calls of an unmodified program, even if it hangs or is killed, and replays them inside "
              "SimGrid's SMPI. It says which rank and which line, why only at this size or cycle, and whether the "
              "program or the MPI library is at fault.",
          .examples = {{"Record a run, and end it after a minute without progress",
                        "mpirewind record -o run --hang-timeout 60 -- mpirun -n 4 ./app"},
                       {"Explain what happened, and what other sizes and orderings would do", "mpirewind check run"},
                       {"Do both, and confirm each hang on the real program", "mpirewind check -- mpirun -n 4 ./app"}}};
}

std::string synopsis_of(const Parameter& parameter) {
  std::string text = boost::replace_all_copy(parameter.names, ",", ", ");
  if (!parameter.value.empty()) text += ' ' + parameter.value;
  return parameter.positional() && parameter.repeatable ? text + "..." : text;
}

std::string program_help(std::span<const std::unique_ptr<Command>> commands) {
  const About program = about_program();
  std::string text = help_opening(program.name, program) + "\nCommands:\n";
  for (const auto& command : commands) {
    const About about = command->about();
    text += help_entry(about.name, about.summary, command_column);
  }
  return text + help_examples(program) +
         "\nExit status: 0 pass, 1 fail, 2 bad usage or input, 3 inconclusive, 4 a defect of mpirewind.\n";
}

std::string command_help(const About& about, const Options& options) {
  std::string text = help_opening("mpirewind " + about.name, about);
  std::string heading;
  for (const Parameter& parameter : options.parameters()) {
    const std::string wanted = parameter.positional() ? "Arguments" : parameter.heading;
    if (wanted != heading) text += fmt::format("\n{}:\n", heading = wanted);
    text += help_entry(synopsis_of(parameter), parameter.help, option_column);
  }
  return text + help_examples(about);
}

}  // namespace mpirewind
