// The keys of a call in a text trace, and which calls take each.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "traces/function.hpp"

namespace mpirewind::text_format {

enum class Field : std::uint8_t {
  comm,
  handle,
  made,
  request,
  own_rank,
  root,
  reduction,
  items,
  results,
  text,
  value,
  usage,
  agreed,
  displacement,
  displacements,
  conflicts,
  assertions,
  base,
  peer,
  tag,
  count,
  bytes,
  type,
  counts,
  types,
  peers,
  at,
  after,
  took,
  repeats,
};

enum class Half : std::uint8_t { both, send, receive };

struct Key {
  std::string_view name;
  Field field;
  bool (*fits)(const Semantics&);
  Half half = Half::both;
};

// Null if the function has no such key. A raw call takes every key.
const Key* find_key(std::string_view name, Function function, bool raw);

// The name under which the function's field is best written. Always one that a raw call takes.
std::string_view key_for(Field field, Half half, Function function);

// Between commas, for a message.
std::string keys_of(Function function);

// Which halves of the call may hold data.
bool sends_data(const Semantics& meaning);
bool receives_data(const Semantics& meaning);
bool has_root(const Semantics& meaning);
bool has_reduction(const Semantics& meaning);
bool needs_comm(const Semantics& meaning);

}  // namespace mpirewind::text_format
