// The text format, which people write by hand and which holds everything that a Trace does. docs/formats.md is its
// manual.
//
//   0-3: Irecv from=prev bytes=64 -> r; Send to=next bytes=64 @halo.c:41; Wait r
#pragma once

#include <iosfwd>
#include <string_view>

#include "traces/trace.hpp"

namespace mpirewind {

// Whether the start of a long file has the format's first line, or declares or names a process.
bool starts_like_text_trace(std::string_view start);

// Throws InputError with `name`, the line and the cause.
Trace parse_text_trace(std::string_view text, std::string_view name = "text");

void write_text_trace(const Trace& trace, std::ostream& out);

namespace text_format {

inline constexpr int version = 3;
inline constexpr std::string_view first_word = "mpirewind-trace";
inline constexpr std::string_view last_word = "end-of-trace";

}  // namespace text_format
}  // namespace mpirewind
