// One MPI call: what was asked, and apart from that, what happened. A Call is a plain value without padding, so that
// equal calls are equal bytes and a loop can store each once. Action, in semantics.hpp, says which fields a function
// uses; the others keep their defaults, as do arguments that MPI calls insignificant at this process.
#pragma once

#include <cstdint>
#include <type_traits>

#include "traces/function.hpp"
#include "traces/units.hpp"

namespace mpirewind {

// The sending or the receiving half of a call.
//
// In a collective, `count` is what goes to or comes from one member. Both halves are filled wherever data flows, with
// MPI_IN_PLACE resolved: a Bcast has `send` at the root and `receive` elsewhere, a Reduce has `send` everywhere and
// `receive` at the root. A reduce-scatter has each member's share in `send` and its own in `receive`.
struct Side {
  std::int64_t count = 0;
  Rank peer = Rank::none;
  Tag tag = Tag::none;
  TypeId type = TypeId::none;
  ListId counts = ListId::none;  // in place of count: one for each member or neighbour
  ListId types = ListId::none;   // in place of type: likewise
  ListId peers = ListId::none;   // the neighbours of a neighbourhood collective, as ranks; see also Variant

  friend bool operator==(const Side&, const Side&) = default;
};

// The message that a wildcard receive or a probe met.
struct Status {
  Rank source = Rank::none;
  Tag tag = Tag::none;
  Bytes size;

  friend bool operator==(const Status&, const Status&) = default;
};

enum class Outcome : std::uint8_t {
  returned,
  empty,       // a poll that found nothing
  rejected,    // the library reported `error`, whether it then returned or aborted
  unfinished,  // entered and never left; results are absent
};

// MPI's error classes, as far as reports tell them apart. Their numbers differ between libraries.
enum class ErrorClass : std::uint8_t {
  none,
  buffer,
  count,
  type,
  tag,
  comm,
  rank,
  request,
  root,
  group,
  op,
  topology,
  argument,
  truncate,
  no_memory,
  internal,
  spawn,
  port,
  name,
  window,
  synchronisation,
  file,
  other,
  injected,  // no class of MPI's: a fault made the call fail, and the library never saw it
};

enum class Reduction : std::uint8_t {
  none,
  null,
  user,
  max,
  min,
  sum,
  prod,
  land,
  band,
  lor,
  bor,
  lxor,
  bxor,
  minloc,
  maxloc,
  replace,
  no_op,
};

// As in MPI_MODE_NOCHECK. The numbers are ours, and files store them.
enum class Assertion : std::uint8_t { nocheck, nostore, noput, noprecede, nosucceed, other };

// What a synchronisation call on a window asserts. If that was not recorded, it has none, and is not known().
struct Assertions {
  static constexpr std::uint8_t known_bit = 0x80;

  std::uint8_t bits = 0;

  static constexpr Assertions none() { return {known_bit}; }
  constexpr bool known() const { return (bits & known_bit) != 0; }
  constexpr bool has(Assertion assertion) const { return (bits >> raw(assertion) & 1U) != 0; }
  constexpr void add(Assertion assertion) { bits |= known_bit | 1U << raw(assertion); }
  friend bool operator==(Assertions, Assertions) = default;
};

// What was passed as the address of a buffer. Files store these numbers.
enum class Address : std::uint8_t {
  unknown,
  memory,
  null,
  automatic,  // MPI_BUFFER_AUTOMATIC
};

inline constexpr std::int64_t no_displacement = INT64_MIN;

// New fields go at the end, where files that lack them read their defaults.
struct Call {
  Function function = Function::Other;
  Outcome outcome = Outcome::returned;
  ErrorClass error = ErrorClass::none;
  Reduction reduction = Reduction::none;
  bool status_ignored = false;  // the program passed MPI_STATUS_IGNORE or MPI_STATUSES_IGNORE
  bool in_place = false;
  bool uncommitted = false;  // a datatype was passed before MPI_Type_commit
  SiteId site = SiteId::none;
  Handle comm = Handle::none;
  Handle handle = Handle::none;
  Handle made = Handle::none;
  Handle request = Handle::none;  // none if the call never returned
  Rank root = Rank::none;
  ListId items = ListId::none;
  ListId results = ListId::none;
  TextId text = TextId::none;
  ListId usage = ListId::none;  // if sampled after this call: see traces/usage.hpp
  std::int64_t value = 0;
  Side send;
  Side receive;
  Status status;
  ListId agreed = ListId::none;  // of a collective: the further arguments that all members must pass alike
  Assertions assertions;
  bool large_counts = false;  // the form with the suffix _c was called
  Address base = Address::unknown;
  bool empty_group = false;  // the group that was passed, or both lists of edges, are known to be empty
  std::int64_t displacement = no_displacement;  // in a target's window, or the offset in a file
  // Of a v or w collective: one for each of send.counts, and then of receive.counts. Of a call that makes a window: its
  // size in bytes, its unit of displacement, and the three numbers of each WindowOverlap.
  ListId displacements = ListId::none;
  ListId conflicts = ListId::none;  // see traces/buffer_conflicts.hpp

  friend bool operator==(const Call&, const Call&) = default;
};
static_assert(std::has_unique_object_representations_v<Call>);

constexpr bool was_made_to_fail(const Call& call) { return call.error == ErrorClass::injected; }

// Whether the call leaves its process with no use of MPI, unless it opens another session.
constexpr bool ends_mpi(const Call& call) {
  const Semantics& meaning = semantics(call.function);
  return meaning.action == Action::finalize || (meaning.variant == Variant::closes_session && call.value == 0);
}

// For a call that locks a window.
constexpr bool locks_exclusively(const Call& lock) { return lock.value == 1; }

// Under a lock. A local flush completes only what has been fetched.
constexpr bool completes_accesses(const Semantics& meaning) {
  return meaning.action == Action::window_unlock || meaning.variant == Variant::flush;
}
constexpr bool is_local_flush(Function function) {
  return function == Function::Win_flush_local || function == Function::Win_flush_local_all;
}

// Whether a one-sided access is none of the accumulates, which are atomic.
constexpr bool is_put_or_get(Function access) {
  return access == Function::Put || access == Function::Rput || access == Function::Get || access == Function::Rget;
}

// These two are for a one-sided access. One that fetches and adds does both.
constexpr bool updates_window(const Call& access) {
  return access.function != Function::Get && access.function != Function::Rget && access.reduction != Reduction::no_op;
}
constexpr bool fetches(Function access) {
  return access != Function::Put && access != Function::Rput && access != Function::Accumulate &&
         access != Function::Raccumulate;
}

// What a Wait or Test call learned about one request. A call lists each request that an any or some form returned,
// and in every form each wildcard receive and each cancelled request. Trace::completions() reads them.
struct Completion {
  std::uint32_t position = 0;  // in the call's items
  Status status;               // for a wildcard receive
  bool cancelled = false;

  friend bool operator==(const Completion&, const Completion&) = default;
};

}  // namespace mpirewind
