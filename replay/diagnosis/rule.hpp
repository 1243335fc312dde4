// The rules of MPI that the Machine does not need in order to run, and how far the harm of breaking each reaches.
// docs/rules.md has the list.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "replay/diagnosis/kinds.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// The comments say what BrokenRule's `call` and `other` are.
enum class Rule : std::uint8_t {
  // Epochs, as one process sees them
  epoch_left_open,       // the call that opened it; the call by which it had to be closed
  access_not_fenced,     // the first access after a fence; the call by which the next fence was due
  epochs_overlap,        // the synchronisation call; the one whose epoch was still open
  epoch_not_open,        // the call that would close it
  access_outside_epoch,  // the access
  target_outside_epoch,  // the access or flush; the call that opened the epoch
  needs_passive_epoch,   // the request-based access or flush
  noprecede_untrue,      // the fence; an access that it completes
  nosucceed_untrue,      // the access; the fence before it
  // Epochs, between processes
  nocheck_on_one_side,  // the start or post with the assertion; its match without
  nocheck_untrue,       // the start; the matching post, which comes after it
  nocheck_unordered,    // the start; the matching post, which no call puts before it
  noput_untrue,         // the target's fence or post; the update
  locked_and_exposed,   // the lock or post; the post or lock whose epoch was still open
  // Requests
  never_completed,                 // the call that started it; MPI_Finalize
  freed_while_active,              // MPI_Request_free; the call that started it
  cannot_be_cancelled,             // MPI_Cancel; the call that made the request
  started_while_active,            // the start; the earlier start
  not_persistent,                  // the start; the call that made the request
  not_an_active_partitioned_send,  // the MPI_Pready; the call that made the request
  partition_ready_twice,           // the MPI_Pready; the earlier one
  partition_never_ready,           // the call that completed the send; its start
  used_before_completion,          // the call on the new communicator; MPI_Comm_idup
  message_not_received,            // the matched probe; MPI_Finalize
  // Files
  file_request_pending,  // the call that needs the file to be at rest; the nonblocking access
  split_left_open,       // the begin; the call by which it had to be ended
  split_not_begun,       // the end
  // Life cycle and threads
  initialized_twice,       // the second call; the first
  finalized_twice,         // likewise
  finalized_elsewhere,     // MPI_Finalize; the call by which another thread initialized MPI
  after_finalize,          // the call; MPI_Finalize
  session_left_open,       // MPI_Session_init
  not_the_main_thread,     // the call; the one that initialized MPI
  calls_not_serialized,    // the later call; the one that another thread was in
  concurrent_collectives,  // likewise
  concurrent_completions,  // likewise
};

struct BrokenRule {
  Rule rule = Rule::epoch_left_open;
  EventRef call;
  EventRef other;  // no thread if there is none
};

// The calls that a library may fail in, or hang in, once the rule is broken.
enum class Reach : std::uint8_t {
  calls,    // those that broke it
  object,   // all later ones of that process on that window, file or communicator
  process,  // any of that process
};

struct RuleEntry {
  Rule rule;
  Kind kind;
  Reach reach;
  bool unpairs;  // other processes may be left without the calls that match theirs
  Severity severity = Severity::error;
};

inline constexpr auto rule_table = [] {
  using enum Rule;
  using enum Kind;
  using enum Reach;
  return std::to_array<RuleEntry>({
      {epoch_left_open, epoch_error, object, true},
      {access_not_fenced, epoch_error, object, true},
      {epochs_overlap, epoch_error, object, true},
      {epoch_not_open, epoch_error, object, true},
      {access_outside_epoch, epoch_error, object, true},
      {target_outside_epoch, epoch_error, object, false},
      {needs_passive_epoch, epoch_error, object, false},
      {noprecede_untrue, epoch_error, object, false},
      {nosucceed_untrue, epoch_error, object, false},
      {nocheck_on_one_side, epoch_error, object, true},
      {nocheck_untrue, epoch_error, object, false},
      {nocheck_unordered, epoch_error, calls, false, Severity::warning},
      {noput_untrue, epoch_error, object, false},
      {locked_and_exposed, epoch_error, object, false},
      {never_completed, call_order, calls, false},
      {freed_while_active, call_order, calls, false},
      {cannot_be_cancelled, call_order, calls, false},
      {started_while_active, call_order, calls, false},
      {not_persistent, call_order, calls, false},
      {not_an_active_partitioned_send, call_order, calls, false},
      {partition_ready_twice, call_order, calls, false},
      {partition_never_ready, call_order, process, true},
      {used_before_completion, call_order, object, false},
      {message_not_received, unreceived_message, calls, true},
      {file_request_pending, call_order, object, false},
      {split_left_open, call_order, object, false},
      {split_not_begun, call_order, object, false},
      {initialized_twice, call_order, process, false},
      {finalized_twice, call_order, process, false},
      {finalized_elsewhere, thread_conflict, calls, false, Severity::warning},
      {after_finalize, call_order, process, true},
      {session_left_open, call_order, calls, false},
      {not_the_main_thread, thread_conflict, process, false},
      {calls_not_serialized, thread_conflict, process, false},
      {concurrent_collectives, thread_conflict, object, true},
      {concurrent_completions, thread_conflict, calls, false},
  });
}();
static_assert(std::ranges::all_of(rule_table,
                                  [](const RuleEntry& entry) { return &entry == &rule_table[index(entry.rule)]; }));

constexpr const RuleEntry& entry_for(Rule rule) { return rule_table.at(index(rule)); }

constexpr bool exists(EventRef event) { return event.thread != ThreadId::none; }

}  // namespace mpirewind
