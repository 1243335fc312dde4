#include "traces/chunk.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include "traces/bytes.hpp"
#include "traces/limits.hpp"
#include "traces/sequence.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t call_words = 40;
static_assert(sizeof(Call) == call_words * 4 && offsetof(Call, status_ignored) == 5 && offsetof(Call, site) == 8 &&
                  offsetof(Call, empty_group) == 143 && std::endian::native == std::endian::little,
              "the layout of a Call is part of the native format");

// The number of a Call's default function moves as the table grows, and a file must not depend on that.
constexpr Call blank_call{.function = Function{0}};
constexpr std::uint32_t flag_bits = 0x010101ff;  // of the second word, whose upper bytes are bools
constexpr std::size_t assertions_word = offsetof(Call, assertions) / 4;
constexpr std::uint32_t assertions_bits = 0x010301bf;  // which it shares with a bool, an Address and a bool

std::uint32_t word_of(const Call& call, std::size_t word) {
  std::uint32_t value = 0;
  std::memcpy(&value, reinterpret_cast<const char*>(&call) + word * sizeof value, sizeof value);
  return value;
}

void set_word(Call& call, std::size_t word, std::uint32_t value) {
  std::memcpy(reinterpret_cast<char*>(&call) + word * sizeof value, &value, sizeof value);
}

// A narrow store would hold up the wide loads that copy this call next.
void keep_bits(Call& call, std::size_t word, std::uint32_t bits) {
  if ((word_of(call, word) & ~bits) != 0) set_word(call, word, word_of(call, word) & bits);
}

bool same_bytes(const Call& left, const Call& right) { return std::memcmp(&left, &right, sizeof left) == 0; }

std::uint32_t hash_of_call(const Call& call) {
  std::array<std::uint64_t, sizeof(Call) / 8> words{};
  std::memcpy(words.data(), &call, sizeof call);
  std::uint64_t hash = 0;
  for (const std::uint64_t word : words) hash = std::rotl(hash, 11) + word;
  return static_cast<std::uint32_t>(hash * 0x9e3779b97f4a7c15 >> 32);
}

// Equal for the calls that one statement makes to one peer in the turns of a loop.
std::uint64_t role_of(const Call& call) {
  std::uint64_t role = raw(call.function);
  for (const std::uint64_t part : {index(call.site), index(call.send.peer), index(call.receive.peer)})
    role = role * 1'000'003 + part;
  return role;
}

// How far back the call lies that is likely to differ least from calls[at]. Zero stands for a blank call.
std::size_t distance_to_model(const std::vector<Call>& calls, const std::vector<std::uint64_t>& roles, std::size_t at) {
  for (std::size_t distance = 1; distance <= at; ++distance) {
    if (roles[at - distance] == roles[at]) return distance;
  }
  for (std::size_t distance = 1; distance <= at; ++distance) {
    if (calls[at - distance].function == calls[at].function) return distance;
  }
  return 0;
}

const Call& model_of(const std::vector<Call>& calls, std::size_t at, std::size_t distance) {
  return distance == 0 ? blank_call : calls[at - distance];
}

// Changes a call once more in the way that it differs from its model.
void extrapolate(Call& __restrict call, const Call& __restrict model) {
  for (std::size_t word = 0; word < call_words; ++word)
    set_word(call, word, 2 * word_of(call, word) - word_of(model, word));
}

void pack_difference(std::string& out, const Call& call, const Call& model) {
  std::uint64_t changed = 0;
  for (std::size_t word = 0; word < call_words; ++word)
    changed |= std::uint64_t{word_of(call, word) != word_of(model, word)} << word;
  pack_number(out, changed);
  for (; changed != 0; changed &= changed - 1) {
    const auto word = static_cast<std::size_t>(std::countr_zero(changed));
    pack_signed(out, static_cast<std::int32_t>(word_of(call, word) - word_of(model, word)));
  }
}

void unpack_difference(Unpacker& in, Call& call) {
  for (std::uint64_t changed = in.number() % (std::uint64_t{1} << call_words); changed != 0; changed &= changed - 1) {
    const auto word = static_cast<std::size_t>(std::countr_zero(changed));
    set_word(call, word, word_of(call, word) + static_cast<std::uint32_t>(in.signed_number()));
  }
}

// For each call: twice the distance to its model, plus one if it is extrapolated; if not, its difference.
std::string pack_distinct(const std::vector<Call>& calls) {
  std::string out;
  std::vector<std::uint64_t> roles(calls.size());
  std::ranges::transform(calls, roles.begin(), role_of);
  std::array<std::size_t, chunk_capacity> distances{};
  for (std::size_t at = 0; at < calls.size(); ++at) {
    const std::size_t distance = distances[at] = distance_to_model(calls, roles, at);
    const Call& model = model_of(calls, at, distance);
    Call next = model;
    if (distance > 0) extrapolate(next, model_of(calls, at - distance, distances[at - distance]));
    const bool follows = distance > 0 && same_bytes(calls[at], next);
    pack_number(out, distance * 2 + (follows ? 1 : 0));
    if (!follows) pack_difference(out, calls[at], model);
  }
  return out;
}

// Each call is expected to be followed by the one that followed it last time, and at first by the next new one.
using Successors = std::array<std::uint8_t, chunk_capacity>;
constexpr Successors first_successors = [] {
  Successors successors{};
  std::iota(successors.begin(), successors.end(), std::uint8_t{1});
  return successors;
}();

