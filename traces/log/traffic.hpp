// A log of bounded size loses its early calls, and each process loses another number of them. To tell which of the
// remaining calls have lost their partners, a process counts its traffic on each communicator, and each era starts with
// the counts so far. Members arrive at the same names for a communicator and its channels without a message.
#pragma once

#include <cstdint>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "traces/semantics.hpp"
#include "traces/units.hpp"

namespace mpirewind {

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
  return hash ^ hash >> 32U;
}

using TrafficCounts = std::vector<std::pair<std::uint64_t, std::int64_t>>;

// An operation counts when it completes, so one that is open at the start of an era is part of that era.
struct Traffic {
  static constexpr std::uint64_t uncounted = 0;  // a window, a file, an intercommunicator or what was made from one
  static constexpr std::uint64_t world = 1;
  static constexpr std::uint64_t self_of(std::int64_t world_rank) { return mix(2, world_rank); }

  std::uint64_t name = uncounted;  // within its job
  std::int64_t rank = 0;
  std::int64_t size = 0;
  std::uint64_t collectives = 0;
  TrafficCounts balances;   // for each channel, messages sent less messages received
  TrafficCounts offspring;  // for each brood, how many communicators were made from this one

  static auto fields(auto& self) {
    return std::tie(self.name, self.rank, self.size, self.collectives, self.balances, self.offspring);
  }
};

enum class Counted : std::uint8_t { nothing, messages, collective };

constexpr Counted what_counts(const Semantics& meaning) {
  switch (meaning.action) {
    case Action::send:
    case Action::receive:
    case Action::send_receive:
    case Action::partitioned_send:
    case Action::partitioned_receive:
    case Action::matched_probe: return Counted::messages;
    case Action::collective:
    case Action::derive_comm:
      return meaning.makes == Object::none || meaning.form == Form::blocking ? Counted::collective : Counted::nothing;
    default: return Counted::nothing;
  }
}

// Tags share channels, since some programs never use one twice.
constexpr std::uint64_t channel_of(Rank sender, Rank receiver, Tag tag) {
  return static_cast<std::uint64_t>(raw(sender)) << 36U | static_cast<std::uint64_t>(raw(receiver)) << 4U |
         (static_cast<std::uint64_t>(raw(tag)) & 15U);
}

// The communicators of one parent that have the same members and tag, as in their Call. All members count them alike.
constexpr std::uint64_t brood_of(std::span<const std::int64_t> members, Tag tag) {
  std::uint64_t brood = mix(3, static_cast<std::uint64_t>(raw(tag)));
  for (const std::int64_t member : members) brood = mix(brood + 1, member);
  return brood;
}

constexpr std::uint64_t name_of_offspring(std::uint64_t parent, std::uint64_t brood, std::int64_t elder_siblings) {
  return parent == Traffic::uncounted ? parent : mix(mix(parent, brood), elder_siblings);
}

}  // namespace mpirewind
