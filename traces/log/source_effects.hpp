// What one statement calls and writes, as far as its tokens show.
#pragma once

#include <optional>

#include "traces/log/source_flow.hpp"

namespace mpirewind {

SourceFlow::Effects effects_in(Tokens statement, Language language);

// The place that these tokens end in, such as `table[key].comm` or `*slot`.
std::optional<SourceFlow::Write> place_ending(Tokens tokens, Language language);
// Up to a comma, a semicolon or a bracket that closes around it.
Tokens first_expression(Tokens tokens);

}  // namespace mpirewind
