// Strict reading of TOML. A reader asks for the keys that it knows; a key that nobody asked for, or a value of the
// wrong kind, is an InputError with the file and the line. Any value may say where it comes from:
//
//   eager_limit = 4040
//   eager_limit = { value = 4040, measured = "Open MPI 4.1.4 on x86-64" }    # or `documented`, or `assumed`
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "traces/units.hpp"

namespace mpirewind {

// For a time in a model or a fault: far beyond any run, and low enough that sums of such times stay within a Duration.
inline constexpr Duration model_time_max = std::chrono::hours(24 * 365);

class TomlTable {
 public:
  // Is handed a table, which lasts until it returns. The keys that it leaves unread are then refused.
  using Reader = std::function<void(TomlTable&)>;

  // `origin` names the text in errors.
  static void parse(std::string_view text, const std::string& origin, const Reader& reader);
  static void load(const std::filesystem::path& file, const Reader& reader);

  // Each gives nothing if the key is absent.
  std::optional<std::string> text(std::string_view key);
  std::optional<std::string> label(std::string_view key);  // also nothing if it is blank
  std::optional<bool> flag(std::string_view key);
  std::optional<std::uint64_t> count(std::string_view key);  // a whole number, not negative
  std::optional<double> number(std::string_view key);        // finite, and not negative
  std::optional<Bytes> size(std::string_view key);           // 4096, "4KiB" or "unlimited"
  std::optional<Duration> duration(std::string_view key);    // "1.5us"
  std::optional<double> rate(std::string_view key);          // "12.5GB/s" or "100Gbit/s", in bytes a second
  std::optional<std::vector<std::string>> texts(std::string_view key);
  std::optional<std::vector<std::uint64_t>> counts(std::string_view key);
  std::optional<std::string> scalar(std::string_view key);  // a string, number or flag, as text
  std::optional<std::vector<std::string>> scalars(std::string_view key);
  // The position of the value among `words`.
  std::optional<std::size_t> choice(std::string_view key, std::span<const std::string_view> words);

  // Reads [key], or each [[key]]. False if the key is absent.
  bool table(std::string_view key, const Reader& reader);
  bool tables(std::string_view key, const Reader& reader);

  // Such as "measured: Open MPI 4.1.4 on x86-64"; empty if the value does not say.
  std::string source(std::string_view key) const;
  // Likewise for a table that names one source for all its values.
  std::string own_source();
  // For tables whose keys are the user's own words, in the order of the file.
  std::vector<std::string> keys() const;

  // Refuses a `format` that is newer than this release's.
  void check_format(std::uint64_t newest);

  // "FILE:LINE" of the key, or of the table if the key is absent.
  std::string place(std::string_view key = {}) const;
  [[noreturn]] void fail(std::string_view key, std::string_view cause) const;

  // As in `table.required("name", &TomlTable::text)`.
  template <typename Value>
  Value required(std::string_view key, std::optional<Value> (TomlTable::*getter)(std::string_view)) {
    std::optional<Value> value = (this->*getter)(key);
    if (!value) fail_missing(key);
    return *std::move(value);
  }

 private:
  struct State;
  explicit TomlTable(State& state) : state_(&state) {}
  static void read(State state, const Reader& reader);
  [[noreturn]] void fail_missing(std::string_view key) const;

  State* state_;
};

// Overrides `target` if there is a value, which is how a model extends another.
template <typename Target, typename Value>
void set_if(Target& target, std::optional<Value> value) {
  if (value) target = *std::move(value);
}

}  // namespace mpirewind
