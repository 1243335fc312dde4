// The words and numbers of SimGrid's format, as SimGrid 3.32 writes and reads them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "traces/function.hpp"

namespace mpirewind::simgrid_format {

// SimGrid writes `undefined_peer` for both MPI_ANY_SOURCE and MPI_PROC_NULL.
inline constexpr std::int64_t undefined_peer = -333;
inline constexpr std::int64_t any_tag = -444;
inline constexpr std::int64_t any_source = -555;
inline constexpr std::int64_t null_peer = -666;

inline constexpr std::int64_t derived_type = -1;
inline constexpr std::int64_t double_type = 0;
inline constexpr std::int64_t byte_type = 6;

// Which arguments an action takes.
enum class Grammar : std::uint8_t {
  init,
  finalize,
  compute,
  sleep,
  location,
  world_size,
  message,
  exchange,
  start,
  one_request,
  requests,
  collective,
  ignored,
  opaque,  // SimGrid leaves out the arguments that matter
};

struct Verb {
  std::string_view name;
  Grammar grammar;
  Function function = Function::Other;
  std::int64_t wait_tag = 0;  // by which `wait` names a nonblocking collective
};

// Ignores letter case. Null if there is none.
const Verb* find_verb(std::string_view name);
std::vector<std::string_view> verb_names();
// The name of a blocking collective that SimGrid can replay, or empty.
std::string_view collective_name(Function function);

// "int" for 1. Empty if MPI has no such type.
std::string_view type_name(std::int64_t id);
// In bytes, or nothing if SimGrid has no such id.
std::optional<std::int64_t> type_size(std::int64_t id);
std::optional<std::int64_t> type_id(std::string_view mpi_name);

}  // namespace mpirewind::simgrid_format
