// The vocabulary of the table's parameter column, and where each function has the parameter of each role.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <initializer_list>

#include "traces/function.hpp"
#include "traces/recorder/library.hpp"

namespace mpirewind::recorder {

enum class Role : std::uint8_t {
  _,       // passed on unread
  buffer,  // the one that may be MPI_IN_PLACE
  base,    // an address that is told only from null and MPI_BUFFER_AUTOMATIC
  count,   // of both halves
  type,    // of both halves, or the one that a datatype is made from
  send_count,
  send_counts,
  send_displacements,
  send_type,
  send_types,
  dest,
  send_tag,
  receive_count,
  receive_counts,
  receive_displacements,
  receive_type,
  receive_types,
  source,
  receive_tag,
  root,
  op,
  comm,
  window,
  file,
  bridge,  // the second communicator of MPI_Intercomm_create
  group,
  remote_group,
  session,  // points to it
  of_session,
  of_comm,  // or window, of which only the session matters
  of_file,
  object,  // points to the handle that the call uses up or changes
  made,    // points to where the new handle goes
  new_request,
  request,   // by value
  requests,  // points to `length` of them, or to one
  length,
  flag,
  done,  // points to how many requests completed
  indices,
  status,
  statuses,
  value,  // an integer whose meaning depends on the action
  assertion,
  partition_size,  // an MPI_Count
  last_partition,
  partitions,    // `length` ints
  displacement,  // in a window or a file
  window_size,
  window_unit,
  compared,       // points to what MPI_Compare_and_swap expects
  attribute,      // points to where the value of an attribute goes
  agreed,         // an int that all members must pass alike
  agreed_offset,  // likewise an MPI_Offset
  agreed_flag,    // a logical
  agreed_array,   // `length` ints
  agreed_flags,   // a logical for each dimension
  sources,        // of a graph's edges
  edges,          // their destinations
  name,           // a port, a service, a command or a tag
  commands,
  error_codes,
  lent_type,  // points to where the library puts a datatype that the program did not construct
  second_lent_type,
  lent_types,
};

struct Signature {
  static constexpr std::int8_t absent = -1;

  std::array<std::int8_t, index(Role::lent_types) + 1> position{};

  std::uint32_t telling = 0;  // a bit for each position whose word decides what is logged

  constexpr Signature(std::initializer_list<Role> roles) {
    position.fill(absent);
    std::int8_t at = 0;
    for (const Role role : roles) {
      position[index(role)] = at;
      if (role == Role::count) position[index(Role::send_count)] = position[index(Role::receive_count)] = at;
      if (role == Role::type) position[index(Role::send_type)] = position[index(Role::receive_type)] = at;
      if (role != Role::_ && role != Role::requests && role != Role::new_request) telling |= 1U << at;
      ++at;
    }
  }
};

inline constexpr auto signatures = [] {
  using enum Role;
  return std::array<Signature, function_count>{
#define MPIREWIND_FUNCTION(name, meaning, bindings, ...) Signature{__VA_ARGS__},
#include "traces/functions.def"
#undef MPIREWIND_FUNCTION
  };
}();

// One of the names of a function.
struct Binding {
  Function function;
  bool profiling;  // PMPI_ in place of MPI_
  bool large;      // with the suffix _c, and 64-bit counts
  std::atomic<Entry> real{};
  std::atomic<bool> called{};
};

}  // namespace mpirewind::recorder
