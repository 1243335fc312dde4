// A call is read in two steps: its words into a Draft, which holds only what was written, and the Draft into a Call,
// with defaults for the rest.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "traces/formats/text/lexer.hpp"
#include "traces/formats/text/scope.hpp"

namespace mpirewind::text_format {

struct SideDraft {
  std::optional<Rank> peer;
  std::optional<Tag> tag;
  std::optional<std::int64_t> count;
  std::optional<std::int64_t> bytes;
  std::optional<TypeId> type;
  std::optional<ListId> counts;
  std::optional<ListId> types;
  std::optional<ListId> peers;
};

struct StatusDraft {
  std::optional<Rank> source;
  std::optional<Tag> tag;
  std::optional<Bytes> size;

  bool given() const { return source || tag || size; }
};

struct CompletionDraft {
  std::string request;  // its name, or empty
  std::optional<std::uint32_t> position;
  StatusDraft status;
  bool cancelled = false;
};

struct Draft {
  Call call;         // the function, and the fields that have no default
  bool raw = false;  // nothing is to be filled in
  std::optional<Outcome> outcome;
  std::optional<Handle> comm;
  std::optional<Handle> handle;
  std::optional<Rank> root;
  std::optional<Reduction> reduction;
  std::optional<ListId> items;
  std::optional<TextId> text;
  std::optional<std::int64_t> value;
  std::optional<std::int64_t> own_rank;
  std::optional<std::string> made;
  std::optional<std::string> request;
  SideDraft both;
  SideDraft send;
  SideDraft receive;
  StatusDraft status;
  std::vector<CompletionDraft> completions;
  Timing timing;
};

Function function_named(std::string_view name);

// `words` are those after the function's name.
Draft read_draft(Function function, std::span<const Word> words, Scope& scope);

Reading fill_in(const Draft& draft, Scope& scope);

// The part of fill_in() that sets call.send and call.receive, once comm and root are known.
void fill_in_sides(const Draft& draft, Scope& scope, Call& call);

// Whether the process is the root of a rooted call.
bool is_root(const Call& call, const Scope& scope);

}  // namespace mpirewind::text_format
