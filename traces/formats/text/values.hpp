// The values after '=' in a text trace, each kind read and written side by side.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "traces/error.hpp"
#include "traces/formats/text/expression.hpp"
#include "traces/formats/text/lexer.hpp"
#include "traces/names.hpp"
#include "traces/text.hpp"

namespace mpirewind::text_format {

std::int64_t read_integer(std::string_view text, const Variables& variables, std::int64_t least, std::int64_t most);
std::int64_t read_size(std::string_view text, const Variables& variables);
Duration read_time(std::string_view text);

Rank read_rank(std::string_view text, const Variables& variables);
std::string rank_word(Rank rank);

Tag read_tag(std::string_view text, const Variables& variables);
std::string tag_word(Tag tag);

// Numbers and ranges between commas. `null` is the rank MPI_PROC_NULL.
List read_list(std::string_view text, const Variables& variables);
std::string list_word(const List& list);

// Names between commas, or `none`.
Assertions read_assertions(std::string_view text);
std::string assertions_word(Assertions assertions);

std::string handle_word(Handle handle, bool is_comm = false);

// `prefix` is the one that MPI's own name has, such as "mpi_err_".
template <typename Enum>
Enum read_named(std::string_view text, std::string_view prefix, std::string_view what) {
  std::string name = lower_case(text);
  if (name.starts_with(prefix)) name.erase(0, prefix.size());
  if (const auto found = find_named<Enum>(name)) return *found;
  throw InputError("unknown " + std::string(what) + " " + in_quotes(text) + did_you_mean(name, names_of<Enum>));
}

// For a word that `statement` does not take. `known` is the words that it does take, between commas.
[[noreturn]] void refuse_word(const Word& word, std::string_view statement, std::string_view known);

}  // namespace mpirewind::text_format
