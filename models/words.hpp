// Words that name one of a few choices in a model file or a fault.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace mpirewind {

// The position of `word` among the choices. Letter case does not count, and '-' is as good as '_'.
std::optional<std::size_t> find_word(std::string_view word, std::span<const std::string_view> choices);

// The end of an error message: "; did you mean 'crash'?", or else "; expected one of crash, pause, slow".
std::string hint_for(std::string_view word, std::span<const std::string_view> choices);

}  // namespace mpirewind
