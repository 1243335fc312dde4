// The freedoms that MPI leaves to a library, and the questions that the machine asks about them.
//
// A freedom is a row of the table below and the class that owns its rule, which overrides the functions of mpi::Rules.
// Searches, strategies and witness files know a freedom only through these two.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "sim/mpi/operation.hpp"

namespace mpirewind {

enum class Freedom : std::uint8_t {
  sender,   // which sender a wildcard receive or probe takes; the answer is a rank
  request,  // which request an any or some form returns; the answer is its position in the call's list
  client,   // which connect an accept takes; the answer is the ProcessId of the client's root
  buffer,   // that a standard send completes before it is matched
  leave,    // that a member leaves a collective before all have entered
  lock,     // when a lock is granted; the answer is how many were granted on that window before it
  start,    // which of its rivals MPI_Startall starts next; the answer counts among those that are left
};

struct FreedomTraits {
  std::string_view name;    // in witness files, so it never changes
  bool relaxation = false;  // it is no question, but lets an operation complete earlier than it must
  bool forcible = false;    // a force plan can bring it about in a real run
  // The answer is a turn among competing calls, of which no recording shows any. A run that is to be repeated has to
  // list every turn, and a call that it does not list waits for those that it does.
  bool takes_turns = false;
  bool fixed_in_practice = false;  // every library that has a model gives the recorded answer
};

// In the order of Freedom.
inline constexpr std::array freedom_table{
    FreedomTraits{.name = "sender", .forcible = true},
    FreedomTraits{.name = "request", .forcible = true},
    FreedomTraits{.name = "client", .forcible = true},
    FreedomTraits{.name = "buffer", .relaxation = true, .forcible = true},
    FreedomTraits{.name = "leave", .relaxation = true, .forcible = true},
    FreedomTraits{.name = "lock", .takes_turns = true},
    FreedomTraits{.name = "start", .fixed_in_practice = true},
};

constexpr const FreedomTraits& traits_of(Freedom freedom) { return freedom_table.at(index(freedom)); }

constexpr std::optional<Freedom> find_freedom(std::string_view name) {
  const auto* const found = std::ranges::find(freedom_table, name, &FreedomTraits::name);
  return found == freedom_table.end() ? std::nullopt : std::optional(as<Freedom>(found - freedom_table.begin()));
}

// One answer to one freedom, named so that it means the same in every run.
struct Choice {
  Freedom freedom = Freedom::sender;
  EventRef event;
  std::uint32_t part = 0;
  std::int64_t answer = 0;

  friend auto operator<=>(const Choice&, const Choice&) = default;
};

// As a recorded answer: the recording took none of the present options, and may never take one.
inline constexpr std::int64_t no_answer = -1;

// As the answer of a relaxation: the same goes for every call from this call site.
inline constexpr std::int64_t whole_site = 1;

constexpr bool is_relaxation(const Choice& choice) { return traits_of(choice.freedom).relaxation; }
constexpr bool is_forcible(const Choice& choice) { return traits_of(choice.freedom).forcible; }

struct Option {
  std::int64_t answer = 0;
  OperationId operation = OperationId::none;  // the message, the request, or the client's participant
};

// A freedom that can be settled now, in one way for each option.
struct Question {
  Freedom freedom = Freedom::sender;
  EventRef event;
  std::uint32_t part = 0;
  std::vector<Option> options;            // oldest first
  std::optional<std::int64_t> recorded;   // what the recording answered, if it shows that; maybe no option yet
  OperationId asker = OperationId::none;  // the receive or probe that waits for the answer, if one does

  Choice with(std::int64_t answer) const { return {freedom, event, part, answer}; }
  Choice name() const { return with(0); }
  Choice first_choice() const { return with(options.front().answer); }
  bool offers(std::int64_t answer) const {
    return std::ranges::find(options, answer, &Option::answer) != options.end();
  }
  bool offers_recorded() const { return recorded && offers(*recorded); }
  // The recording cancelled the asker, so the trace does not show what follows any answer.
  bool was_cancelled() const { return asker != OperationId::none && recorded == no_answer; }
};

}  // namespace mpirewind
