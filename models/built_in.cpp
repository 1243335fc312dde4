#include "models/built_in.hpp"

#include <algorithm>
#include <array>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

using std::string_view_literals::operator""sv;

struct BuiltIn {
  ModelKind kind;
  std::string_view name;
  std::string_view text;
};

constexpr std::array built_ins{
#include "built_in.inc"
};

}  // namespace

std::vector<std::string_view> built_in_names(ModelKind kind) {
  std::vector<std::string_view> names;
  for (const BuiltIn& model : built_ins) {
    if (model.kind == kind) names.push_back(model.name);
  }
  std::ranges::sort(names);
  return names;
}

std::optional<std::string_view> built_in_text(ModelKind kind, std::string_view name) {
  for (const BuiltIn& model : built_ins) {
    if (model.kind == kind && equals_ignoring_case(model.name, name)) return model.text;
  }
  return std::nullopt;
}

}  // namespace mpirewind
