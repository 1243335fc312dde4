// The quantities and names that every layer shares. Each has its own type, so that a rank cannot be passed for a
// process, nor a count for a size. The recorder includes this file, so nothing here may need the C++ runtime.
#pragma once

#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace mpirewind {

using Duration = std::chrono::nanoseconds;

struct Bytes {
  std::uint64_t count = 0;

  static constexpr Bytes unlimited() { return {UINT64_MAX}; }
  friend constexpr auto operator<=>(Bytes, Bytes) = default;
  friend constexpr Bytes operator+(Bytes left, Bytes right) { return {left.count + right.count}; }
  friend constexpr Bytes operator-(Bytes left, Bytes right) { return {left.count - right.count}; }
  friend constexpr Bytes operator*(Bytes size, std::uint64_t factor) { return {size.count * factor}; }
  constexpr Bytes& operator+=(Bytes other) { return *this = *this + other; }
  constexpr Bytes& operator-=(Bytes other) { return *this = *this - other; }
};

// A rank in some communicator, as the program passed it. The named values lie far from anything that a program passes
// by mistake, so that a rank of -5 stays -5 and can be reported.
enum class Rank : std::int32_t { none = INT32_MIN, any, null, root };
enum class Tag : std::int32_t { none = INT32_MIN, any };

// A handle as one process numbers it. Communicators, windows and files share one range of numbers; requests and
// matched messages share another; datatypes, groups, ports and reduction operations have one each. A number may be used
// again once released.
enum class Handle : std::int32_t {
  unknown = -3,  // passed by the program, but never made or already released
  null = -2,     // MPI_COMM_NULL, MPI_REQUEST_NULL and the like
  none = -1,     // the call has no such argument
  world = 0,
  self = 1,
};

// Positions in the tables of a Trace.
enum class JobId : std::uint32_t { first = 0, none = UINT32_MAX };
enum class ProcessId : std::uint32_t { none = UINT32_MAX };
enum class ThreadId : std::uint32_t { none = UINT32_MAX };
enum class SiteId : std::uint32_t { none = 0 };
enum class TextId : std::uint32_t { none = 0 };
enum class ListId : std::uint32_t { none = 0 };
enum class TypeId : std::uint32_t { none = 0, null, unknown };

template <typename Enum>
requires std::is_enum_v<Enum>
constexpr auto raw(Enum value) { return static_cast<std::underlying_type_t<Enum>>(value); }

template <typename Enum>
requires std::is_enum_v<Enum>
constexpr std::size_t index(Enum value) { return static_cast<std::size_t>(value); }

template <typename Enum, typename Integer>
requires std::is_enum_v<Enum> && std::is_integral_v<Integer>
constexpr Enum as(Integer value) { return static_cast<Enum>(value); }

}  // namespace mpirewind
