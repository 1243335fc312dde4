// What the threads of a process must not do, or not at the same time (MPI 4.1, sections 11.2.1 and 11.6.2). The locks
// between threads are not in the trace, so only calls that did overlap show that nothing kept them apart.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "replay/analysis/rules/checks.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

// The clocks of two cores, and the time of a call that the recorder does not read on entry, are this exact.
constexpr Duration clock_error = std::chrono::microseconds(1);

class ProcessThreads {
 public:
  ProcessThreads(const Trace& trace, ProcessId process, BrokenRules& broken, std::vector<ThreadsTakeTurns>& shared)
      : trace_(trace),
        broken_(broken),
        shared_(shared),
        init_{trace[process].threads.front(), 0},
        level_(granted_level(trace, init_)) {
    if (trace[trace[process].job].size == 1) solitary_.insert(Handle::world);
  }

  void follow(EventRef ref, const Event& event) {
    const Call& call = event.call;
    // Any thread may end the job. MPI_Finalize has rules of its own, and its callbacks may wait for other threads.
    const Action action = semantics(call.function).action;
    if (action == Action::abort || action == Action::finalize || call.function == Function::Other) return;
    if (level_ < ThreadLevel::serialized) {
      if (ref.thread != init_.thread) break_level(Rule::not_the_main_thread, ref, init_);
      return;
    }
    // A run of failed polls takes in the time between them.
    if (call.outcome == Outcome::empty) return;
    const OpenCall latest{ref, call, call.outcome == Outcome::unfinished ? Duration::max() : event.timing.end(),
                          !lacks_start(trace_, ref, call)};
    std::erase_if(open_, [&](const OpenCall& open) {
      return open.ref.thread == ref.thread || open.until <= event.timing.start + clock_error;
    });
    for (const OpenCall& open : open_) {
      const bool both_unfinished = open.until == Duration::max() && latest.until == Duration::max();
      if (both_unfinished || (open.start_known && latest.start_known)) compare(ref, call, open);
    }
    open_.push_back(latest);
    note_user(ref, call);
    note_made(call);
  }

 private:
  struct OpenCall {
    EventRef ref;
    Call call;
    Duration until;
    bool start_known = true;
  };

  // The thread that made the latest collective call on a communicator.
  struct User {
    EventRef latest;
    bool shared = false;
  };

  // The level is one cause, however many calls it forbids.
  void break_level(Rule rule, EventRef call, EventRef other) {
    if (!std::exchange(level_broken_, true)) broken_.add(rule, call, other);
  }

  void compare(EventRef ref, const Call& call, const OpenCall& open) {
    const Action action = semantics(call.function).action;
    const Action open_action = semantics(open.call.function).action;
    if (level_ == ThreadLevel::serialized) {
      break_level(Rule::calls_not_serialized, ref, open.ref);
    } else if (need_an_order(call, open.call)) {
      if (contested_.insert(call.comm).second) broken_.add(Rule::concurrent_collectives, ref, open.ref);
    } else if (action == Action::complete && open_action == Action::complete && share_a_request(call, open.call)) {
      broken_.add(Rule::concurrent_completions, ref, open.ref);
    }
  }

  // A process that is the only member has nobody to agree with. Calls of MPI_Comm_create_group are told apart by their
  // tags (section 7.4.2).
  bool need_an_order(const Call& one, const Call& other) const {
    const Semantics& ours = semantics(one.function);
    const Semantics& theirs = semantics(other.function);
    if (ours.pattern == Pattern::none || theirs.pattern == Pattern::none || one.comm != other.comm ||
        raw(one.comm) < 0 || solitary_.contains(one.comm))
      return false;
    if (ours.action != Action::group_comm && theirs.action != Action::group_comm) return true;
    return ours.action == theirs.action && one.send.tag == other.send.tag && one.text == other.text &&
           one.items == other.items && trace_.lists[one.items].size() > 1;
  }

  bool share_a_request(const Call& one, const Call& other) const {
    const List& ours = trace_.lists[one.items];
    const std::set<std::int64_t> requests(ours.begin(), ours.end());
    return std::ranges::any_of(trace_.lists[other.items],
                               [&](std::int64_t request) { return request >= 0 && requests.contains(request); });
  }

  void note_user(EventRef ref, const Call& call) {
    const Semantics& meaning = semantics(call.function);
    const bool works = meaning.action == Action::collective && meaning.makes == Object::none &&
                       meaning.frees == Object::none && raw(call.comm) >= 0 && !solitary_.contains(call.comm);
    if (!works || level_ != ThreadLevel::multiple) return;
    User& user = users_.try_emplace(call.comm, User{ref}).first->second;
    if (user.latest.thread != ref.thread && !std::exchange(user.shared, true)) shared_.push_back({user.latest, ref});
    user.latest = ref;
  }

  void note_made(const Call& call) {
    const Semantics& meaning = semantics(call.function);
    const bool makes_comm_handle = meaning.pattern != Pattern::none || meaning.action == Action::get_parent;
    if (raw(call.made) < 0 || !makes_comm_handle) return;
    users_.erase(call.made);
    contested_.erase(call.made);
    const bool within_parent = meaning.action == Action::derive_comm || meaning.action == Action::group_comm ||
                               meaning.action == Action::collective;
    if (within_parent && (solitary_.contains(call.comm) || trace_.lists[call.items].size() == 1)) {
      solitary_.insert(call.made);
    } else {
      solitary_.erase(call.made);
    }
  }

  const Trace& trace_;
  BrokenRules& broken_;
  std::vector<ThreadsTakeTurns>& shared_;
  EventRef init_;
  ThreadLevel level_;
  bool level_broken_ = false;
  std::vector<OpenCall> open_;               // of the threads that were inside MPI when the latest call began
  std::set<Handle> solitary_{Handle::self};  // communicators, windows and files of this process alone
  std::set<Handle> contested_;               // on which calls have overlapped, which is one cause however often
  std::map<Handle, User> users_;
};

}  // namespace

std::vector<ThreadsTakeTurns> check_threads(const Trace& trace, BrokenRules& broken) {
  std::vector<ThreadsTakeTurns> shared;
  for (std::size_t number = 0; number < trace.processes.size(); ++number) {
    const auto process = as<ProcessId>(number);
    if (trace[process].threads.size() == 1) continue;
    ProcessThreads threads(trace, process, broken, shared);
    for_each_call_of(trace, process,
                     [&](EventRef event, const Call& /*call*/) { threads.follow(event, trace[event]); });
  }
  return shared;
}

Diagnosis possible_conflict(const Program& program, const ThreadsTakeTurns& turns) {
  Diagnosis conflict{.program = program, .kind = Kind::thread_conflict, .cause = turns};
  conflict.add_culprit(turns.earlier);
  conflict.add_culprit(turns.later);
  conflict.make_possible(Grounds::of_the_cause);
  return conflict;
}

}  // namespace mpirewind
