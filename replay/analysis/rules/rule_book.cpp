#include "replay/analysis/rules/rule_book.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "replay/analysis/hangs/phrases.hpp"
#include "traces/describe.hpp"

namespace mpirewind {
namespace {

// In the texts, {who} is the ranks and {s} their verb's ending. {call} and {other} are the calls with their places,
// {others} is the ranks of the latter, and {pair} and {others_pair} the functions that close or open what they do.
constexpr auto rule_book = [] {
  using enum Rule;
  using enum Kind;
  using enum Reach;
  return std::to_array<RuleEntry>({
      {epoch_left_open, epoch_error, object, true, "{who} call{s} {other} while the epoch of {call} is still open",
       "a process must close its epochs before it frees the window or finalizes", "12.2.5",
       "close the epoch with {pair} on every path"},
      {access_not_fenced, epoch_error, object, true, "{who} call{s} {call}, and no fence completes it before {other}",
       "an access after a fence is complete only with the next fence, so its data need not arrive", "12.5.1",
       "call MPI_Win_fence on all ranks of the window after the last access"},
      {epochs_overlap, epoch_error, object, true, "{who} call{s} {call} while the epoch of {other} is still open",
       "two access epochs on one window must not overlap unless they lock different targets, nor must two exposure "
       "epochs",
       "12.5", "close the earlier epoch first, with {others_pair}"},
      {epoch_not_open, epoch_error, object, true, "{who} call{s} {call} with no such epoch open",
       "it closes the epoch that {pair} opened", "12.5",
       "look for a path that skips {pair}, closes the epoch twice, or names another rank"},
      {access_outside_epoch, epoch_error, object, true, "{who} call{s} {call} outside any epoch",
       "a window may be accessed only within an access epoch", "12.5",
       "open an epoch first, with MPI_Win_fence, MPI_Win_start or MPI_Win_lock"},
      {target_outside_epoch, epoch_error, object, false,
       "{who} call{s} {call} for a target that the epoch of {other} does not cover",
       "an epoch gives access only to the ranks that it locks, or that are in its group", "12.5",
       "name the same rank in both calls, or open an epoch for this target too"},
      {needs_passive_epoch, epoch_error, object, false, "{who} call{s} {call} without holding a lock",
       "flushes and accesses that return a request are valid only in a passive target epoch", "12.3.5 and 12.5.4",
       "call it between MPI_Win_lock and MPI_Win_unlock, or their _all forms"},
      {noprecede_untrue, epoch_error, object, false,
       "{who} assert{s} MPI_MODE_NOPRECEDE in {call}, which has to complete {other}",
       "the assertion says that this fence completes no access, so the library need not", "12.5.5",
       "leave out MPI_MODE_NOPRECEDE here, on all ranks"},
      {nosucceed_untrue, epoch_error, object, false,
       "{who} call{s} {call} after asserting MPI_MODE_NOSUCCEED in {other}",
       "the assertion says that this fence opens no epoch", "12.5.5",
       "open an epoch with another fence, or leave out MPI_MODE_NOSUCCEED on all ranks"},
      {nocheck_on_one_side, epoch_error, object, true,
       "{who} assert{s} MPI_MODE_NOCHECK in {call}, but not {others} in the matching {other}",
       "a start and a post that match must both have this assertion, or neither", "12.5.5",
       "leave it out, or give it on both sides and make sure that the post comes first"},
      {nocheck_untrue, epoch_error, object, false,
       "{who} assert{s} MPI_MODE_NOCHECK in {call}, but the matching {other} of {others} comes later",
       "the assertion says that every matching post has completed", "12.5.5",
       "post first and tell the origins, as with a barrier, or leave out the assertion on both sides"},
      {nocheck_unordered, epoch_error, calls, false,
       "{who} assert{s} MPI_MODE_NOCHECK in {call}, but the matching {other} of {others} can come later",
       "the assertion says that every matching post has completed", "12.5.5",
       "post first and tell the origins, as with a barrier, or leave out the assertion on both sides",
       Severity::warning, "no MPI call orders the two"},
      {noput_untrue, epoch_error, object, false,
       "{who} assert{s} MPI_MODE_NOPUT in {call}, and {other} of {others} updates the window in that epoch",
       "the assertion says that nobody puts or accumulates into this process's window", "12.5.5",
       "leave out MPI_MODE_NOPUT on every rank that is a target"},
      {locked_and_exposed, epoch_error, object, false, "{who} call{s} {call} while the epoch of {other} is still open",
       "a window must not be locked and exposed at the same time", "12.5.3",
       "close the earlier epoch first, with {others_pair}"},

      {never_completed, call_order, calls, false, "{who} never complete{s} {call}",
       "a process must complete its collective and partitioned operations before MPI_Finalize", "6.12 and 11.2.2",
       "complete the request with MPI_Wait or MPI_Test; MPI_Request_free is not allowed for it"},
      {freed_while_active, call_order, calls, false, "{who} call{s} {call} on the active request of {other}",
       "the request of a collective, partitioned or one-sided operation must not be freed while it is active",
       "4.2, 6.12 and 12.3.5", "complete it with MPI_Wait or MPI_Test instead"},
      {cannot_be_cancelled, call_order, calls, false, "{who} call{s} {call} on the request of {other}",
       "a collective, partitioned or one-sided operation cannot be cancelled", "4.2, 6.12 and 12.3.5",
       "let it run to its end, and complete it with MPI_Wait or MPI_Test"},
      {started_while_active, call_order, calls, false, "{who} call{s} {call} on a request still active from {other}",
       "a persistent request must be inactive when it is started", "3.9",
       "complete it with MPI_Wait or MPI_Test before each new start"},
      {not_persistent, call_order, calls, false, "{who} call{s} {call} on the request of {other}",
       "only a persistent request can be started", "3.9", "make the request with the _init form, or do not start it"},
      {used_before_completion, call_order, object, false,
       "{who} call{s} {call} on a communicator whose {other} is not complete",
       "the new communicator must not be used until the request has completed", "7.4.2",
       "complete the request with MPI_Wait or MPI_Test first"},
      {message_not_received, unreceived_message, calls, true, "{who} never receive{s} the message that {call} matched",
       "a matched message can be received only through its handle, and must be before MPI_Finalize", "3.8.2 and 11.2.2",
       "pass the message to MPI_Mrecv, or use MPI_Probe if it is only to be looked at"},

      {file_request_pending, call_order, object, false, "{who} call{s} {call} before completing {other}",
       "nonblocking accesses must be complete before a file is closed, resized, synchronized or given a view",
       "14.2, 14.3 and 14.6.1", "complete the request with MPI_Wait or MPI_Test first"},
      {split_left_open, call_order, object, false, "{who} call{s} {other} before ending {call}",
       "a split collective must be ended before any other collective access to its file, and before that is closed",
       "14.4.5", "call {pair} first"},
      {split_not_begun, call_order, object, false, "{who} call{s} {call} with no such split collective under way",
       "it ends the access that {pair} began", "14.4.5", "call {pair} first, or use the end that fits the begin"},

      {initialized_twice, call_order, process, false, "{who} call{s} {call} after {other}",
       "a process initializes MPI only once", "11.2.1", "ask MPI_Initialized first"},
      {finalized_twice, call_order, process, false, "{who} call{s} {call} a second time",
       "a process finalizes MPI only once", "11.2.2",
       "leave it to one place and one thread, or ask MPI_Finalized first"},
      {finalized_elsewhere, thread_conflict, calls, false,
       "{who} call{s} {call} from another thread than the one that initialized MPI",
       "the main thread should be the one to finalize", "11.6.2",
       "join the other threads, and finalize from the main one", Severity::warning, "the standard advises against it"},
      {after_finalize, call_order, process, true, "{who} {is} in {call} after {other} has returned",
       "after MPI_Finalize no thread may be in this call or make it", "11.2.2",
       "finalize last, after joining the threads that use MPI; a destructor or exit handler can ask MPI_Finalized"},
      {not_the_main_thread, thread_conflict, process, false,
       "{who} call{s} {call} from another thread than the one that initialized MPI with {level}",
       "below MPI_THREAD_SERIALIZED only the main thread may call MPI", "11.2.1",
       "ask MPI_Init_thread for MPI_THREAD_SERIALIZED or MPI_THREAD_MULTIPLE, and check the level that it provides"},
      {calls_not_serialized, thread_conflict, process, false, "{threads} are in {other} and {call} at the same time",
       "under MPI_THREAD_SERIALIZED only one thread at a time may be in MPI", "11.2.1",
       "put the calls under one lock, or ask for MPI_THREAD_MULTIPLE"},
      {concurrent_collectives, thread_conflict, object, true,
       "{threads} are in {other} and {call} on one {object} at the same time",
       "collective calls are matched by their order, which the threads of each process must keep among themselves",
       "11.6.2", "give each thread a {object} of its own, or make the threads take turns in one order on all ranks"},
      {concurrent_completions, thread_conflict, calls, false,
       "{threads} are in {other} and {call} for one request at the same time", "only one thread may complete a request",
       "11.6.2", "leave each request to one thread"},
  });
}();
static_assert(std::ranges::all_of(rule_book, [](const RuleEntry& entry) {
  return &entry == &rule_book[index(entry.rule)] && rule_book.back().rule == Rule::concurrent_completions;
}));

// The function that closes what this one opens, or the other way round.
std::string_view pair_of(Function function) {
  constexpr auto epochs = std::to_array<std::pair<Function, Function>>({
      {Function::Win_lock, Function::Win_unlock},
      {Function::Win_lock_all, Function::Win_unlock_all},
      {Function::Win_start, Function::Win_complete},
      {Function::Win_post, Function::Win_wait},
      {Function::Win_post, Function::Win_test},
  });
  for (const auto& [opens, closes] : epochs) {
    if (function == opens || function == closes) return name_of(function == opens ? closes : opens);
  }
  for (std::size_t row = 0; row < function_count; ++row) {
    const auto end = as<Function>(row);
    if (semantics(end).variant == Variant::split_end && (function == end || function == begin_of(end)))
      return name_of(function == end ? begin_of(end) : end);
  }
  return {};
}

std::ptrdiff_t number_in_process(const Trace& trace, ThreadId thread) {
  const std::vector<ThreadId>& threads = trace[trace[thread].process].threads;
  return std::ranges::find(threads, thread) - threads.begin();
}

std::string what_the_library_did(const Trace& trace, const BrokenRule& broken) {
  for (const EventRef event : {broken.call, broken.other}) {
    if (!exists(event) || call_of(trace, event).outcome != Outcome::rejected) continue;
    return fmt::format("the library refused {} with {}", site_at(trace, event).call,
                       describe(call_of(trace, event).error));
  }
  return std::string(entry_for(broken.rule).basis);
}

void add_calls(Finding& finding, const Trace& trace, std::span<const BrokenRule> cases) {
  const bool names_threads = finding.kind == Kind::thread_conflict;
  std::set<EventRef> shown;
  for (const auto part : {&BrokenRule::call, &BrokenRule::other}) {
    for (const BrokenRule& broken : cases) {
      const EventRef event = broken.*part;
      if (!exists(event) || !shown.insert(event).second) continue;
      Site& site = finding.sites.emplace_back(site_at(trace, event));
      if (names_threads) site.text += fmt::format(" in thread {}", number_in_process(trace, event.thread));
    }
  }
}

}  // namespace

const RuleEntry& entry_for(Rule rule) { return rule_book.at(index(rule)); }

std::string both_threads(const Trace& trace, EventRef one, EventRef other) {
  return fmt::format("threads {} and {} of {}", number_in_process(trace, one.thread),
                     number_in_process(trace, other.thread), who(trace, one));
}

Finding describe_broken_rule(const Trace& trace, std::span<const BrokenRule> cases) {
  const BrokenRule& first = cases.front();
  const RuleEntry& entry = entry_for(first.rule);
  const EventRef other = exists(first.other) ? first.other : first.call;
  std::vector<ThreadId> threads;
  std::vector<ThreadId> other_threads;
  for (const BrokenRule& broken : cases) {
    threads.push_back(broken.call.thread);
    other_threads.push_back(exists(broken.other) ? broken.other.thread : broken.call.thread);
  }
  const std::vector<ProcessId> culprits = processes_of(trace, threads);
  const Function function = call_of(trace, first.call).function;
  const auto fill_in = [&](std::string_view text) {
    return fmt::format(
        fmt::runtime(text), fmt::arg("who", who(trace, threads)), fmt::arg("s", culprits.size() == 1 ? "s" : ""),
        fmt::arg("is", culprits.size() == 1 ? "is" : "are"), fmt::arg("others", who(trace, other_threads)),
        fmt::arg("call", call_at(trace, first.call)), fmt::arg("other", call_at(trace, other)),
        fmt::arg("pair", pair_of(function)), fmt::arg("others_pair", pair_of(call_of(trace, other).function)),
        fmt::arg("threads", both_threads(trace, other, first.call)),
        fmt::arg("object", noun_for(object_called_on(function))),
        fmt::arg("level", call_of(trace, other).value == 0 ? "MPI_THREAD_SINGLE" : "MPI_THREAD_FUNNELED"));
  };
  Finding finding{.kind = entry.kind,
                  .severity = entry.severity,
                  .summary = fill_in(entry.summary),
                  .basis = what_the_library_did(trace, first),
                  .culprits = names_of(trace, culprits),
                  .notes = {fmt::format("{} (MPI 4.1, {})", fill_in(entry.demand), entry.section)},
                  .advice = {fill_in(entry.advice)}};
  add_calls(finding, trace, cases);
  return finding;
}

}  // namespace mpirewind
