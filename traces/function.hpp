// The MPI functions that a trace can hold, generated from the table in functions.def.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "traces/semantics.hpp"
#include "traces/units.hpp"

namespace mpirewind {

// The numbers change as the table grows, so a stored file lists the names of the functions that it uses.
enum class Function : std::uint16_t {
#define MPIREWIND_FUNCTION(name, ...) name,
#include "traces/functions.def"
#undef MPIREWIND_FUNCTION
};

// The vocabulary in which the table's rows are written.
namespace function_table {

using enum Action;
using enum Form;
using enum SendMode;
using enum Quantifier;
using enum Object;

constexpr Semantics does(Action action, Form form = blocking) { return {.action = action, .form = form}; }
constexpr Semantics sends(Form form, SendMode mode) { return {.action = send, .form = form, .mode = mode}; }
constexpr Semantics completes(Form form, Quantifier quantifier) {
  return {.action = complete, .form = form, .quantifier = quantifier};
}
constexpr Semantics inspects(Quantifier quantifier) {
  return {.action = inspect, .form = poll, .quantifier = quantifier};
}
constexpr Semantics collects(Form form, Pattern pattern) {
  return {.action = collective, .form = form, .pattern = pattern};
}
constexpr Semantics makes_comm(Action action, Form form = blocking) {
  return {.action = action, .form = form, .pattern = Pattern::barrier, .makes = communicator};
}
constexpr Semantics opens(Object object) {
  return {.action = collective, .pattern = Pattern::barrier, .makes = object};
}
constexpr Semantics closes(Object object, Pattern pattern) {
  return {.action = collective, .pattern = pattern, .frees = object};
}
constexpr Semantics acquires(Object object) { return {.action = acquire, .makes = object}; }
constexpr Semantics releases(Object object) { return {.action = release, .frees = object}; }

inline constexpr std::array meanings{
#define MPIREWIND_FUNCTION(name, meaning, ...) meaning,
#include "traces/functions.def"
#undef MPIREWIND_FUNCTION
};

inline constexpr std::array<std::string_view, meanings.size()> names{
#define MPIREWIND_FUNCTION(name, ...) "MPI_" #name,
#include "traces/functions.def"
#undef MPIREWIND_FUNCTION
};

}  // namespace function_table

inline constexpr std::size_t function_count = function_table::meanings.size();

constexpr const Semantics& semantics(Function function) { return function_table::meanings[index(function)]; }

// The name in the C binding, such as "MPI_Send".
constexpr std::string_view name_of(Function function) { return function_table::names[index(function)]; }

// Where one side of a v or w collective lists its counts, the other passes a plain count, so the name has to tell.
constexpr bool is_v_or_w_form(Function function) {
  std::string_view name = name_of(function);
  if (name.ends_with("_init")) name.remove_suffix(std::string_view("_init").size());
  return name.ends_with('v') || name.ends_with('w');
}

// Whether they are MPI_Aint in its plain form too.
constexpr bool has_wide_displacements(Function function) {
  return function == Function::Neighbor_alltoallw || function == Function::Ineighbor_alltoallw ||
         function == Function::Neighbor_alltoallw_init;
}

// The call that begins the split collective which `end` ends. It is the row before.
constexpr Function begin_of(Function end) { return as<Function>(index(end) - 1); }

// What a call's `comm` is: a communicator, a window or a file.
constexpr Object object_called_on(Function function) {
  const Semantics& meaning = semantics(function);
  if (meaning.action == Action::collective && meaning.makes != Object::none) return Object::communicator;
  if (meaning.action == Action::window_access || name_of(function).starts_with("MPI_Win_")) return Object::window;
  return name_of(function).starts_with("MPI_File_") ? Object::file : Object::communicator;
}

// Ignores letter case, and takes the name with or without "MPI_".
std::optional<Function> find_function(std::string_view name);

}  // namespace mpirewind
