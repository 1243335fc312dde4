#include "traces/predefined.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <string>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

struct Elementary {
  std::string_view name;
  std::uint64_t size;
};

struct Compound {
  std::string_view name;
  std::string_view first;
  std::string_view second;
};

// clang-format off
constexpr auto elementary_types = std::to_array<Elementary>({
    {"byte", 1}, {"packed", 1}, {"char", 1}, {"signed_char", 1}, {"unsigned_char", 1}, {"wchar", 4}, {"short", 2},
    {"unsigned_short", 2}, {"int", 4}, {"unsigned", 4}, {"long", 8}, {"unsigned_long", 8}, {"long_long", 8},
    {"unsigned_long_long", 8}, {"float", 4}, {"double", 8}, {"long_double", 16}, {"c_bool", 1}, {"int8_t", 1},
    {"int16_t", 2}, {"int32_t", 4}, {"int64_t", 8}, {"uint8_t", 1}, {"uint16_t", 2}, {"uint32_t", 4}, {"uint64_t", 8},
    {"c_float_complex", 8}, {"c_double_complex", 16}, {"c_long_double_complex", 32}, {"aint", 8}, {"offset", 8},
    {"count", 8}, {"character", 1}, {"logical", 4}, {"integer", 4}, {"integer1", 1}, {"integer2", 2}, {"integer4", 4},
    {"integer8", 8}, {"real", 4}, {"real4", 4}, {"real8", 8}, {"real16", 16}, {"double_precision", 8}, {"complex", 8},
    {"double_complex", 16}, {"cxx_bool", 1}, {"cxx_float_complex", 8}, {"cxx_double_complex", 16},
    {"cxx_long_double_complex", 32}, {"complex8", 8}, {"complex16", 16}, {"complex32", 32}});

// The pairs of MPI_MINLOC (MPI 3.1 section 5.9.4), and synonyms, which have no second member.
constexpr auto compound_types = std::to_array<Compound>({
    {"float_int", "float", "int"}, {"double_int", "double", "int"}, {"long_int", "long", "int"},
    {"short_int", "short", "int"}, {"long_double_int", "long_double", "int"}, {"2int", "int", "int"},
    {"2real", "real", "real"}, {"2double_precision", "double_precision", "double_precision"},
    {"2integer", "integer", "integer"}, {"long_long_int", "long_long", ""}, {"c_complex", "c_float_complex", ""}});
// clang-format on

Datatype dense_type(std::string name, std::uint64_t size) {
  const auto extent = static_cast<std::int64_t>(size);
  return {.name = std::move(name), .size = {size}, .extent = extent, .true_extent = extent};
}

std::string mpi_spelling(std::string_view name) { return "MPI_" + boost::to_upper_copy(std::string(name)); }

std::optional<SignatureRun> element_named(std::string_view name) {
  const auto* const found = std::ranges::find(elementary_types, name, &Elementary::name);
  if (found == elementary_types.end()) return std::nullopt;
  return SignatureRun{mpi_spelling(name), {found->size}, 1};
}

// Lays the member out as a C structure would.
void add_member(Datatype& type, const SignatureRun& member) {
  const auto size = static_cast<std::int64_t>(member.element_size.count);
  const std::int64_t alignment = std::max(type.extent, size);
  type.size += member.element_size;
  type.true_extent = alignment + size;
  type.extent = 2 * alignment;
  if (type.signature.front() != member) type.signature.push_back(member);
}

}  // namespace

std::optional<Datatype> predefined_type(std::string_view name) {
  std::string key = lower_case(name);
  if (key.starts_with("mpi_")) key.erase(0, 4);
  const auto* const found = std::ranges::find(compound_types, key, &Compound::name);
  const Compound members = found == compound_types.end() ? Compound{key, key, ""} : *found;
  const auto first = element_named(members.first);
  if (!first) return std::nullopt;
  Datatype type = dense_type(mpi_spelling(key), first->element_size.count);
  type.signature.push_back(*first);
  if (const auto second = element_named(members.second)) add_member(type, *second);
  return type;
}

std::vector<std::string_view> predefined_type_names() {
  std::vector<std::string_view> names(elementary_types.size());
  std::ranges::transform(elementary_types, names.begin(), &Elementary::name);
  for (const Compound& type : compound_types) names.push_back(type.name);
  return names;
}

Datatype untyped_bytes() { return dense_type("untyped", 1); }

}  // namespace mpirewind
