#include "tools/cli/parser.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "traces/error.hpp"
#include "traces/text.hpp"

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

void refuse_extras(const Options& options, const std::vector<std::string>& extras) {
  std::vector<std::string_view> names;
  for (const Parameter& parameter : options.parameters()) {
    for (const std::string_view name : split(parameter.names, ',')) names.push_back(name);
  }
  for (const std::string& word : extras) {
    if (word == "--") continue;
    if (word.starts_with('-')) {
      const std::string name = word.substr(0, word.find('='));
      throw InputError(fmt::format("unknown option {}{}", in_quotes(name), did_you_mean(name, names)));
    }
    throw InputError(fmt::format("unexpected argument {}{}", in_quotes(word),
                                 options.launcher().words ? "; a command to run must follow '--'" : ""));
  }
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
    refuse_extras(options, parser.remaining());  // a misspelt option is the better explanation of a missing one
    throw InputError(error.what());
  }
  refuse_extras(options, parser.remaining());
}

}  // namespace mpirewind
