#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "replay/analysis/hangs/thread_status.hpp"
#include "sim/mpi/waits.hpp"
#include "tools/report/wording/sentences.hpp"
#include "tools/report/wording/thread_stacks.hpp"
#include "traces/last_calls.hpp"
#include "traces/thread_level.hpp"

namespace mpirewind {
namespace {

class HangSentences : public Sentences {
 public:
  using Sentences::Sentences;

  void operator()(const Deadlock& deadlock) const {
    using enum Deadlock::Need;
    const char* aim = deadlock.need == receive ? " to receive" : deadlock.need == send ? " to send" : "";
    const Groups groups = by_function(deadlock.waiting);
    const std::size_t count = diagnosis.culprits.size();
    if (deadlock.need == finalized) {
      summary("{} for {}, which {} already reached {}", waiting(deadlock.waiting), culprits(), by_number("has", "have"),
              last_call());
    } else if (count == 2 && groups.size() == 1) {
      summary("{} each wait in {} for the other{}", culprits(), name_of(groups[0].first), aim);
    } else {
      const char* whom = count == 1           ? " for itself"
                         : count == 2         ? ", each for the other"
                         : groups.size() == 1 ? " for one another"
                                              : ", each for another of them";
      summary("{}{}{}", waiting(deadlock.waiting), whom, aim);
    }
    basis("none of these calls can ever complete, and none had for {}", format_duration(deadlock.quiet));
    advise("{}", remedy(deadlock));
  }

  void operator()(const IdleOutsideMpi& idle) const {
    summary("{} {} idle outside MPI{}", culprits(), by_number("sits", "sit"),
            idle.waiting.empty() ? "" : ", while " + waiting(idle.waiting));
    basis("no MPI call and no computation for {}", format_duration(idle.quiet));
    if (exists(first()) && first_call().outcome == Outcome::rejected)
      note("that last call failed with {}", describe(first_call().error));
    advise("{}", note_stacks() ? "see what that line waits for, such as a lock, a file or another thread"
                               : "look for a lock, a sleep or I/O that follows this call");
  }

  void operator()(const StuckCalls& stuck) const {
    if (stuck.hidden && stuck.hidden->what == HiddenNeed::What::polled_value) {
      if (may_be_in_counted_loop(trace)) {
        summary("{} {} an unchanged value from a window again and again", culprits(), by_number("reads", "read"));
      } else {
        summary("{} {} a window for a value that does not come", culprits(), by_number("polls", "poll"));
      }
      basis("the same one-sided calls brought nothing new, and no rank finished another call, for {}",
            format_duration(stuck.quiet));
      note("{}", reason(*stuck.hidden));
      return advise("{}find the rank that should write this value, and see why it has not",
                    may_be_in_counted_loop(trace) ? "if the loop waits, " : "");
    }
    if (stuck.hidden) {
      summary("{}, although the trace shows no call that is missing", waiting(stuck.waiting));
      basis("nothing moved for {}", format_duration(stuck.quiet));
      note("that does not show a fault of the library, since {}", reason(*stuck.hidden));
      return advise(
          "{}", note_stacks() ? "see from that stack what the call waits for" : "see what else this call waits for");
    }
    summary("{}, although nothing is missing: the calls match, and do not complete", waiting(stuck.waiting));
    basis("by MPI's rules these calls can return, and nothing moved for {}", format_duration(stuck.quiet));
    if (stuck.finished)
      note("sends of up to {} on this path had finished, and this one of {} did not", format_bytes(*stuck.finished),
           format_bytes(stuck.stuck));
    note_stacks();
    advise("try another transport or another MPI library, and report it with this trace");
  }

  void operator()(const Crash& crash) const {
    const Ending& ending = trace[diagnosis.calls.front().process].ending;
    const bool inside = exists(first()) && diagnosis.calls.front().relation == InvolvedCall::Relation::at;
    const std::string where = inside               ? "in " + function()
                              : function().empty() ? "before any MPI call"
                                                   : "outside MPI, after " + function();
    basis("the recording ends with it");
    switch (crash.death) {
      case Death::abort_call:
        summary("{} called MPI_Abort with code {}", culprits(), first_call().value);
        return advise("see what the program checks at this line");
      case Death::exit_outside:
        summary("{} exited with status {} without calling {}", culprits(), ending.code, last_call());
        return advise("call {} on every way out, or MPI_Abort after an error", last_call());
      case Death::signal:
        summary("{} died of {} {}", culprits(), signal_name(ending.code), where);
        advise("{}", inside
                         ? "rule out a bad buffer or a damaged heap with AddressSanitizer, then try another MPI library"
                         : "run it under AddressSanitizer or a debugger");
        break;
      case Death::vanishing:
        summary("{} was killed {}, while the rest of the job lived", culprits(), where);
        advise("look in that node's kernel log for the out-of-memory killer, and in the scheduler's log");
        break;
      case Death::rejection:
        summary("the library refused {} of {} with {}, and the job ended", function(), culprits(),
                describe(first_call().error));
        advise("read the library's own message in the job's output");
        break;
      case Death::exit_inside:
        summary("the library ended {} {}", culprits(), where);
        advise("read the library's own message in the job's output");
        break;
    }
    if (const Stack& fault = trace.sites[ending.fault]; !fault.empty()) note_faulting_frame(fault);
    if (crash.open) note_open_objects(*crash.open);
  }

 private:
  using Groups = std::vector<std::pair<Function, std::vector<ProcessId>>>;

  static Groups by_function(const std::vector<ThreadInCall>& threads) {
    Groups groups;
    for (const ThreadInCall& thread : threads) {
      auto group = std::ranges::find(groups, thread.function, &Groups::value_type::first);
      if (group == groups.end()) group = groups.insert(group, {thread.function, {}});
      group->second.push_back(thread.process);
    }
    return groups;
  }

