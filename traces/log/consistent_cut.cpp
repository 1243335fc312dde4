#include "traces/log/consistent_cut.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "traces/log/lineage.hpp"
#include "traces/log/outcomes.hpp"
#include "traces/merged_events.hpp"
#include "traces/requests.hpp"

namespace mpirewind {
namespace {

// A log may lag behind its process by a second on NFS. What happened before that is in all of them.
constexpr Duration in_all_logs_after = std::chrono::seconds(2);

// The sends or the receives of one sender, receiver, communicator and tag, or the members that have entered one
// collective.
using CountKey = std::uint64_t;

// What must have begun before a call can finish.
struct Prerequisite {
  CountKey key = 0;
  std::int64_t count = 1;
};

class BegunCounts {
 public:
  // Gives the new count.
  std::int64_t add(CountKey key) {
    const auto waiting = waiting_.extract(key);
    if (waiting) runnable.insert(runnable.end(), waiting.mapped().begin(), waiting.mapped().end());
    return ++counts_[key];
  }

  std::int64_t count(CountKey key) { return counts_[key]; }

  // If it is not met, the process becomes runnable when it may be.
  bool meets(const Prerequisite& need, ProcessId process) {
    if (count(need.key) >= need.count) return true;
    waiting_[need.key].push_back(process);
    return false;
  }

  std::deque<ProcessId> runnable;

 private:
  std::unordered_map<CountKey, std::int64_t> counts_;
  std::unordered_map<CountKey, std::vector<ProcessId>> waiting_;
};

// Goes through the starts and ends of one process's calls in the order of time, as far as the others allow.
class ProcessWalk {
 public:
  ProcessWalk(Trace& trace, ProcessId process, BegunCounts& begun)
      : trace_(trace),
        process_(process),
        begun_(begun),
        events_(trace, process),
        lineage_(trace, process, nullptr),
        outcomes_(trace, process) {
    const Ending& ending = trace[process].ending;
    may_be_cut_ = ending.fate == Fate::exited || (ending.fate == Fate::stopped && ending.quiet < in_all_logs_after);
  }

  void advance() {
    for (; !events_.done(); events_.advance()) {
      const Event event = trace_[events_.current()];
      if (!finish_calls_until(event.timing.start)) return;
      current_ = {events_.current()};
      begin(event.call);
      if (may_be_cut_ && event.call.outcome == Outcome::returned && !current_.needs.empty())
        open_.emplace(event.timing.start + event.timing.duration, std::move(current_));
    }
    finish_calls_until(Duration::max());
  }

  // Where it cannot advance any more.
  void cut() {
    if (open_.empty()) return;
    const auto& [moment, stuck] = *open_.begin();
    for (const ThreadId thread : trace_[process_].threads) {
      const Sequence& events = trace_[thread].events;
      Position first = thread == stuck.event.thread ? stuck.event.position : 0;
      while (first < events.size() && events.timing(first).start + events.timing(first).duration < moment) ++first;
      if (first < events.size()) leave_unfinished({thread, first}, moment);
    }
    trace_[process_].ending = {.fate = Fate::stopped};
  }

 private:
  struct OpenCall {
    EventRef event;
    std::vector<Prerequisite> needs;
  };

  // A send, a receive or a collective, and its communicator as it was then.
  struct Operation {
    Call call;
    CountKey comm = Traffic::uncounted;
    Rank rank{};
    std::vector<Prerequisite> needs;  // since it was started
    Prerequisite members;             // of a collective's next round
  };

  bool finish_calls_until(Duration moment) {
    for (; !open_.empty() && open_.begin()->first <= moment; open_.erase(open_.begin())) {
      for (std::vector<Prerequisite>& needs = open_.begin()->second.needs; !needs.empty(); needs.pop_back()) {
        if (!begun_.meets(needs.back(), process_)) return false;
      }
    }
    return true;
  }

  // The nth send of a channel goes to its nth receive (MPI 3.1, 3.5).
  void start_messages(Operation& operation, const Completion& outcome) {
    const Call& call = operation.call;
    const auto sends = [&](Rank sender, Rank receiver, Tag tag) {
      return mix(mix(mix(operation.comm, raw(sender)), raw(receiver)), raw(tag));
    };
    const auto receives = [](CountKey their_sends) { return ~their_sends; };
    if (outcome.cancelled) return;
    if (raw(call.send.peer) >= 0) {
      const CountKey channel = sends(operation.rank, call.send.peer, call.send.tag);
      const std::int64_t nth = begun_.add(channel);
      if (semantics(call.function).mode == SendMode::synchronous) operation.needs.push_back({receives(channel), nth});
    }
    const Status got =
        outcome.status.source != Rank::none ? outcome.status : Status{call.receive.peer, call.receive.tag};
    if (raw(got.source) < 0 || got.tag == Tag::any) return;
    const CountKey channel = sends(got.source, operation.rank, got.tag);
    const bool only_looks = semantics(call.function).action == Action::probe;
    operation.needs.push_back(
        {channel, only_looks ? begun_.count(receives(channel)) + 1 : begun_.add(receives(channel))});
  }

