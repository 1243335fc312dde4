#include "tools/cli/manual.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "tools/cli/help.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr std::string_view man_page_ending = R"(.SH EXIT STATUS
For replay, check, confirm and merge:
.TP
.B 0
Pass: no error. Warnings may stand.
.TP
.B 1
Fail: an error was observed, predicted or confirmed.
.TP
.B 2
Bad usage or input.
.TP
.B 3
Inconclusive: no error, but the trace is unfinished or damaged, or a possible finding is left to settle.
.TP
.B 4
A defect of mpirewind.
.PP
record passes on the status of the program, or gives 124 if it ended a hung job.
.SH ENVIRONMENT
.TP
.B NO_COLOR
If set, reports have no colour even on a terminal.
.TP
.B MPIREWIND_DIR
Where the recorder writes when it is used alone, through LD_PRELOAD=libmpirewind.so.
.SH SEE ALSO
The manual in share/doc/mpirewind under the prefix of this installation.
)";

// The shell supplies file names wherever this function offers nothing.
constexpr std::string_view completion_frame = R"sh(# Bash completion for mpirewind.
_mpirewind() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} choices=
  COMPREPLY=()
  [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " == *" -- "* ]] && return 0
  if ((COMP_CWORD == 1)); then
    choices='{}--help --version'
  else
    case ${{COMP_WORDS[1]}}:$before:$word in
{}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}}
complete -o default -F _mpirewind mpirewind
)sh";

template <typename Visit>
void for_each_command(Visit visit) {
  for (const auto& command : make_commands()) {
    Options options;
    command->declare(options);
    visit(command->about(), options);
  }
}

std::string roff(std::string text) {
  boost::replace_all(text, "\\", "\\e");
  boost::replace_all(text, "-", "\\-");
  boost::replace_all(text, "'", "\\(aq");
  return "\\&" + text;
}

std::string roff_opening(const std::string& invocation, const About& about) {
  std::string text;
  for (const std::string& form : about.usage) text += fmt::format("\\fB{}\\fR {}\n.br\n", invocation, roff(form));
  return text;
}

std::string roff_examples(const About& about) {
  std::string text;
  for (const Example& example : about.examples) {
    text += fmt::format(".PP\n{}:\n.RS\n{}\n.RE\n", roff(example.purpose), roff(example.line));
  }
  return text;
}

std::string markdown_cell(std::string text) {
  boost::replace_all(text, "|", "\\|");
  return text;
}

}  // namespace

std::string man_page() {
  const About program = about_program();
  std::string page = fmt::format(
      ".TH MPIREWIND 1 \"\" \"mpirewind {}\"\n.ad l\n.nh\n.SH NAME\nmpirewind \\- {}\n.SH SYNOPSIS\n{}.SH "
      "DESCRIPTION\n{}\n{}"
      ".SH COMMANDS\n",
      MPIREWIND_VERSION, program.summary, roff_opening(program.name, program), roff(program.description),
      roff_examples(program));
  for_each_command([&](const About& about, const Options& options) {
    page += fmt::format(".SS {}\n{}.PP\n{}\n", about.name, roff_opening("mpirewind " + about.name, about),
                        roff(about.description));
    for (const Parameter& parameter : options.parameters()) {
      page += fmt::format(".TP\n\\fB{}\\fR\n{}.\n", roff(synopsis_of(parameter)), roff(parameter.help));
    }
    page += roff_examples(about);
  });
  return page + std::string(man_page_ending);
}

std::string markdown_reference() {
  std::string contents;
  std::string sections;
  for_each_command([&](const About& about, const Options& options) {
    contents += fmt::format("| [`{0}`](#{0}) | {1} |\n", about.name, about.summary);
    sections += fmt::format("\n## {}\n\n```text\n", about.name);
    for (const std::string& form : about.usage) sections += fmt::format("mpirewind {} {}\n", about.name, form);
    sections += fmt::format("```\n\n{}\n\n| Option | Meaning |\n| --- | --- |\n", about.description);
    for (const Parameter& parameter : options.parameters()) {
      sections += fmt::format("| `{}` | {} |\n", markdown_cell(synopsis_of(parameter)), markdown_cell(parameter.help));
    }
    sections += "\n```sh\n";
    for (const Example& example : about.examples) sections += fmt::format("# {}\n{}\n", example.purpose, example.line);
    sections += "```\n";
  });
  return "# Commands\n\nThis page is the output of `mpirewind help --as markdown`. Verdicts, exit statuses and report "
         "formats are in\n[Reports](reports.md).\n\n| Command | Job |\n| --- | --- |\n" +
         contents + sections;
}

std::string bash_completion() {
  std::string commands;
  std::string cases;
  for_each_command([&](const About& about, const Options& options) {
    commands += about.name + ' ';
    std::string names;
    for (const Parameter& parameter : options.parameters()) {
      if (parameter.positional()) continue;
      const std::string_view name = split(parameter.names, ',').back();
      names += fmt::format("{} ", name);
      if (parameter.suggestions.empty()) continue;
      cases += fmt::format("      {}:{}:*) choices='{}' ;;\n", about.name, name, fmt::join(parameter.suggestions, " "));
    }
    cases += fmt::format("      {}:*:-*) choices='{}--help' ;;\n", about.name, names);
  });
  return fmt::format(completion_frame, commands, cases);
}

}  // namespace mpirewind