  // "rank 0 waits in MPI_Bcast and ranks 1-3 poll MPI_Iprobe"
  std::string waiting(const std::vector<ThreadInCall>& threads) const {
    constexpr std::size_t groups_named_max = 3;
    std::vector<std::string> parts;
    std::vector<ProcessId> all;
    for (const auto& [call, processes] : by_function(threads)) {
      const bool one = std::ranges::count(processes, processes.front()) == std::ssize(processes);
      const char* verb = semantics(call).form == Form::poll ? (one ? "polls" : "poll") : (one ? "waits in" : "wait in");
      parts.push_back(fmt::format("{} {} {}", who(processes), verb, name_of(call)));
      all.insert(all.end(), processes.begin(), processes.end());
    }
    return parts.size() > groups_named_max ? fmt::format("{} wait in {} different calls", who(all), parts.size())
                                           : in_a_row(parts);
  }

  std::string remedy(const Deadlock& deadlock) const {
    switch (deadlock.remedy) {
      case Remedy::receive_first: return "use MPI_Sendrecv, or post the receive first with MPI_Irecv";
      case Remedy::send_first: return "let one of these ranks send before it waits, or use MPI_Sendrecv";
      case Remedy::match_envelopes:
        return "make the send and the receive agree, or give each kind of message a tag of its own";
      case Remedy::order_collectives:
        return "any collective may wait for all members, so make these calls in the same order on every rank";
      case Remedy::finish_message_first:
        return "any collective may wait for all members, so finish this message on the same side of it on both ranks";
      case Remedy::mark_partitions:
        return "a partitioned send ends only when all its partitions are ready, so call MPI_Pready on each before "
               "waiting";
      case Remedy::complete_generalised: return "call MPI_Grequest_complete before waiting, or from another thread";
      case Remedy::post_first:
        return "MPI_Win_start may wait for its targets, so let them call MPI_Win_post before they wait for anything";
      case Remedy::complete_first:
        return "the end of an exposure epoch waits for its origins, so let them call MPI_Win_complete before they wait";
      case Remedy::order_locks: return "take the locks in the same order on every rank, or hold one at a time";
      case Remedy::release_lock:
        return fmt::format("let {} release the lock before waiting for a rank that needs it",
                           who(deadlock.lock_holders));
      case Remedy::match_leaders:
        return "let the two leaders name each other, with the same tag and the same peer communicator";
      case Remedy::compare_with_finalized: break;
    }
    return fmt::format("compare what {} did on the way to {} with what is expected of {}", culprits(), last_call(),
                       by_number("it", "them"));
  }

  std::string_view last_call() const {
    const bool has_sessions_alone = uses_sessions(trace) && !trace.census.functions[index(Function::Finalize)];
    return name_of(has_sessions_alone ? Function::Session_finalize : Function::Finalize);
  }

  std::string reason(const HiddenNeed& need) const {
    using enum HiddenNeed::What;
    const std::string name(exists(need.call) ? name_of(trace.call(need.call).function) : "");
    switch (need.what) {
      case own_reduction: return name + " runs a reduction of the program's own";
      case window: return name + " also depends on memory and on accesses that the trace does not show";
      case polled_value: return "a trace does not show which value is awaited, nor whether it was written";
      case given_up_poll: return fmt::format("{} may have given up the poll that would now succeed", who(need.process));
      case file_system: return name + " also waits for the file system";
      case launcher: return name + " also waits for things that the trace does not show, such as the launcher";
      case callbacks: return name + " runs the callbacks of attributes, which are the program's own";
      case no_call: return who(need.process) + " made no call";
      case cancelled_send:
        return fmt::format(
            "the wait is for a send that {} cancelled; few libraries can cancel one, and MPI 4.0 deprecates it",
            at(need.call));
      case missing_calls: return "calls are missing from the trace";
      case unmodelled_calls: return "the program calls functions that the model lacks";
      case threads:
        return fmt::format("the calls of {}'s threads may have reached it in another order", who(need.process));
      case cancelled_receive:
        return fmt::format("a receive that {} cancelled may have taken the message", who(need.process));
      case failed_call: break;
    }
    return fmt::format("{} of {} had failed before", at(need.call), who(need.call));
  }

  // False if none of the culprits' was recorded.
  bool note_stacks() const {
    const std::vector<std::string> lines = describe_stacks(trace, diagnosis.culprits);
    for (const std::string& line : lines) note("{}", line);
    return !lines.empty();
  }

  void note_faulting_frame(const Stack& fault) const {
    const std::string module = std::filesystem::path(fault.front().module).filename();
    note("the faulting frame is {}{}", describe(fault.front()), module.empty() ? "" : ", in " + module);
    const auto own = std::ranges::find_if(fault, [](const Frame& frame) { return !frame.file.empty(); });
    if (own != fault.begin() && own != fault.end()) note("it was reached from {}", describe(*own));
  }

  void note_open_objects(const OpenObjects& open) const {
    std::vector<std::string> things;
    for (const auto& [count, noun] : {std::pair{open.locks, "lock"},
                                      {open.epochs, "epoch"},
                                      {open.windows, "window"},
                                      {open.files, "file"},
                                      {open.requests, "request"},
                                      {open.messages, "unreceived message"}}) {
      if (count > 0) things.push_back(format_count(count, noun));
    }
    if (things.empty()) return note("the program's calls were in order, and nothing was left pending at this rank");
    note("still open at this rank: {}", fmt::join(things, ", "));
  }
};

}  // namespace

void word(const HangCause& cause, const Diagnosis& diagnosis, Finding& finding) {
  std::visit(HangSentences(diagnosis, finding), cause);
}

}  // namespace mpirewind
