#include "tools/cli/command.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace mpirewind {
namespace {

// The order in which a newcomer needs them. Any other follows by name.
constexpr std::array<std::string_view, 14> help_order = {"record", "status",  "check",       "replay",   "confirm",
                                                         "rerun",  "sweep",   "extrapolate", "merge",    "show",
                                                         "diff",   "convert", "models",      "calibrate"};

std::vector<CommandMaker>& command_makers() {
  static std::vector<CommandMaker> makers;
  return makers;
}

auto place_in_help(const std::unique_ptr<Command>& command) {
  std::string name = command->about().name;
  const auto place = std::ranges::find(help_order, name) - help_order.begin();
  return std::pair(place, std::move(name));
}

}  // namespace

void register_command(CommandMaker make) { command_makers().push_back(make); }

std::vector<std::unique_ptr<Command>> make_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const CommandMaker make : command_makers()) commands.push_back(make());
  std::ranges::sort(commands, {}, place_in_help);
  return commands;
}

}  // namespace mpirewind
