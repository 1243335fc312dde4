// The line of a text trace that says how a process ended, such as "signalled SIGSEGV @solve.c:12".
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "traces/formats/text/declarations.hpp"

namespace mpirewind::text_format {

// A stopped process has been quiet for long, and so is hung, unless its line says otherwise.
Ending usual_ending(Fate fate);

// Nothing if the words are no such line.
std::optional<Ending> read_ending(const std::vector<Word>& words, Scope& scope);
std::string ending_line(const Ending& ending, const Vocabulary& vocabulary);

}  // namespace mpirewind::text_format
