#include "tools/cli/dispatch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tools/cli/command.hpp"
#include "tools/cli/help.hpp"
#include "tools/cli/parser.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

bool asks_for_help(const std::string& word) { return word == "--help" || word == "-h"; }

int run_command(Command& command, const std::vector<std::string>& words) {
  Options options;
  command.declare(options);
  if (std::any_of(words.begin(), std::ranges::find(words, "--"), asks_for_help)) {
    fmt::print("{}", command_help(command.about(), options));
    return exit_status::pass;
  }
  try {
    parse_options(options, words);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} (see mpirewind {} --help)", error.what(), command.about().name));
  }
  return command.run();
}

}  // namespace

int dispatch(const std::vector<std::string>& words) {
  if (words.empty()) throw InputError("a command is needed, such as record or check (see mpirewind --help)");
  const std::string& first = words.front();
  if (first == "--version") {
    fmt::print("mpirewind {}\n", MPIREWIND_VERSION);
    return exit_status::pass;
  }
  const auto commands = make_commands();
  if (asks_for_help(first)) {
    fmt::print("{}", program_help(commands));
    return exit_status::pass;
  }
  std::vector<std::string> names;
  for (const auto& command : commands) {
    names.push_back(command->about().name);
    if (names.back() == first) return run_command(*command, {words.begin() + 1, words.end()});
  }
  throw InputError(
      fmt::format("unknown command {}{} (see mpirewind --help)", in_quotes(first), did_you_mean(first, names)));
}

}  // namespace mpirewind
