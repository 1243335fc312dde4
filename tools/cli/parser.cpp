#include "tools/cli/parser.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "traces/error.hpp"

namespace mpirewind {
namespace {

void add_parameter(CLI::App& parser, const Parameter& parameter) {
  if (parameter.flag()) {
    parser.add_flag_callback(parameter.names, [&parameter] { parameter.read(""); })->disable_flag_override();
    return;
  }
  const auto read_all = [&parameter](const CLI::results_t& words) {
    const std::string name = parameter.names.substr(parameter.names.rfind(',') + 1);
    if (words.size() > 1 && !parameter.repeatable) throw InputError(fmt::format("{} is given more than once", name));
    for (const std::string& word : words) {
      // Otherwise `--json --html page` would write a file named "--html".
      if (word.starts_with("--"))
        throw InputError(fmt::format("{} needs its {} before {}", name, parameter.value, word));
      try {
        parameter.read(word);
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {}", name, error.what()));
      }
    }
    return true;
  };
  CLI::Option* const option = parser.add_option(parameter.names, read_all);
  option->type_name(parameter.value)->required(parameter.required)->take_all();
  if (parameter.positional() && parameter.repeatable) option->expected(1, -1)->allow_extra_args();
}

// Moves what follows "--" out of `words`, so that the parser never sees the launcher's own options.
void take_launcher(const LauncherParameter& launcher, std::vector<std::string>& words) {
  if (launcher.words == nullptr) return;
  const auto dashes = std::ranges::find(words, "--");
  if (dashes == words.end()) {
    if (launcher.required) throw InputError("the command to run must follow '--', as in: -- mpirun -n 4 ./app");
    return;
  }
  if (dashes + 1 == words.end()) throw InputError("no command to run follows '--'");
  launcher.words->assign(dashes + 1, words.end());
  words.erase(dashes, words.end());
}

}  // namespace

void parse_options(const Options& options, std::vector<std::string> words) {
  take_launcher(options.launcher(), words);
  CLI::App parser;
  parser.set_help_flag();
  parser.allow_extras();
  for (const Parameter& parameter : options.parameters()) add_parameter(parser, parameter);
  std::ranges::reverse(words);
  try {
    parser.parse(words);
  } catch (const CLI::ParseError& error) {
    throw InputError(error.what());
  }
  for (const std::string& word : parser.remaining()) {
    if (word == "--") continue;
    throw InputError(fmt::format("{} '{}'", word.starts_with('-') ? "unknown option" : "unexpected argument", word));
  }
}

}  // namespace mpirewind
