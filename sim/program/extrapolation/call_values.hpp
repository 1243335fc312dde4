// A call as numbers that mean the same in every recording, so that each can have a law of its own, and the way back.
// A request is its place among those that the process holds, oldest first.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "sim/program/extrapolation/formulas.hpp"
#include "sim/program/extrapolation/held_handles.hpp"
#include "traces/trace.hpp"

namespace mpirewind::laws {

// Laws are asked in this order, and may read the communicator, the root and the peers.
enum class Field : std::uint8_t {
  comm,
  root,
  destination,
  source,
  flavour,  // all that is not a number, such as the operation of a reduction
  handle,
  made,
  value,
  request_slots,  // null ones included
  status_source,
  status_tag,
  status_size,
  // Lists
  requests,
  members,
  agreed,
  done,  // which of `requests` the call told something of, and then what
  done_sources,
  done_tags,
  done_sizes,
  cancelled,
  // Of one half of the call
  tag,
  type,  // without its numbers; 0 if the half carries no data
  count,
  type_size,
  lower_bound,
  extent,
  true_lower_bound,
  true_extent,
  // Lists
  signature,
  counts,
  types,
  peers,
};

enum class Half : std::uint8_t { neither, send, receive };

// What a report calls a group of fields.
enum class Aspect : std::uint8_t {
  presence,
  repeats,
  communicator,
  root,
  peer,
  tag,
  size,
  type,
  layout,
  members,
  requests,
  match,
  argument,
};

// What becomes of a call for which no law gives this field.
enum class Loss : std::uint8_t {
  ends_record,
  hole,  // the call is written without it
  none,  // it differs from run to run, or says nothing of who waits for whom
};

struct Slot {
  Field field;
  Half half;
  Domain domain;
  Aspect aspect;
  Loss loss;
  bool is_list;

  // Whether it counts only if its half carries data.
  bool needs_data() const { return field > Field::type && field != Field::peers; }
};

// Each field, and those of a half twice.
const std::vector<Slot>& slots();
std::size_t slot_of(Field field, Half half = Half::neither);

// Whether the call's `handle` is a request or a matched message.
bool names_a_request(const Semantics& meaning);

struct CallValues {
  static constexpr std::size_t count = 2 * index(Field::peers) + 2 - index(Field::tag);

  std::array<std::int64_t, count> numbers{};
  std::array<List, count> lists;

  std::int64_t& number(Field field, Half half = Half::neither) { return numbers[slot_of(field, half)]; }
  std::int64_t number(Field field, Half half = Half::neither) const { return numbers[slot_of(field, half)]; }
  List& list(Field field, Half half = Half::neither) { return lists[slot_of(field, half)]; }
  const List& list(Field field, Half half = Half::neither) const { return lists[slot_of(field, half)]; }

  bool has(const Slot& slot) const { return !slot.needs_data() || number(Field::type, slot.half) != 0; }
  // What Situation::peer is for the law of this slot.
  std::int64_t peer_for(const Slot& slot) const;
  // Its destination, or else its source; negative if it names no rank.
  std::int64_t partner() const;
};

// Keeps what the labels among the numbers stand for.
class CallCodec {
 public:
  // `site` and the ids that this gives are those of `tables`.
  CallValues encode(const Trace& trace, const Call& call, SiteId site, const HeldHandles& held, Trace& tables);
  // `trace` must have begun as a copy of the tables.
  Call decode(const CallValues& values, const HeldHandles& held, Trace& trace) const;

 private:
  std::int64_t label_of(const Call& flavour);

  std::vector<Call> flavours_;
  std::map<std::string, std::int64_t> labels_;
  Interner<TypeId, Datatype> outlines_;
};

}  // namespace mpirewind::laws
