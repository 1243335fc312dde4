#include "models/words.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

std::string folded_word(std::string_view word) {
  std::string folded = lower_case(word);
  std::ranges::replace(folded, '_', '-');
  return folded;
}

}  // namespace

std::optional<std::size_t> find_word(std::string_view word, std::span<const std::string_view> choices) {
  auto found = std::ranges::find(choices, word);
  if (found == choices.end()) found = std::ranges::find(choices, folded_word(word), folded_word);
  if (found == choices.end()) return std::nullopt;
  return static_cast<std::size_t>(found - choices.begin());
}

std::string hint_for(std::string_view word, std::span<const std::string_view> choices) {
  std::string hint = did_you_mean(word, choices);
  if (hint.empty() && !choices.empty()) hint = fmt::format("; expected one of {}", fmt::join(choices, ", "));
  return hint;
}

}  // namespace mpirewind
