// A command lives in a file of its own under tools/commands/. It keeps its options as members, describes them in
// declare(), and is made known by one line at the end of its file:
//
//   const Registration<ShowCommand> show_registration;
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tools/cli/options.hpp"

namespace mpirewind {

namespace exit_status {
constexpr int pass = 0;
constexpr int fail = 1;
constexpr int bad_input = 2;
constexpr int inconclusive = 3;
constexpr int defect = 4;
}  // namespace exit_status

struct Example {
  std::string purpose;  // a sentence without the full stop
  std::string line;     // starting with "mpirewind" or a launcher
};

struct About {
  std::string name;
  std::string summary;             // one line for the list of commands, without a full stop
  std::vector<std::string> usage;  // each form, after the name: "-o TRACE [OPTIONS] -- LAUNCHER ARGS..."
  std::string description;         // a paragraph, which the help wraps
  std::vector<Example> examples;
};

class Command {
 public:
  virtual ~Command() = default;

  virtual About about() const = 0;
  virtual void declare(Options& options) = 0;
  // Returns the exit status. Bad input throws InputError.
  virtual int run() = 0;
};

using CommandMaker = std::unique_ptr<Command> (*)();
void register_command(CommandMaker make);

// A fresh instance of each command, in the order of the help.
std::vector<std::unique_ptr<Command>> make_commands();

template <typename Concrete>
struct Registration {
  Registration() {
    register_command([]() -> std::unique_ptr<Command> { return std::make_unique<Concrete>(); });
  }
};

}  // namespace mpirewind
