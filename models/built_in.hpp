// The model files of libraries/ and fabrics/, as they were compiled in. Each is parsed only when it is asked for.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace mpirewind {

enum class ModelKind : std::uint8_t { libraries, fabrics };

// In alphabetical order.
std::vector<std::string_view> built_in_names(ModelKind kind);

// The TOML text of a built-in model. Letter case is ignored.
std::optional<std::string_view> built_in_text(ModelKind kind, std::string_view name);

// A built-in library is named FAMILY-RELEASE, and on another layer than its usual one FAMILY-RELEASE-LAYER.
inline std::string_view without_layer(std::string_view name) {
  return name.substr(0, name.find('-', name.find('-') + 1));
}

}  // namespace mpirewind
