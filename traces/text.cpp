#include "traces/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/locale/utf.hpp>
#include <cctype>
#include <charconv>
#include <map>
#include <numeric>

#include "traces/error.hpp"
#include "traces/files.hpp"

namespace mpirewind {
namespace {

int lower_letter(unsigned char letter) { return std::tolower(letter); }

// Insertions, deletions, substitutions and swaps of neighbours.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> older(to.size() + 1);
  std::vector<std::size_t> previous(to.size() + 1);
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

bool is_harmless(std::uint32_t code) {
  const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const bool lost_in_reading = code == 0xa0 || code == 0xfeff;
  return !control && !reorders && !lost_in_reading && code != 0xfffe && code != 0xffff && code <= 0x10ffff;
}

bool is_valid(std::uint32_t code) { return code <= 0x10ffff; }

std::string escape_unless(std::string_view text, bool (*stays)(std::uint32_t)) {
  std::string safe;
  while (!text.empty()) {
    const auto* next = text.begin();
    if (stays(boost::locale::utf::utf_traits<char>::decode(next, text.end()))) {
      safe.append(text.begin(), next);
      text = {next, text.end()};
    } else {
      safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
      text.remove_prefix(1);
    }
  }
  return safe;
}

}  // namespace

std::string read_file(const std::filesystem::path& path, Bytes size_max) {
  std::string bytes;
  InputFile(path).finish(bytes, size_max);
  return bytes;
}

std::string normalise_text(std::string bytes) {
  for (const auto& [saved, meant] :
       {std::pair<std::string_view, std::string_view>{"\ufeff", ""}, {"\u00a0", " "}, {"\r\n", "\n"}, {"\r", "\n"}}) {
    if (bytes.find(saved) != std::string::npos) boost::replace_all(bytes, saved, meant);
  }
  if (bytes.ends_with('\x1a')) bytes.pop_back();  // how some Windows tools end a file
  if (!bytes.empty() && bytes.back() != '\n') bytes += '\n';
  return bytes;
}

void require_text(std::string_view bytes, const std::filesystem::path& path) {
  const std::size_t at = bytes.find('\0');
  if (at == std::string::npos) return;
  throw InputError(
      fmt::format("{}:{}: this is not UTF-8 text, as it holds a NUL byte; if it is UTF-16, convert it with "
                  "'iconv -f UTF-16 -t UTF-8'",
                  printable(path.string()), std::ranges::count(bytes.substr(0, at), '\n') + 1));
}

std::string read_text_file(const std::filesystem::path& path, Bytes size_max) {
  // Models and witnesses are read several times, and a pipe gives its text once.
  static std::map<std::filesystem::path, std::string> piped;
  if (const auto known = piped.find(path); known != piped.end()) return known->second;
  InputFile file(path);
  std::string bytes;
  if (file.fill(bytes, std::min(size_max, Bytes{1 << 16}))) {
    require_text(bytes, path);
    file.finish(bytes, size_max);
  }
  std::string text = normalise_text(std::move(bytes));
  require_text(text, path);
  if (!file.is_regular()) piped.emplace(path, text);
  return text;
}

std::string_view trim(std::string_view text) {
  return boost::trim_copy_if(text, [](unsigned char letter) { return std::isspace(letter) != 0; });
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), lower_letter);
  return lower;
}

bool equals_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, {}, lower_letter, lower_letter);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  if (trim(text).empty()) return pieces;
  std::vector<boost::iterator_range<const char*>> ranges;
  boost::split(ranges, text, [separator](char letter) { return letter == separator; });
  for (const auto& piece : ranges) pieces.push_back(trim({piece.begin(), piece.end()}));
  return pieces;
}

std::optional<std::string> nearest_spelling(std::string_view word, std::span<const std::string_view> choices) {
  if (word.empty() || word.size() > 100) return std::nullopt;
  const std::string typed = lower_case(word);
  const std::size_t distance_max = (typed.size() + 2) / 3;
  std::optional<std::string> nearest;
  std::size_t least = distance_max + 1;
  for (const std::string_view choice : choices) {
    const std::string known = lower_case(choice);
    std::size_t distance = edit_distance(typed, known);
    if (typed.size() >= 3 && known.starts_with(typed)) distance = std::min(distance, distance_max);
    if (distance >= least || distance >= typed.size()) continue;
    least = distance;
    nearest = choice;
  }
  return nearest;
}

std::string printable(std::string_view text) { return escape_unless(text, is_harmless); }

std::string valid_utf8(std::string_view text) { return escape_unless(text, is_valid); }

std::string unescaped(std::string_view text) {
  constexpr std::size_t escape_size = 4;
  std::string bytes;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escaped =
        text.starts_with("\\x") && text.size() >= escape_size &&
        std::from_chars(&text[2], text.data() + escape_size, byte, 16).ptr == text.data() + escape_size;
    bytes += escaped ? static_cast<char>(byte) : text.front();
    text.remove_prefix(escaped ? escape_size : 1);
  }
  return bytes;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t length_max = 80;
  return fmt::format("'{}{}'", printable(text.substr(0, length_max)), text.size() > length_max ? "..." : "");
}

}  // namespace mpirewind
