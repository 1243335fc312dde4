#include "traces/quantity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>
#include <span>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

// Holds every 64-bit integer exactly.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

constexpr std::array<Unit, 6> decimal_prefixes{{{"", 1},
                                                {"k", 1'000},
                                                {"M", 1'000'000},
                                                {"G", 1'000'000'000},
                                                {"T", 1'000'000'000'000},
                                                {"P", 1'000'000'000'000'000}}};
constexpr std::array<Unit, 6> binary_prefixes{
    {{"", 1}, {"Ki", 1ULL << 10}, {"Mi", 1ULL << 20}, {"Gi", 1ULL << 30}, {"Ti", 1ULL << 40}, {"Pi", 1ULL << 50}}};
constexpr std::array<Unit, 6> time_units{{{"ns", 1},
                                          {"us", 1'000},
                                          {"ms", 1'000'000},
                                          {"s", 1'000'000'000},
                                          {"min", 60'000'000'000},
                                          {"h", 3'600'000'000'000}}};
constexpr std::array<std::pair<std::string_view, std::string_view>, 14> time_synonyms{{{"", "s"},
                                                                                       {"sec", "s"},
                                                                                       {"secs", "s"},
                                                                                       {"second", "s"},
                                                                                       {"seconds", "s"},
                                                                                       {"µs", "us"},
                                                                                       {"μs", "us"},
                                                                                       {"usec", "us"},
                                                                                       {"msec", "ms"},
                                                                                       {"m", "min"},
                                                                                       {"minute", "min"},
                                                                                       {"minutes", "min"},
                                                                                       {"hour", "h"},
                                                                                       {"hours", "h"}}};

struct Measure {
  Exact number;
  std::string_view unit;
};

bool is_digit_at(std::string_view text, std::size_t at) {
  return at < text.size() && std::isdigit(static_cast<unsigned char>(text[at])) != 0;
}

// "1,5" and "0,500" are decimal commas, and stay in the text so that it is refused and not misread.
bool groups_digits(std::string_view text, std::size_t at, std::size_t digits_before) {
  if (digits_before == 0 || !is_digit_at(text, at + 1)) return false;
  if (text[at] == '_') return true;
  return text[at] == ',' && digits_before <= 3 && text.front() != '0' && is_digit_at(text, at + 2) &&
         is_digit_at(text, at + 3) && !is_digit_at(text, at + 4);
}

// Splits text into a number without a sign, and what follows it.
std::optional<Measure> measure_of(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  if (!is_digit_at(text, 0) && !(text.starts_with('.') && is_digit_at(text, 1))) return std::nullopt;
  std::string plain;
  std::size_t at = 0;
  for (std::size_t run = 0; is_digit_at(text, at) || (at < text.size() && groups_digits(text, at, run)); ++at) {
    run = is_digit_at(text, at) ? run + 1 : 0;
    if (run > 0) plain += text[at];
  }
  plain += text.substr(at);
  Exact number = 0;
  const char* const last = plain.data() + plain.size();
  const auto [stop, error] = std::from_chars(plain.data(), last, number);
  if (error != std::errc{}) return std::nullopt;
  return Measure{number, trim(text.substr(text.size() - static_cast<std::size_t>(last - stop)))};
}

std::optional<Exact> signed_number(std::string_view text) {
  text = trim(text);
  const bool negative = text.starts_with('-');
  const auto measure = measure_of(text.substr(negative ? 1 : 0));
  if (!measure || !measure->unit.empty()) return std::nullopt;
  return negative ? -measure->number : measure->number;
}

std::optional<std::uint64_t> factor_of(std::string_view name, std::span<const Unit> units) {
  const auto found =
      std::ranges::find_if(units, [&](const Unit& unit) { return equals_ignoring_case(unit.name, name); });
  return found == units.end() ? std::nullopt : std::optional(found->factor);
}

std::optional<std::uint64_t> prefix_factor(std::string_view prefix) {
  const auto decimal = factor_of(prefix, decimal_prefixes);
  return decimal ? decimal : factor_of(prefix, binary_prefixes);
}

bool cut_suffix(std::string_view& text, std::string_view suffix) {
  if (text.size() < suffix.size() || !equals_ignoring_case(text.substr(text.size() - suffix.size()), suffix)) {
    return false;
  }
  text.remove_suffix(suffix.size());
  return true;
}

bool cut_byte_unit(std::string_view& unit) {
  return cut_suffix(unit, "bytes") || cut_suffix(unit, "byte") || cut_suffix(unit, "b");
}

std::optional<std::uint64_t> size_factor(std::string_view unit) {
  if (cut_byte_unit(unit) || unit.size() != 1) return prefix_factor(unit);
  return factor_of(std::string(unit) + "i", binary_prefixes);
}

std::string in_largest_unit(double amount, std::span<const Unit> units, std::string_view suffix) {
  std::size_t at = 0;
  while (at + 1 < units.size() && std::abs(amount) >= 0.9995 * static_cast<double>(units[at + 1].factor)) ++at;
  const double scaled = amount / static_cast<double>(units[at].factor);
  const std::string number = std::abs(scaled) < 100 ? fmt::format("{:.3g}", scaled) : fmt::format("{:.0f}", scaled);
  return fmt::format("{} {}{}", number, units[at].name, suffix);
}

}  // namespace

std::optional<std::int64_t> parse_integer(std::string_view text) {
  text = trim(text);
  const bool hexadecimal = text.starts_with("0x") && !text.starts_with("0x-");
  const char* const last = text.data() + text.size();
  std::int64_t plain = 0;
  const auto [stop, error] = std::from_chars(text.data() + (hexadecimal ? 2 : 0), last, plain, hexadecimal ? 16 : 10);
  if (error == std::errc{} && stop == last) return plain;

  const auto number = signed_number(text);
  if (!number || *number != std::floor(*number) || *number < INT64_MIN || *number > INT64_MAX) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

std::optional<double> parse_number(std::string_view text) {
  const auto number = signed_number(text);
  if (!number || std::abs(*number) > std::numeric_limits<double>::max()) return std::nullopt;
  return static_cast<double>(*number);
}

std::optional<Bytes> parse_bytes(std::string_view text) {
  if (equals_ignoring_case(trim(text), "unlimited")) return Bytes::unlimited();
  const auto measure = measure_of(text);
  const auto factor = measure ? size_factor(measure->unit) : std::nullopt;
  if (!measure || !factor) return std::nullopt;
  // "4.041 B" is a mistake or another country's 4,041, but "0.1 KiB" is meant.
  if (*factor == 1 && measure->number != std::floor(measure->number)) return std::nullopt;
  const Exact count = std::round(measure->number * static_cast<Exact>(*factor));
  return count > UINT64_MAX ? std::nullopt : std::optional(Bytes{static_cast<std::uint64_t>(count)});
}

std::optional<Duration> parse_duration(std::string_view text) {
  auto measure = measure_of(text);
  if (!measure) return std::nullopt;
  for (const auto& [synonym, unit] : time_synonyms) {
    if (equals_ignoring_case(measure->unit, synonym)) measure->unit = unit;
  }
  const auto factor = factor_of(measure->unit, time_units);
  if (!factor) return std::nullopt;
  const Exact count = std::round(measure->number * static_cast<Exact>(*factor));
  return count > INT64_MAX ? std::nullopt : std::optional(Duration(static_cast<std::int64_t>(count)));
}

std::optional<double> parse_rate(std::string_view text) {
  const auto measure = measure_of(text);
  if (!measure) return std::nullopt;
  std::string_view unit = measure->unit;
  if (!unit.empty() && !cut_suffix(unit, "/s") && !cut_suffix(unit, "ps")) return std::nullopt;
  const bool bits =
      cut_suffix(unit, "bits") || cut_suffix(unit, "bit") || (unit.ends_with('b') && cut_suffix(unit, "b"));
  if (!bits && !cut_byte_unit(unit) && !unit.empty()) return std::nullopt;
  const auto factor = prefix_factor(unit);
  if (!factor) return std::nullopt;
  const Exact rate = measure->number * static_cast<Exact>(*factor) / (bits ? 8 : 1);
  return rate > std::numeric_limits<double>::max() ? std::nullopt : std::optional(static_cast<double>(rate));
}

std::string format_count(std::uint64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string format_count(std::uint64_t count, std::string_view singular, std::string_view plural) {
  if (count != 1 && !plural.empty()) return fmt::format("{} {}", format_count(count), plural);
  return fmt::format("{} {}{}", format_count(count), singular, count == 1 ? "" : "s");
}

std::string format_bytes(Bytes size) {
  return size == Bytes::unlimited() ? "unlimited" : format_count(size.count) + " B";
}

std::string format_bytes_rounded(Bytes size) {
  if (size < Bytes{1024} || size == Bytes::unlimited()) return format_bytes(size);
  return in_largest_unit(static_cast<double>(size.count), binary_prefixes, "B");
}

std::string format_duration(Duration duration) {
  if (duration == Duration{}) return "0 s";
  return in_largest_unit(static_cast<double>(duration.count()), time_units, "");
}

std::string format_duration_exact(Duration duration) {
  std::size_t at = 3;
  while (duration.count() % static_cast<std::int64_t>(time_units[at].factor) != 0) --at;
  return fmt::format("{}{}", duration.count() / static_cast<std::int64_t>(time_units[at].factor), time_units[at].name);
}

std::string format_rate(double bytes_per_second) { return in_largest_unit(bytes_per_second, decimal_prefixes, "B/s"); }

}  // namespace mpirewind
