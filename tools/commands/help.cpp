#include <fmt/core.h>

#include "tools/cli/command.hpp"
#include "tools/cli/dispatch.hpp"
#include "tools/cli/manual.hpp"
#include "tools/report/calls_page.hpp"
#include "tools/report/output_file.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

class HelpCommand : public Command {
 public:
  About about() const override {
    return {.name = "help",
            .summary = "Explain a command, or print the man page or the bash completion",
            .usage = {"[COMMAND]", "--as man|markdown|bash|calls"},
            .description = "Prints what --help prints, or the description of all commands in another form.",
            .examples = {{"Turn on completion in this shell", "source <(mpirewind help --as bash)"}}};
  }

  void declare(Options& options) override {
    options.argument("COMMAND", "The command to explain", command_);
    options
        .option("--as", "FORM", "man, markdown, bash for the completion script, or calls for the modelled MPI calls",
                form_)
        .suggestions = {"man", "markdown", "bash", "calls"};
  }

  int run() override {
    if (!form_) return command_ ? dispatch({*command_, "--help"}) : dispatch({"--help"});
    if (command_) throw InputError("--as describes all commands, so name none");
    write_output("-", in_form(*form_));
    return exit_status::pass;
  }

 private:
  static std::string in_form(const std::string& form) {
    if (form == "man") return man_page();
    if (form == "markdown") return markdown_reference();
    if (form == "bash") return bash_completion();
    if (form == "calls") return calls_page();
    throw InputError(fmt::format("--as: {} is not man, markdown, bash or calls", in_quotes(form)));
  }

  std::optional<std::string> command_;
  std::optional<std::string> form_;
};

const Registration<HelpCommand> help_registration;

}  // namespace
}  // namespace mpirewind
