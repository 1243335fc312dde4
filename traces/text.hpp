// Text that comes from users: reading it as they save it, helping with their spelling, and showing it safely.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "traces/units.hpp"

namespace mpirewind {

// The bytes of a file or a pipe. Throws InputError if it cannot be read or holds more than `size_max`.
std::string read_file(const std::filesystem::path& path, Bytes size_max);

// Text is UTF-8, and stray bytes stay as they are, since a name may hold any. This gives it without a byte order mark,
// with plain spaces for no-break ones, and with "\n" at the end of every line, however the lines ended.
std::string normalise_text(std::string bytes);

// Throws InputError if these bytes from the start of `path` hold a NUL, as binary files and UTF-16 do.
void require_text(std::string_view bytes, const std::filesystem::path& path);

// All of the above.
std::string read_text_file(const std::filesystem::path& path, Bytes size_max = {16 << 20});

// What follows the last slash.
inline std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
bool equals_ignoring_case(std::string_view left, std::string_view right);

// The pieces between separators, each trimmed. Empty text has none.
std::vector<std::string_view> split(std::string_view text, char separator);

// The choice that `word` most likely misspells, if any is close. Letter case does not count.
std::optional<std::string> nearest_spelling(std::string_view word, std::span<const std::string_view> choices);

// "; did you mean 'Send'?" to end a message with, or nothing. Takes any range of strings.
template <typename Range>
std::string did_you_mean(std::string_view word, const Range& choices) {
  const std::vector<std::string_view> views(std::begin(choices), std::end(choices));
  const auto nearest = nearest_spelling(word, views);
  return nearest ? "; did you mean '" + *nearest + "'?" : "";
}

// Valid UTF-8 on one line that cannot steer a terminal: control characters, marks that reorder text and stray bytes
// become "\x1b" and the like. Applying it twice changes nothing more.
std::string printable(std::string_view text);

// Likewise, but for stray bytes alone, which JSON cannot hold.
std::string valid_utf8(std::string_view text);
// Undoes either.
std::string unescaped(std::string_view text);

// For a message: printable, in single quotes, and cut short if long.
std::string in_quotes(std::string_view text);

}  // namespace mpirewind
