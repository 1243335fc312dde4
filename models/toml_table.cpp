#include "models/toml_table.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "models/words.hpp"
#include "traces/error.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr std::uint64_t toml_nesting_max = 32;
constexpr std::array<std::string_view, 3> provenances{"measured", "documented", "assumed"};

std::string line_of(const std::string& origin, const toml::source_region& region) {
  return fmt::format("{}:{}", printable(origin), std::max<toml::source_index>(region.begin.line, 1));
}

std::optional<std::string> scalar_text(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return fmt::to_string(whole->get());
  if (const auto* real = node.as_floating_point()) return fmt::to_string(real->get());
  if (const auto* flag = node.as_boolean()) return fmt::to_string(flag->get());
  return std::nullopt;
}

std::optional<std::string> node_text(const toml::node& node) { return node.value_exact<std::string>(); }

std::optional<std::uint64_t> node_count(const toml::node& node) {
  const auto whole = parse_integer(scalar_text(node).value_or(""));
  if (!whole || *whole < 0) return std::nullopt;
  return static_cast<std::uint64_t>(*whole);
}

template <typename Value>
std::optional<std::vector<Value>> node_list(const toml::node& node,
                                            std::optional<Value> (*convert)(const toml::node&)) {
  if (!node.is_array()) return std::nullopt;
  std::vector<Value> values;
  for (const toml::node& element : *node.as_array()) {
    std::optional<Value> value = convert(element);
    if (!value) return std::nullopt;
    values.push_back(*std::move(value));
  }
  return values;
}

// The length of the string or comment at the start of `text`, or else 1.
std::size_t token_length(std::string_view text) {
  if (text.front() == '#') return std::min(text.find('\n'), text.size());
  if (text.front() != '"' && text.front() != '\'') return 1;
  const bool long_form = text.starts_with(std::string(3, text.front()));
  const std::string_view quote = text.substr(0, long_form ? 3 : 1);
  std::size_t at = quote.size();
  while (at < text.size() && !text.substr(at).starts_with(quote)) at += text[at] == '\\' && quote[0] == '"' ? 2 : 1;
  return std::min(long_form ? text.find_first_not_of(quote[0], at) : at + 1, text.size());
}

// toml++ bounds the depth of brackets but not of dotted keys, and walks its tables by recursion.
void check_nesting(std::string_view text, const std::string& origin) {
  std::uint64_t brackets = 0;
  std::uint64_t dots = 0;
  for (std::size_t at = 0; at < text.size(); at += token_length(text.substr(at))) {
    const char letter = text[at];
    if (letter == '[' || letter == '{') ++brackets;
    if ((letter == ']' || letter == '}') && brackets > 0) --brackets;
    if (letter == '=' || letter == ',' || letter == '\n') dots = 0;
    if (letter == '.') ++dots;
    if (brackets + dots <= toml_nesting_max) continue;
    throw InputError(fmt::format("{}:{}: keys and values may be nested at most {} deep", printable(origin),
                                 std::ranges::count(text.substr(0, at), '\n') + 1, toml_nesting_max));
  }
}

}  // namespace

struct TomlTable::State {
  const toml::table* table;
  const std::string* origin;
  std::vector<std::string> asked;

  const toml::node* ask(std::string_view key) {
    if (std::ranges::find(asked, key) == asked.end()) asked.emplace_back(key);
    return table->get(key);
  }

  // The value of a key, out of its wrapping if it names its source.
  const toml::node* value(std::string_view key) {
    const toml::node* node = ask(key);
    if (node == nullptr || !node->is_table()) return node;
    read({node->as_table(), origin}, [&](TomlTable& wrapping) {
      wrapping.own_source();
      node = wrapping.state_->ask("value");
      if (node == nullptr) wrapping.fail("value", fmt::format("'{}' takes a value, not a table", key));
    });
    return node;
  }

  template <typename Convert>
  auto get(std::string_view key, std::string_view expected, Convert convert) -> decltype(convert(*table)) {
    const toml::node* node = value(key);
    if (node == nullptr) return std::nullopt;
    if (auto converted = convert(*node)) return converted;
    const auto text = scalar_text(*node);
    TomlTable(*this).fail(key, fmt::format("'{}' takes {}{}", key, expected, text ? ", not " + in_quotes(*text) : ""));
  }
};

void TomlTable::read(State state, const Reader& reader) {
  TomlTable table(state);
  reader(table);
  const std::vector<std::string_view> known(state.asked.begin(), state.asked.end());
  for (const std::string& key : table.keys()) {
    if (std::ranges::find(known, key) != known.end()) continue;
    table.fail(key, fmt::format("unknown key {}{}", in_quotes(key), hint_for(key, known)));
  }
}

void TomlTable::parse(std::string_view text, const std::string& origin, const Reader& reader) {
  check_nesting(text, origin);
  toml::table root;
  try {
    root = toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw InputError(fmt::format("{}: {}", line_of(origin, error.source()), printable(error.description())));
  }
  read({&root, &origin}, reader);
}

void TomlTable::load(const std::filesystem::path& file, const Reader& reader) {
  parse(read_text_file(file), file.string(), reader);
}

std::optional<std::string> TomlTable::text(std::string_view key) {
  return state_->get(key, "text in quotes", node_text);
}

std::optional<std::string> TomlTable::label(std::string_view key) {
  const std::optional<std::string> words = text(key);
  return words && !trim(*words).empty() ? words : std::nullopt;
}

std::optional<std::string> TomlTable::scalar(std::string_view key) {
  return state_->get(key, "a single value", scalar_text);
}

