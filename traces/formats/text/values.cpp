#include "traces/formats/text/values.hpp"

#include <fmt/format.h>

#include "traces/limits.hpp"
#include "traces/quantity.hpp"

namespace mpirewind::text_format {

std::int64_t read_integer(std::string_view text, const Variables& variables, std::int64_t least, std::int64_t most) {
  const std::int64_t value = evaluate(text, variables);
  if (value < least || value > most) {
    throw InputError(fmt::format("{} is not between {} and {}", in_quotes(text), least, most));
  }
  return value;
}

std::int64_t read_size(std::string_view text, const Variables& variables) {
  if (const auto size = parse_bytes(text); size && size->count <= INT64_MAX)
    return static_cast<std::int64_t>(size->count);
  if (text.find_first_not_of("0123456789.,") > 0 && text.find_first_of("+-*/%") == std::string_view::npos) {
    throw InputError(in_quotes(text) + " is not a size such as 4096, 4KiB or 4 kB");
  }
  return evaluate(text, variables);
}

Duration read_time(std::string_view text) {
  const bool negative = text.starts_with('-');
  const auto time = parse_duration(text.substr(negative ? 1 : 0));
  if (!time || *time > trace_limits::time) throw InputError(in_quotes(text) + " is not a time such as 2s or 1.5ms");
  return negative ? -*time : *time;
}

Rank read_rank(std::string_view text, const Variables& variables) {
  const std::string word = lower_case(text);
  if (word == "any" || word == "*" || word == "mpi_any_source") return Rank::any;
  if (word == "null" || word == "mpi_proc_null") return Rank::null;
  if (word == "root" || word == "mpi_root") return Rank::root;
  return word == "none" ? Rank::none : as<Rank>(read_integer(text, variables, raw(Rank::root) + 1, INT32_MAX));
}

std::string rank_word(Rank rank) {
  switch (rank) {
    case Rank::none: return "none";
    case Rank::any: return "any";
    case Rank::null: return "null";
    case Rank::root: return "root";
  }
  return std::to_string(raw(rank));
}

Tag read_tag(std::string_view text, const Variables& variables) {
  const std::string word = lower_case(text);
  if (word == "any" || word == "*" || word == "mpi_any_tag") return Tag::any;
  return word == "none" ? Tag::none : as<Tag>(read_integer(text, variables, raw(Tag::any) + 1, INT32_MAX));
}

std::string tag_word(Tag tag) {
  if (tag == Tag::none) return "none";
  return tag == Tag::any ? "any" : std::to_string(raw(tag));
}

List read_list(std::string_view text, const Variables& variables) {
  List list;
  if (equals_ignoring_case(text, "none")) return list;
  for (const std::string_view piece : split(text, ',')) {
    if (equals_ignoring_case(piece, "null")) {
      list.push_back(raw(Rank::null));
      continue;
    }
    const Span span = evaluate_span(piece, variables);
    trace_limits::list_length.check(std::max(span.size(), span.size() + list.size()));
    for (std::uint64_t at = 0; at < span.size(); ++at) list.push_back(span[at]);
  }
  return list;
}

std::string list_word(const List& list) {
  std::string word;
  for (std::size_t at = 0; at < list.size();) {
    std::size_t last = at;
    while (list[at] >= 0 && last + 1 < list.size() && list[last + 1] > 0 && list[last + 1] - 1 == list[last]) ++last;
    if (last < at + 3) last = at;
    word += at == 0 ? "" : ",";
    word += list[at] == raw(Rank::null) ? "null" : std::to_string(list[at]);
    if (last > at) word += fmt::format("-{}", list[last]);
    at = last + 1;
  }
  return word.empty() ? "none" : word;
}

Assertions read_assertions(std::string_view text) {
  Assertions assertions = Assertions::none();
  if (text == "0" || equals_ignoring_case(text, "none")) return assertions;
  for (const std::string_view name : split(text, ','))
    assertions.add(read_named<Assertion>(name, "mpi_mode_", "assertion"));
  return assertions;
}

std::string assertions_word(Assertions assertions) {
  const std::vector<std::string_view> words = words_for(assertions);
  return words.empty() ? "none" : fmt::format("{}", fmt::join(words, ","));
}

std::string handle_word(Handle handle, bool is_comm) {
  switch (handle) {
    case Handle::unknown: return "unknown";
    case Handle::null: return "null";
    case Handle::none: return "none";
    case Handle::world: return is_comm ? "world" : "0";
    case Handle::self: return is_comm ? "self" : "1";
  }
  return std::to_string(raw(handle));
}

void refuse_word(const Word& word, std::string_view statement, std::string_view known) {
  const std::string& name = word.key.empty() ? word.value : word.key;
  const std::string hint = did_you_mean(name, split(known, ','));
  throw InputError(fmt::format("{} does not take {}{}", statement, in_quotes(name),
                               hint.empty() && !known.empty() ? fmt::format("; it takes {}", known) : hint));
}

}  // namespace mpirewind::text_format
