// Reading JSON that may come from anywhere.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>

#include "traces/error.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {

// Unlike ordered_json, which copies its members as it grows, this is built and freed without recursion, at any depth.
using InputJson = nlohmann::json;

class NumberOutOfRange : public InputError {
 public:
  using InputError::InputError;
};

// The library's own conversion wraps, truncates and rounds in silence. Some tools write 1 back as 1.0.
template <typename Integer>
Integer whole_number_in(const InputJson& json) {
  if (json.is_number_unsigned() && std::in_range<Integer>(json.get<std::uint64_t>())) return json.get<Integer>();
  const std::string text = json.is_structured() ? json.type_name() : json.dump();
  if (const auto whole = parse_integer(text); whole && std::in_range<Integer>(*whole))
    return static_cast<Integer>(*whole);
  throw NumberOutOfRange(in_quotes(text) + " is not a whole number in range");
}

// Without the "[json.exception.NAME] " that the library puts first.
inline std::string complaint_of(const InputJson::exception& error) {
  const std::string_view message = error.what();
  return printable(message.substr(message.find(' ') + 1));
}

}  // namespace mpirewind
