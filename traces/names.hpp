// The names of a trace's enumerations. Files store these, since numbers shift as an enumeration grows.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

template <typename Enum>
inline constexpr std::array<std::string_view, 0> names_of{};

template <>
inline constexpr auto names_of<Outcome> = std::to_array<std::string_view>({"returned", "empty", "rejected",
                                                                           "unfinished"});

template <>
inline constexpr auto names_of<Fate> = std::to_array<std::string_view>({"exited", "signalled", "vanished", "stopped",
                                                                        "unknown"});

// As in MPI_ERR_BUFFER.
template <>
inline constexpr auto names_of<ErrorClass> = std::to_array<std::string_view>(
    {"none",  "buffer", "count", "type",     "tag",      "comm",     "rank",   "request",
     "root",  "group",  "op",    "topology", "arg",      "truncate", "no_mem", "intern",
     "spawn", "port",   "name",  "win",      "rma_sync", "file",     "other",  "injected"});

// As in MPI_SUM.
template <>
inline constexpr auto names_of<Reduction> = std::to_array<std::string_view>({"none", "null", "user", "max", "min",
                                                                             "sum", "prod", "land", "band", "lor",
                                                                             "bor", "lxor", "bxor", "minloc", "maxloc",
                                                                             "replace", "no_op"});

// As in MPI_MODE_NOCHECK.
template <>
inline constexpr auto names_of<Assertion> = std::to_array<std::string_view>({"nocheck", "nostore", "noput", "noprecede",
                                                                             "nosucceed", "other"});

template <>
inline constexpr auto names_of<Address> = std::to_array<std::string_view>({"unknown", "memory", "null", "automatic"});

static_assert(names_of<Assertion>.size() == index(Assertion::other) + 1);
static_assert(names_of<Address>.size() == index(Address::automatic) + 1);
static_assert(names_of<Outcome>.size() == index(Outcome::unfinished) + 1);
static_assert(names_of<Fate>.size() == index(Fate::unknown) + 1);
static_assert(names_of<ErrorClass>.size() == index(ErrorClass::injected) + 1);
static_assert(names_of<Reduction>.size() == index(Reduction::no_op) + 1);

template <typename Enum>
constexpr std::string_view word_for(Enum value) {
  return names_of<Enum>[index(value)];
}

inline std::vector<std::string_view> words_for(Assertions assertions) {
  std::vector<std::string_view> words;
  for (std::size_t bit = 0; bit < names_of<Assertion>.size(); ++bit) {
    if (assertions.has(as<Assertion>(bit))) words.push_back(names_of<Assertion>[bit]);
  }
  return words;
}

template <typename Enum>
std::optional<Enum> find_named(std::string_view name) {
  const auto found = std::ranges::find(names_of<Enum>, name);
  return found == names_of<Enum>.end() ? std::nullopt : std::optional(as<Enum>(found - names_of<Enum>.begin()));
}

}  // namespace mpirewind
