// The whole numbers that a source file gives names to.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "traces/log/code_lines.hpp"

namespace mpirewind {

// By a `#define`, or by the one assignment to a name whose address is never taken.
class Constants {
 public:
  Constants(std::string_view text, Language language);

  // A number stands for itself.
  std::optional<std::int64_t> value_of(const std::string& word) const;

 private:
  void read(std::string_view line);
  void set(const std::string& name, std::optional<std::int64_t> value);

  std::map<std::string, std::optional<std::int64_t>> values_;
};

// Whether it is written in capitals, and is no handle.
bool is_named_constant(const std::string& name);

}  // namespace mpirewind
