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
  sender,     // which sender a wildcard receive or probe takes; the answer is a rank
  request,    // which request an any or some form returns; the answer is its position in the call's list
  client,     // which connect an accept takes; the answer is the ProcessId of the client's root
  buffer,     // that a standard send completes before it is matched
  leave,      // that a member leaves a collective before all have entered
  lock,       // when a lock is granted; the answer is how many were granted on that window before it
  start,      // which of its rivals MPI_Startall starts next; the answer counts among those that are left
  poll,       // whether a test fails whose requests the program is ready to wait for later; see poll_fails
  batch,      // whether a some form returns one request alone, by its position; the list's length means as recorded
  cancel,     // which sender a receive takes before it is cancelled; the answer is a rank, or cancel_wins
  handler,    // which branch of an event loop runs next; see mpi::Handlers
  lazy_lock,  // whether locks on other processes are taken at their first use, which is 1, or in their call
  turn,       // when a call goes that competes with other threads'; the answer is how many of its queue went before
  overtake,   // that a thread makes a call before those of its siblings that came first when recorded
};

inline constexpr std::int64_t poll_fails = 0;
inline constexpr std::int64_t poll_succeeds = 1;
inline constexpr std::int64_t cancel_wins = -2;

struct FreedomTraits {
  std::string_view name;    // in witness files, so it never changes
  bool relaxation = false;  // it is no question, but lets an operation complete earlier than it must
  bool forcible = false;    // a force plan can bring it about in a real run
  // The answer is a turn among competing calls, of which no recording shows any. A run that is to be repeated has to
  // list every turn, and a call that it does not list waits for those that it does.
  bool takes_turns = false;
  bool fixed_in_practice = false;  // a library that has a model is taken to give the recorded answer
  bool needs_exploring = false;    // see Driver::explores()
  bool is_seen = false;            // the program learns the answer, and so may react in a way that no trace shows
  bool may_be_barred = false;      // by something of the program's own, such as a mutex or a condition
};

// In the order of Freedom.
inline constexpr std::array freedom_table{
    FreedomTraits{.name = "sender", .forcible = true, .is_seen = true},
    FreedomTraits{.name = "request", .forcible = true, .is_seen = true},
    FreedomTraits{.name = "client", .forcible = true, .is_seen = true},
    FreedomTraits{.name = "buffer", .relaxation = true, .forcible = true},
    FreedomTraits{.name = "leave", .relaxation = true, .forcible = true},
    FreedomTraits{.name = "lock", .takes_turns = true},
    FreedomTraits{.name = "start", .fixed_in_practice = true},
    FreedomTraits{.name = "poll", .forcible = true, .needs_exploring = true},
    FreedomTraits{.name = "batch", .forcible = true, .needs_exploring = true, .is_seen = true},
    FreedomTraits{.name = "cancel", .forcible = true, .needs_exploring = true, .is_seen = true, .may_be_barred = true},
    FreedomTraits{.name = "handler", .forcible = true, .needs_exploring = true, .is_seen = true, .may_be_barred = true},
    FreedomTraits{.name = "lazy-lock", .forcible = true, .fixed_in_practice = true, .needs_exploring = true},
    FreedomTraits{.name = "turn", .forcible = true, .needs_exploring = true, .is_seen = true, .may_be_barred = true},
    FreedomTraits{
        .name = "overtake", .relaxation = true, .forcible = true, .needs_exploring = true, .may_be_barred = true},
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
