// Reading JSON that may come from anywhere.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>

#include "traces/error.hpp"

namespace mpirewind {

// Unlike ordered_json, which copies its members as it grows, this is built and freed without recursion, at any depth.
using InputJson = nlohmann::json;

class NumberOutOfRange : public InputError {
 public:
  using InputError::InputError;
};

// The library's own conversion wraps, truncates and rounds in silence.
template <typename Integer>
Integer whole_number_in(const InputJson& json) {
  const bool fits = json.is_number_unsigned()
                        ? std::in_range<Integer>(json.get<std::uint64_t>())
                        : json.is_number_integer() && std::in_range<Integer>(json.get<std::int64_t>());
  if (!fits) throw NumberOutOfRange((json.is_number() ? json.dump() : "a value") + " is not a whole number in range");
  return json.get<Integer>();
}

}  // namespace mpirewind
