// Values on their way from a ChildProcess to its parent. Both are one executable, so the bytes need no version.
#pragma once

#include <boost/preprocessor/repetition.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <filesystem>
#include <optional>
#include <sstream>
#include <string>

#include "sim/program/program.hpp"

namespace mpirewind {

namespace child_result {

struct AnyField {
  template <typename Field>
  operator Field&() const&&;  // NOLINT(google-explicit-constructor)
};

template <typename Struct, typename... Fields>
constexpr std::size_t field_count() {
  if constexpr (requires { Struct{Fields{}..., AnyField{}}; }) {
    return field_count<Struct, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

}  // namespace child_result

// Tells cereal the fields of any plain struct of ours, so that none has to list them.
template <typename Archive, typename Struct>
requires std::is_aggregate_v<Struct>
void serialize(Archive& archive, Struct& value) {
  if constexpr (std::is_trivially_copyable_v<Struct>) {
    archive(cereal::binary_data(&value, sizeof value));
  }
#define MPIREWIND_WITH_FIELDS(z, count, unused)                        \
  else if constexpr (child_result::field_count<Struct>() == (count)) { \
    auto& [BOOST_PP_ENUM_PARAMS(count, field)] = value;                \
    archive(BOOST_PP_ENUM_PARAMS(count, field));                       \
  }
  BOOST_PP_REPEAT_FROM_TO(1, 32, MPIREWIND_WITH_FIELDS, )
#undef MPIREWIND_WITH_FIELDS
  else {
    static_assert(sizeof(Struct) == 0, "the struct has too many fields");
  }
}

// The parent has the child's program already, and puts it back.
template <typename Archive>
void serialize(Archive& /*archive*/, Program& /*program*/) {}

template <typename Value>
std::string pack(const Value& value) {
  std::ostringstream bytes;
  cereal::BinaryOutputArchive{bytes}(value);
  return std::move(bytes).str();
}

template <typename Value>
Value unpack(std::string packed) {
  std::istringstream bytes(std::move(packed));
  Value value;
  cereal::BinaryInputArchive{bytes}(value);
  return value;
}

}  // namespace mpirewind

namespace cereal {

// In place of cereal's own, whose emplace() Clang refuses for a nested struct with default member initializers.
template <typename Archive, typename Value>
void serialize(Archive& archive, std::optional<Value>& value) {
  bool is_set = value.has_value();
  archive(is_set);
  if (is_set != value.has_value()) value = is_set ? std::optional(Value{}) : std::nullopt;
  if (is_set) archive(*value);
}

template <typename Archive, std::same_as<std::filesystem::path> Path>
void serialize(Archive& archive, Path& path) {
  std::string text = path;
  archive(text);
  path = text;
}

}  // namespace cereal