  void join_collective(Operation& operation) {
    begun_.add(operation.members.key);
    operation.needs.push_back(operation.members);
    operation.members.key = mix(operation.members.key, 1);
  }

  void complete(Operation& operation) {
    std::ranges::copy(std::exchange(operation.needs, {}), std::back_inserter(current_.needs));
  }

  void begin_completion(const Call& call) {
    for_each_completed(trace_, call, [&](Handle request) {
      if (const auto found = requests_.find(request); found != requests_.end()) complete(found->second);
    });
  }

  void begin_operation(const Call& call, Lineage::Comm& comm) {
    const Semantics& meaning = semantics(call.function);
    Operation operation{call, mix(comm.name, raw(trace_[process_].job)), as<Rank>(comm.rank)};
    if (what_counts(meaning) == Counted::collective) {
      operation.members = {mix(~operation.comm, comm.collectives++), comm.size};
      if (meaning.form != Form::persistent) join_collective(operation);
    } else if (meaning.form != Form::persistent) {
      start_messages(operation, outcomes_.of(current_.event, call.request, call.status));
    }
    if (raw(call.request) >= 0) {
      requests_[call.request] = std::move(operation);
    } else {
      complete(operation);
    }
  }

  void begin(const Call& call) {
    const Semantics& meaning = semantics(call.function);
    if (call.outcome == Outcome::empty) return;
    requests_.erase(call.request);
    Lineage::Comm* comm = lineage_.find(call.comm);
    const bool counts = what_counts(meaning) != Counted::nothing || meaning.action == Action::probe;
    if (counts && comm != nullptr && comm->name != Traffic::uncounted) begin_operation(call, *comm);
    if (makes_comm_handle(call)) lineage_.add(call);
    if (meaning.action == Action::complete) begin_completion(call);
    if (meaning.action != Action::start) return;
    for (const std::int64_t request : trace_.lists[call.items]) {
      const auto found = requests_.find(as<Handle>(request));
      if (found == requests_.end()) continue;
      if (semantics(found->second.call.function).action == Action::collective) join_collective(found->second);
      start_messages(found->second, outcomes_.of(current_.event, found->first));
    }
  }

  // A call keeps what the program passed, and loses its results.
  void leave_unfinished(EventRef first, Duration moment) {
    const Event event = trace_[first];
    trace_.cut(first);
    Call call = event.call;
    const Semantics& meaning = semantics(call.function);
    if (event.timing.start > moment || meaning.form == Form::poll) return;
    call.outcome = Outcome::unfinished;
    call.error = ErrorClass::none;
    call.made = call.request = Handle::none;
    call.results = call.usage = call.conflicts = ListId::none;
    call.status = {};
    if (meaning.action == Action::derive_comm) call.items = ListId::none;
    trace_.append(first.thread, {call, {event.timing.start}});
    trace_.threads[index(first.thread)].events.seal();
  }

  Trace& trace_;
  ProcessId process_;
  BegunCounts& begun_;
  MergedEvents events_;
  Lineage lineage_;
  Outcomes outcomes_;
  bool may_be_cut_;
  std::unordered_map<Handle, Operation> requests_;
  OpenCall current_;
  std::multimap<Duration, OpenCall> open_;  // by their ends
};

}  // namespace

void cut_consistently(Trace& trace) {
  const auto is_busy = [](const Process& process) {
    return process.ending.fate == Fate::stopped && process.ending.quiet < in_all_logs_after;
  };
  if (std::ranges::none_of(trace.processes, is_busy)) return;
  BegunCounts begun;
  std::deque<ProcessWalk> walks;
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    walks.emplace_back(trace, as<ProcessId>(process), begun);
    begun.runnable.push_back(as<ProcessId>(process));
  }
  for (; !begun.runnable.empty(); begun.runnable.pop_front()) walks[index(begun.runnable.front())].advance();
  for (ProcessWalk& walk : walks) walk.cut();
}

}  // namespace mpirewind