// For each surprise: how many calls came as expected before it, and which call it was.
std::string pack_order(const std::vector<std::uint8_t>& order) {
  std::string out;
  Successors successors = first_successors;
  std::size_t expected = 0;
  for (std::size_t at = 1; at < order.size(); ++at, ++expected) {
    if (successors[order[at - 1]] == order[at]) continue;
    successors[order[at - 1]] = order[at];
    pack_number(out, expected);
    pack_number(out, order[at]);
    expected = SIZE_MAX;
  }
  return out;
}

void unpack_order(Unpacker surprises, ChunkCalls& calls) {
  Successors successors = first_successors;
  const std::size_t last = calls.distinct.size() - 1;
  successors[last] = 0;
  std::uint8_t* const order = calls.order.data();
  const std::size_t events = calls.order.size();
  std::uint8_t current = order[0] = 0;
  for (std::size_t at = 1; at < events;) {
    const std::size_t expected = surprises.rest().empty() ? events : surprises.number();
    for (const std::size_t stop = at + std::min(expected, events - at); at < stop; ++at)
      order[at] = current = successors[current];
    if (at == events) break;
    successors[current] = static_cast<std::uint8_t>(std::min<std::uint64_t>(surprises.number(), last));
    order[at++] = current = successors[current];
  }
}

constexpr std::uint64_t worked_bit = 1;
constexpr std::uint64_t backwards_bit = 2;

Duration within_limits(Duration time, Duration least) { return std::clamp(time, least, trace_limits::time); }

// The pause since `clock`; twice the duration, plus one if the rest is unusual; and if so, the repeats and flags.
Duration pack_timing(std::string& out, const Timing& timing, Duration clock) {
  const Duration start = within_limits(timing.start, -trace_limits::time);
  const Duration duration = within_limits(timing.duration, {});
  const std::uint64_t flags = (timing.worked ? worked_bit : 0) | (start < clock ? backwards_bit : 0);
  const bool unusual = flags != 0 || timing.repeats != 1;
  pack_number(out, static_cast<std::uint64_t>(std::chrono::abs(start - clock).count()));
  pack_number(out, static_cast<std::uint64_t>(duration.count()) * 2 + (unusual ? 1 : 0));
  if (unusual) {
    pack_number(out, timing.repeats);
    pack_number(out, flags);
  }
  return start + duration;
}

}  // namespace

void OpenChunk::append(const Call& call, const Timing& timing) {
  const std::uint8_t entry = intern(call);
  if (size() > 0) entries_[calls_.order.back()].successor = entry;
  calls_.order.push_back(entry);
  clock_ = pack_timing(timings_, timing, clock_);
}

std::uint8_t OpenChunk::intern(const Call& call) {
  if (size() > 0) {
    const std::uint8_t expected = entries_[calls_.order.back()].successor;
    if (same_bytes(calls_.distinct[expected], call)) return expected;
  }
  const std::uint32_t hash = hash_of_call(call);
  for (std::size_t at = 0; at < entries_.size(); ++at) {
    if (entries_[at].hash == hash && same_bytes(calls_.distinct[at], call)) return static_cast<std::uint8_t>(at);
  }
  entries_.push_back({hash});
  calls_.distinct.push_back(call);
  return static_cast<std::uint8_t>(entries_.size() - 1);
}

std::string OpenChunk::pack() const {
  std::string packed;
  pack_text(packed, pack_distinct(calls_.distinct));
  pack_text(packed, pack_order(calls_.order));
  packed += timings_;
  packed.shrink_to_fit();
  return packed;
}

void OpenChunk::clear() {
  calls_.distinct.clear();
  calls_.order.clear();
  entries_.clear();
  timings_.clear();
  clock_ = {};
}

// Every pass over a trace comes through here, so each call is made in its place.
void unpack_distinct(std::string_view packed, std::vector<Call>& distinct) {
  Unpacker in(Unpacker(packed).text());
  std::array<std::uint8_t, chunk_capacity> distances{};
  distinct.clear();
  for (std::size_t at = 0; at == 0 || (at < chunk_capacity && !in.rest().empty()); ++at) {
    const std::uint64_t head = in.number();
    const std::size_t distance = distances[at] = static_cast<std::uint8_t>(std::min<std::uint64_t>(head / 2, at));
    Call& call = distinct.emplace_back(model_of(distinct, at, distance));
    if (head % 2 == 1 && distance > 0) {
      extrapolate(call, model_of(distinct, at - distance, distances[at - distance]));
    } else {
      unpack_difference(in, call);
    }
    keep_bits(call, 1, flag_bits);
    keep_bits(call, assertions_word, assertions_bits);
  }
}

void unpack_calls(std::string_view packed, std::size_t events, ChunkCalls& calls) {
  unpack_distinct(packed, calls.distinct);
  Unpacker in(packed);
  in.text();
  calls.order.resize(events);
  unpack_order(Unpacker(in.text()), calls);
}

std::string_view timings_in(std::string_view packed) {
  Unpacker in(packed);
  in.text();
  in.text();
  return in.rest();
}

Timing unpack_timing(std::string_view& bytes, Duration clock) {
  Unpacker in(bytes);
  std::uint64_t pause = in.number();
  const std::uint64_t head = in.number();
  Timing timing{.duration = within_limits(Duration(head / 2), {})};
  if (head % 2 == 1) {
    timing.repeats = in.number();
    const std::uint64_t flags = in.number();
    timing.worked = (flags & worked_bit) != 0;
    if ((flags & backwards_bit) != 0) pause = 0 - pause;
  }
  timing.start = within_limits(Duration(static_cast<std::uint64_t>(clock.count()) + pause), -trace_limits::time);
  bytes = in.rest();
  return timing;
}

}  // namespace mpirewind
