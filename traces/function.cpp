#include "traces/function.hpp"

#include <string>
#include <unordered_map>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

std::string lookup_key(std::string_view name) {
  const std::string key = lower_case(name);
  return key.starts_with("mpi_") ? key.substr(4) : key;
}

}  // namespace

std::optional<Function> find_function(std::string_view name) {
  static const auto by_key = [] {
    std::unordered_map<std::string, Function> functions;
    for (std::size_t row = 0; row < function_count; ++row) {
      functions.emplace(lookup_key(name_of(as<Function>(row))), as<Function>(row));
    }
    return functions;
  }();
  const auto found = by_key.find(lookup_key(name));
  return found == by_key.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace mpirewind