std::optional<bool> TomlTable::flag(std::string_view key) {
  return state_->get(key, "true or false", [](const toml::node& node) { return node.value_exact<bool>(); });
}

std::optional<std::uint64_t> TomlTable::count(std::string_view key) {
  return state_->get(key, "a whole number that is not negative", node_count);
}

std::optional<double> TomlTable::number(std::string_view key) {
  return state_->get(key, "a number that is not negative", [](const toml::node& node) {
    const auto number = parse_number(scalar_text(node).value_or(""));
    return number && *number >= 0 ? number : std::nullopt;
  });
}

std::optional<Bytes> TomlTable::size(std::string_view key) {
  return state_->get(key, R"(a size such as 4096 or "4KiB")",
                     [](const toml::node& node) { return parse_bytes(scalar_text(node).value_or("")); });
}

std::optional<Duration> TomlTable::duration(std::string_view key) {
  return state_->get(key, R"(a time of at most a year, such as "1.5us")", [](const toml::node& node) {
    const auto time = parse_duration(scalar_text(node).value_or(""));
    return time <= model_time_max ? time : std::nullopt;
  });
}

std::optional<double> TomlTable::rate(std::string_view key) {
  return state_->get(key, R"(a rate of at least 1 B/s, such as "12.5GB/s" or "100Gbit/s")", [](const toml::node& node) {
    const auto rate = parse_rate(scalar_text(node).value_or(""));
    return rate >= 1.0 ? rate : std::nullopt;
  });
}

std::optional<std::vector<std::string>> TomlTable::texts(std::string_view key) {
  return state_->get(key, R"(a list such as ["a", "b"])",
                     [](const toml::node& node) { return node_list(node, node_text); });
}

std::optional<std::vector<std::string>> TomlTable::scalars(std::string_view key) {
  return state_->get(key, "a list in square brackets",
                     [](const toml::node& node) { return node_list(node, scalar_text); });
}

std::optional<std::vector<std::uint64_t>> TomlTable::counts(std::string_view key) {
  return state_->get(key, "a list of whole numbers such as [4, 8]",
                     [](const toml::node& node) { return node_list(node, node_count); });
}

std::optional<std::size_t> TomlTable::choice(std::string_view key, std::span<const std::string_view> words) {
  const auto word = text(key);
  if (!word) return std::nullopt;
  if (const auto position = find_word(*word, words)) return position;
  fail(key, fmt::format("unknown {} {}{}", key, in_quotes(*word), hint_for(*word, words)));
}

bool TomlTable::table(std::string_view key, const Reader& reader) {
  const toml::node* node = state_->ask(key);
  if (node == nullptr) return false;
  if (!node->is_table()) fail(key, fmt::format("'{0}' takes a table, as under [{0}]", key));
  read({node->as_table(), state_->origin}, reader);
  return true;
}

bool TomlTable::tables(std::string_view key, const Reader& reader) {
  const toml::node* node = state_->ask(key);
  if (node == nullptr) return false;
  // [key] for [[key]] is a common slip, and can only mean a list of one.
  if (node->is_table()) return table(key, reader);
  const toml::array* list = node->as_array();
  if (list == nullptr || !(list->empty() || list->is_array_of_tables())) {
    fail(key, fmt::format("'{0}' takes tables, each under [[{0}]]", key));
  }
  for (const toml::node& element : *list) read({element.as_table(), state_->origin}, reader);
  return true;
}

std::string TomlTable::source(std::string_view key) const {
  for (const std::string_view provenance : provenances) {
    if (const auto where = (*state_->table)[key][provenance].value<std::string>()) {
      return fmt::format("{}: {}", provenance, *where);
    }
  }
  return "";
}

std::string TomlTable::own_source() {
  std::string source;
  for (const std::string_view provenance : provenances) {
    if (const auto where = text(provenance)) source = fmt::format("{}: {}", provenance, *where);
  }
  return source;
}

std::vector<std::string> TomlTable::keys() const {
  std::vector<const toml::key*> entries;
  for (const auto& entry : *state_->table) entries.push_back(&entry.first);
  std::ranges::stable_sort(entries, [](const toml::key* left, const toml::key* right) {
    return left->source().begin < right->source().begin;
  });
  std::vector<std::string> keys;
  keys.reserve(entries.size());
  for (const toml::key* key : entries) keys.emplace_back(key->str());
  return keys;
}

void TomlTable::check_format(std::uint64_t newest) {
  const std::uint64_t format = count("format").value_or(1);
  if (format > newest) {
    fail("format", fmt::format("format {} needs a newer mpirewind; this one reads up to {}", format, newest));
  }
}

std::string TomlTable::place(std::string_view key) const {
  const toml::node* node = state_->table->get(key);
  return line_of(*state_->origin, node != nullptr ? node->source() : state_->table->source());
}

void TomlTable::fail(std::string_view key, std::string_view cause) const {
  throw InputError(fmt::format("{}: {}", place(key), cause));
}

void TomlTable::fail_missing(std::string_view key) const {
  const std::vector<std::string> present = keys();
  const std::vector<std::string_view> views(present.begin(), present.end());
  const auto slip = nearest_spelling(key, views);
  if (slip && std::ranges::find(state_->asked, *slip) == state_->asked.end()) {
    fail(*slip, fmt::format("'{}' is missing, unless {} is a misspelling of it", key, in_quotes(*slip)));
  }
  fail(key, fmt::format("'{}' is missing", key));
}

}  // namespace mpirewind
