#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tools/report/wording/sentences.hpp"

namespace mpirewind {
namespace {

struct RuleText {
  Rule rule;
  std::string_view summary;
  std::string_view demand;
  std::string_view section;  // of MPI 4.1
  std::string_view advice;
  std::string_view basis = "MPI forbids it, whether or not a library notices";
};

// In the texts, {who} is the ranks and {s} their verb's ending. {call} and {other} are the calls with their places,
// {others} is the ranks of the latter, and {pair} and {others_pair} the functions that close or open what they do.
constexpr auto rule_texts = [] {
  using enum Rule;
  return std::to_array<RuleText>({
      {epoch_left_open, "{who} call{s} {other} while the epoch of {call} is still open",
       "a process must close its epochs before it frees the window or finalizes", "12.2.5",
       "close the epoch with {pair} on every path"},
      {access_not_fenced, "{who} call{s} {call}, and no fence completes it before {other}",
       "an access after a fence is complete only with the next fence, so its data need not arrive", "12.5.1",
       "call MPI_Win_fence on all ranks of the window after the last access"},
      {epochs_overlap, "{who} call{s} {call} while the epoch of {other} is still open",
       "two access epochs on one window must not overlap unless they lock different targets, nor must two exposure "
       "epochs",
       "12.5", "close the earlier epoch first, with {others_pair}"},
      {epoch_not_open, "{who} call{s} {call} with no such epoch open", "it closes the epoch that {pair} opened", "12.5",
       "look for a path that skips {pair}, closes the epoch twice, or names another rank"},
      {access_outside_epoch, "{who} call{s} {call} outside any epoch",
       "a window may be accessed only within an access epoch", "12.5",
       "open an epoch first, with MPI_Win_fence, MPI_Win_start or MPI_Win_lock"},
      {target_outside_epoch, "{who} call{s} {call} for a target that the epoch of {other} does not cover",
       "an epoch gives access only to the ranks that it locks, or that are in its group", "12.5",
       "name the same rank in both calls, or open an epoch for this target too"},
      {needs_passive_epoch, "{who} call{s} {call} without holding a lock",
       "flushes and accesses that return a request are valid only in a passive target epoch", "12.3.5 and 12.5.4",
       "call it between MPI_Win_lock and MPI_Win_unlock, or their _all forms"},
      {noprecede_untrue, "{who} assert{s} MPI_MODE_NOPRECEDE in {call}, which has to complete {other}",
       "the assertion says that this fence completes no access, so the library need not", "12.5.5",
       "leave out MPI_MODE_NOPRECEDE here, on all ranks"},
      {nosucceed_untrue, "{who} call{s} {call} after asserting MPI_MODE_NOSUCCEED in {other}",
       "the assertion says that this fence opens no epoch", "12.5.5",
       "open an epoch with another fence, or leave out MPI_MODE_NOSUCCEED on all ranks"},
      {nocheck_on_one_side, "{who} assert{s} MPI_MODE_NOCHECK in {call}, but not {others} in the matching {other}",
       "a start and a post that match must both have this assertion, or neither", "12.5.5",
       "leave it out, or give it on both sides and make sure that the post comes first"},
      {nocheck_untrue, "{who} assert{s} MPI_MODE_NOCHECK in {call}, but the matching {other} of {others} comes later",
       "the assertion says that every matching post has completed", "12.5.5",
       "post first and tell the origins, as with a barrier, or leave out the assertion on both sides"},
      {nocheck_unordered,
       "{who} assert{s} MPI_MODE_NOCHECK in {call}, but the matching {other} of {others} can come later",
       "the assertion says that every matching post has completed", "12.5.5",
       "post first and tell the origins, as with a barrier, or leave out the assertion on both sides",
       "no MPI call orders the two"},
      {noput_untrue,
       "{who} assert{s} MPI_MODE_NOPUT in {call}, and {other} of {others} updates the window in that epoch",
       "the assertion says that nobody puts or accumulates into this process's window", "12.5.5",
       "leave out MPI_MODE_NOPUT on every rank that is a target"},
      {locked_and_exposed, "{who} call{s} {call} while the epoch of {other} is still open",
       "a window must not be locked and exposed at the same time", "12.5.3",
       "close the earlier epoch first, with {others_pair}"},
      {never_completed, "{who} never complete{s} {call}",
       "a process must complete its collective and partitioned operations before MPI_Finalize", "6.12 and 11.2.2",
       "complete the request with MPI_Wait or MPI_Test; MPI_Request_free is not allowed for it"},
      {freed_while_active, "{who} call{s} {call} on the active request of {other}",
       "the request of a collective, partitioned or one-sided operation must not be freed while it is active",
       "4.2, 6.12 and 12.3.5", "complete it with MPI_Wait or MPI_Test instead"},
      {cannot_be_cancelled, "{who} call{s} {call} on the request of {other}",
       "a collective, partitioned or one-sided operation cannot be cancelled", "4.2, 6.12 and 12.3.5",
       "let it run to its end, and complete it with MPI_Wait or MPI_Test"},
      {started_while_active, "{who} call{s} {call} on a request still active from {other}",
       "a persistent request must be inactive when it is started", "3.9",
       "complete it with MPI_Wait or MPI_Test before each new start"},
      {not_persistent, "{who} call{s} {call} on the request of {other}", "only a persistent request can be started",
       "3.9", "make the request with the _init form, or do not start it"},
      {not_an_active_partitioned_send,
       "{who} call{s} {call} on the request of {other}, which is no partitioned send under way",
       "partitions are marked ready between the start of a partitioned send and its completion", "4.2.2",
       "call MPI_Start on the request of MPI_Psend_init first"},
      {partition_ready_twice, "{who} call{s} {call} on a partition that is ready since {other}",
       "each partition is marked ready once after each start", "4.2.2", "give each partition to one call"},
      {partition_never_ready,
       "{who} call{s} {call} on the send of {other}, with a partition that was never marked ready",
       "a partitioned send is not delivered until all its partitions are ready, even if the library lets its Wait "
       "return",
       "4.2.2", "call MPI_Pready on every partition after each start"},
      {used_before_completion, "{who} call{s} {call} on a communicator whose {other} is not complete",
       "the new communicator must not be used until the request has completed", "7.4.2",
       "complete the request with MPI_Wait or MPI_Test first"},
      {message_not_received, "{who} never receive{s} the message that {call} matched",
       "a matched message can be received only through its handle, and must be before MPI_Finalize", "3.8.2 and 11.2.2",
       "pass the message to MPI_Mrecv, or use MPI_Probe if it is only to be looked at"},
      {file_request_pending, "{who} call{s} {call} before completing {other}",
       "nonblocking accesses must be complete before a file is closed, resized, synchronized or given a view",
       "14.2, 14.3 and 14.6.1", "complete the request with MPI_Wait or MPI_Test first"},
      {split_left_open, "{who} call{s} {other} before ending {call}",
       "a split collective must be ended before any other collective access to its file, and before that is closed",
       "14.4.5", "call {pair} first"},
      {split_not_begun, "{who} call{s} {call} with no such split collective under way",
       "it ends the access that {pair} began", "14.4.5", "call {pair} first, or use the end that fits the begin"},
      {initialized_twice, "{who} call{s} {call} after {other}", "a process initializes MPI only once", "11.2.1",
       "ask MPI_Initialized first"},
      {finalized_twice, "{who} call{s} {call} a second time", "a process finalizes MPI only once", "11.2.2",
       "leave it to one place and one thread, or ask MPI_Finalized first"},
      {finalized_elsewhere, "{who} call{s} {call} from another thread than the one that initialized MPI",
       "the main thread should be the one to finalize", "11.6.2",
       "join the other threads, and finalize from the main one", "the standard advises against it"},
      {after_finalize, "{who} {is} in {call} after {other} has returned",
       "after MPI_Finalize no thread may be in this call or make it", "11.2.2",
       "finalize last, after joining the threads that use MPI; a destructor or exit handler can ask MPI_Finalized"},
      {session_left_open, "{who} exit{s} without finalizing the session of {call}",
       "every session must be finalized, and MPI_Finalize does not do that", "11.3.1",
       "call MPI_Session_finalize on every way out"},
      {not_the_main_thread, "{who} call{s} {call} from another thread than the one that initialized MPI with {level}",
       "below MPI_THREAD_SERIALIZED only the main thread may call MPI", "11.2.1",
       "ask MPI_Init_thread for MPI_THREAD_SERIALIZED or MPI_THREAD_MULTIPLE, and check the level that it provides"},
      {calls_not_serialized, "{threads} are in {other} and {call} at the same time",
       "under MPI_THREAD_SERIALIZED only one thread at a time may be in MPI", "11.2.1",
       "put the calls under one lock, or ask for MPI_THREAD_MULTIPLE"},
      {concurrent_collectives, "{threads} are in {other} and {call} on one {object} at the same time",
       "collective calls are matched by their order, which the threads of each process must keep among themselves",
       "11.6.2", "give each thread a {object} of its own, or make the threads take turns in one order on all ranks"},
      {concurrent_completions, "{threads} are in {other} and {call} for one request at the same time",
       "only one thread may complete a request", "11.6.2", "leave each request to one thread"},
  });
}();
static_assert(std::ranges::equal(rule_texts, rule_table, {}, &RuleText::rule, &RuleEntry::rule));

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

class RuleSentences : public Sentences {
 public:
  using Sentences::Sentences;

