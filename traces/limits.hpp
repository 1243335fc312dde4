// The most that a trace may hold. Each limit lies well above real use, and a reader checks it before it allocates, so
// that a damaged or mistaken file is refused at once and does not fill the memory.
#pragma once

#include <cstdint>
#include <string_view>

#include "traces/units.hpp"

namespace mpirewind {

struct TraceLimit {
  std::uint64_t most;
  std::string_view what;

  // Throws InputError, without a place, if `amount` is too much.
  void check(std::uint64_t amount) const;
};

namespace trace_limits {

inline constexpr TraceLimit processes{1 << 20, "processes"};
inline constexpr TraceLimit threads{1 << 21, "threads"};
inline constexpr TraceLimit list_length{1 << 24, "entries in a list"};
inline constexpr TraceLimit count{std::uint64_t{1} << 48, "as a count of elements"};
inline constexpr TraceLimit handle{1 << 30, "as the number of a handle"};
inline constexpr TraceLimit nesting{32, "levels of nesting"};
inline constexpr TraceLimit text_steps{200'000'000, "statements once its repeats and ranges are expanded"};
inline constexpr TraceLimit text_entries{1 << 26, "entries in all its lists"};
inline constexpr TraceLimit events{std::uint64_t{1} << 36, "calls"};
inline constexpr TraceLimit table_bytes{256 << 20, "bytes of tables once decompressed"};
inline constexpr Bytes text_file{std::uint64_t{4} << 30};
inline constexpr Bytes scaled_message{std::uint64_t{1} << 52};  // up to which a double counts single bytes
inline constexpr Duration time{std::int64_t{1} << 61};          // 73 years

}  // namespace trace_limits
}  // namespace mpirewind
