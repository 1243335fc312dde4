// The rules of MPI that the Machine does not need in order to run, and what it means to have broken one. Each family
// of rules has a file of its own that finds the calls; rule_book.cpp has the words, and docs/rules.md the list.
#pragma once

#include <cstdint>
#include <set>
#include <tuple>
#include <vector>

#include "sim/program/belief.hpp"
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
  never_completed,         // the call that started it; MPI_Finalize
  freed_while_active,      // MPI_Request_free; the call that started it
  cannot_be_cancelled,     // MPI_Cancel; the call that made the request
  started_while_active,    // the start; the earlier start
  not_persistent,          // the start; the call that made the request
  used_before_completion,  // the call on the new communicator; MPI_Comm_idup
  message_not_received,    // the matched probe; MPI_Finalize
  // Files
  file_request_pending,  // the call that needs the file to be at rest; the nonblocking access
  split_left_open,       // the begin; the call by which it had to be ended
  split_not_begun,       // the end
  // Life cycle and threads
  initialized_twice,       // the second call; the first
  finalized_twice,         // likewise
  finalized_elsewhere,     // MPI_Finalize; the call by which another thread initialized MPI
  after_finalize,          // the call; MPI_Finalize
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

// Keeps the first time that each thread breaks a rule at each call site, so that a loop costs no memory.
class BrokenRules {
 public:
  explicit BrokenRules(const Trace& trace) : trace_(&trace) {}

  void add(Rule rule, EventRef call, EventRef other = {}) {
    const std::uint64_t site = site_key((*trace_)[call.thread].events.call(call.position));
    if (seen_.emplace(rule, call.thread, site).second) all_.push_back({rule, call, other});
  }

  const std::vector<BrokenRule>& all() const { return all_; }

 private:
  const Trace* trace_;
  std::set<std::tuple<Rule, ThreadId, std::uint64_t>> seen_;
  std::vector<BrokenRule> all_;
};

constexpr bool exists(EventRef event) { return event.thread != ThreadId::none; }

// Unlike trace[event], it does not read the times.
inline Call call_of(const Trace& trace, EventRef event) { return trace[event.thread].events.call(event.position); }

}  // namespace mpirewind
