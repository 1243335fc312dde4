// Follows each request of a process from the call that starts it to the one that completes it, to learn what it
// matched and which calls handed a status to the program.
#include <unordered_map>

#include "sim/program/belief.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

class RequestFollower {
 public:
  RequestFollower(const Trace& trace, std::vector<ThreadBeliefs>& beliefs) : trace_(trace), beliefs_(beliefs) {}

  void read(EventRef event, const Call& call) {
    if (call.outcome == Outcome::empty) return;
    const Semantics& meaning = semantics(call.function);
    if (call.request != Handle::none) {
      const bool receives = meaning.action == Action::receive || meaning.action == Action::send_receive;
      const Side& side = receives ? call.receive : call.send;
      requests_[call.request] = {event, meaning.action == Action::send_receive ? 1U : 0U, side.peer, side.tag};
    } else if (meaning.action == Action::start) {
      restart(event, call);
    } else if (meaning.action == Action::cancel) {
      // Until a status says otherwise: a cancelled request that is freed never shows one.
      if (Resolution* resolution = resolution_of(call.handle)) {
        resolution->cancelled = resolution->unsure = true;
        resolution->cancel = event;
      }
    } else if (call.function == Function::Test_cancelled) {
      if (untested_.empty()) return;
      untested_.back()->cancel_tested = true;
      untested_.pop_back();
    } else if (meaning.action == Action::complete || meaning.action == Action::inspect) {
      finish(event, call);
    } else if (call.status.source != Rank::none && call.status.source != Rank::null) {
      if (call.status_ignored && call.receive.peer != Rank::any) return;
      beliefs_[index(event.thread)].results[event.position].recorded = call.status;
    }
  }

 private:
  struct Started {
    EventRef event;
    std::uint32_t part = 0;
    Rank peer = Rank::none;
    Tag tag = Tag::none;
  };

  Resolution* resolution_of(Handle request) {
    const auto found = requests_.find(request);
    if (found == requests_.end() || found->second.event.thread == ThreadId::none) return nullptr;
    const Started& started = found->second;
    return &beliefs_[index(started.event.thread)].resolutions[{started.event.position, started.part}];
  }

  void restart(EventRef event, const Call& call) {
    std::uint32_t part = 0;
    for (const std::int64_t request : trace_.lists[call.items]) {
      Started& started = requests_[as<Handle>(request)];
      started.event = event;
      started.part = part++;
    }
  }

  // A completion lists every request that was cancelled, so one that it completes without saying so was not.
  void clear_cancellation(Handle request, const Call& completion) {
    const auto found = requests_.find(request);
    if (found == requests_.end() || found->second.event.thread == ThreadId::none) return;
    auto& resolutions = beliefs_[index(found->second.event.thread)].resolutions;
    const auto known = resolutions.find({found->second.event.position, found->second.part});
    if (known == resolutions.end() || !known->second.unsure) return;
    known->second.cancelled = known->second.unsure = false;
    known->second.status_seen = !completion.status_ignored;
    // A trace that was typed, and so names no library, need not spell out MPI_Test_cancelled.
    known->second.cancel_tested = known->second.status_seen && trace_.library.empty();
    if (known->second.status_seen) untested_.push_back(&known->second);
  }

  void finish(EventRef event, const Call& call) {
    if (call.outcome == Outcome::unfinished) return;
    const List& items = trace_.lists[call.items];
    const bool takes_all = semantics(call.function).quantifier == Quantifier::all;
    if (takes_all) {
      for (const std::int64_t request : items) clear_cancellation(as<Handle>(request), call);
    }
    const std::vector<Completion> completions = trace_.completions(call);
    for (const Completion& completion : completions) {
      if (completion.position >= items.size()) continue;
      const auto request = as<Handle>(items[completion.position]);
      clear_cancellation(request, call);
      const bool matched = completion.status.source != Rank::none && !completion.cancelled;
      Resolution* resolution = matched || completion.cancelled ? resolution_of(request) : nullptr;
      if (resolution != nullptr) {
        *resolution = {matched ? std::optional(completion.status) : std::nullopt,
                       completion.cancelled,
                       false,
                       !call.status_ignored,
                       resolution->cancel_tested,
                       resolution->cancel};
      }
      if (completions.size() == 1 && !completion.cancelled && (!takes_all || (matched && !call.status_ignored))) {
        const Started& started = requests_[request];
        beliefs_[index(event.thread)].results[event.position].recorded =
            matched ? completion.status : Status{started.peer, started.tag};
      }
    }
  }

  const Trace& trace_;
  std::vector<ThreadBeliefs>& beliefs_;
  std::unordered_map<Handle, Started> requests_;
  std::vector<Resolution*> untested_;  // cancelled requests whose status the program has, newest last
};

}  // namespace

void resolve_requests(const Trace& trace, ProcessId process, std::vector<ThreadBeliefs>& beliefs) {
  RequestFollower follower(trace, beliefs);
  // A request may finish on another thread, so the threads are read in the order of their calls.
  for_each_call_of(trace, process, [&](EventRef event, const Call& call) { follower.read(event, call); });
}

}  // namespace mpirewind