  void operator()(const BrokenAtSite& broken) const {
    const BrokenRule& one = broken.cases.front();
    const RuleText& text = rule_texts.at(index(one.rule));
    const EventRef other = exists(one.other) ? one.other : one.call;
    std::vector<ProcessId> others;
    for (const BrokenRule& each : broken.cases)
      others.push_back(trace[(exists(each.other) ? each.other : each.call).thread].process);
    const Function called = trace.call(one.call).function;
    const auto fill_in = [&](std::string_view words) {
      return fmt::format(fmt::runtime(words), fmt::arg("who", culprits()), fmt::arg("s", by_number("s", "")),
                         fmt::arg("is", by_number("is", "are")), fmt::arg("others", who(others)),
                         fmt::arg("call", at(one.call)), fmt::arg("other", at(other)),
                         fmt::arg("pair", pair_of(called)),
                         fmt::arg("others_pair", pair_of(trace.call(other).function)),
                         fmt::arg("threads", both_threads(trace, other, one.call)),
                         fmt::arg("object", noun_for(object_called_on(called))),
                         fmt::arg("level", trace.call(other).value == 0 ? "MPI_THREAD_SINGLE" : "MPI_THREAD_FUNNELED"));
    };
    summary("{}", fill_in(text.summary));
    basis("{}", text.basis);
    for (const EventRef event : {other, one.call}) {
      const Call call = trace.call(event);
      if (call.outcome == Outcome::rejected)
        basis("the library refused {} with {}", name_of(call.function), describe(call.error));
    }
    note("{} (MPI 4.1, {})", fill_in(text.demand), text.section);
    advise("{}", fill_in(text.advice));
    for (Site& site : finding.sites) {
      if (diagnosis.kind == Kind::thread_conflict && !site.victim)
        site.text += fmt::format(" in thread {}", number_in_process(trace, site.event.thread));
    }
  }

  void operator()(const EarlyReadySend& early) const {
    summary("the ready send of {} {} before its receive is posted", culprits(), early.surely ? "starts" : "can start");
    basis("{}", early.surely ? "the receive is posted only after a call that waits for the send to have started"
                             : "no MPI call orders the two");
    note("the receive is {} of {}", at(early.receive), who(early.receive));
    advise("use a standard send, or let the receiver say that it is ready");
  }

  void operator()(const ThreadsTakeTurns& turns) const {
    summary("{}", describe(trace, turns));
    basis("the calls did not overlap in this run, and the trace cannot show whether a join or a lock orders them");
    if (!are_collective(trace, turns))
      return advise("an epoch belongs to the process: open it before the threads start, and close it after they end");
    advise("give each thread a communicator of its own; if they keep one order on all ranks, suppress this");
  }
};

}  // namespace

void word(const RuleCause& cause, const Diagnosis& diagnosis, Finding& finding) {
  std::visit(RuleSentences(diagnosis, finding), cause);
}

}  // namespace mpirewind
