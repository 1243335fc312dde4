// What a process may do with its requests and matched messages, and by when it must have completed them (MPI 4.1,
// sections 3.9, 4.2, 6.12, 6.13, 11.2.2 and 12.3.5). A send or a receive that is never completed is left to the search
// for leaks.
#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "replay/analysis/rules/checks.hpp"
#include "sim/program/objects.hpp"
#include "traces/census.hpp"

namespace mpirewind {
namespace {

bool is_point_to_point(const Semantics& meaning) {
  return meaning.action == Action::send || meaning.action == Action::receive;
}

// Nonblocking and persistent collectives, and partitioned transfers: only a Wait or Test call ends them.
bool must_run_to_completion(const Semantics& meaning) {
  return meaning.form == Form::persistent ? !is_point_to_point(meaning)
                                          : meaning.form == Form::immediate && meaning.pattern != Pattern::none;
}

bool may_be_given_up(const Semantics& meaning) {
  return !must_run_to_completion(meaning) && meaning.action != Action::window_access;
}

// Sections 14.2.2, 14.2.4, 14.3 and 14.6.1.
bool needs_file_at_rest(Function function) {
  return function == Function::File_close || function == Function::File_set_size ||
         function == Function::File_set_view || function == Function::File_sync;
}

class ProcessRequests {
 public:
  ProcessRequests(const Trace& trace, BrokenRules& broken) : trace_(trace), broken_(broken) {}

  void follow(EventRef event, const Call& call) {
    check_completed_sends(event.thread);
    check(event, call);
    objects_.follow(trace_, event, call, [&](ObjectChange change, Checked& object) {
      if (change == ObjectChange::completed && object.meaning().action == Action::partitioned_send)
        completed_sends_.emplace(event.thread, std::pair(event, trace_.call(object.made).request));
      if (change == ObjectChange::made) object.unready = object.kind == Object::communicator && raw(call.request) >= 0;
      if (change == ObjectChange::completed) excuse(object);
    });
  }

  void finish(EventRef finalize) {
    check_completed_sends(finalize.thread);
    objects_.for_each([&](const Checked& object) {
      if (object.is_under_way() && must_run_to_completion(object.meaning()))
        broken_.add(Rule::never_completed, object.started, finalize);
    });
    objects_.for_each([&](const Checked& object) {
      if (object.is_message() && !object.forgotten) broken_.add(Rule::message_not_received, object.made, finalize);
    });
  }

 private:
  struct Checked : LiveObject {
    bool excused = false;                    // a rule was broken with this operation already
    bool forgotten = false;                  // the trace does not say whether it is still there
    bool unready = false;                    // a communicator whose MPI_Comm_idup is under way
    std::map<std::int64_t, EventRef> ready;  // the partitions that have been marked since its start

    bool is_under_way() const { return state == RequestState::active && !excused && !forgotten; }
  };

  void check(EventRef event, const Call& call) {
    const Semantics& meaning = semantics(call.function);
    if (Checked* comm = objects_.comm(call.comm); comm != nullptr && std::exchange(comm->unready, false))
      broken_.add(Rule::used_before_completion, event, comm->made);
    if (needs_file_at_rest(call.function)) check_file_at_rest(event, call.comm);
    if (meaning.action == Action::start) check_start(event, call);
    if (meaning.action == Action::cancel || meaning.frees == Object::request) check_giving_up(event, call);
    if (meaning.action == Action::mark_ready) check_marking(event, call);
    if (meaning.action == Action::matched_receive) forget_message(call.handle);
    if (!asks_for_completion(meaning.action) || call.outcome == Outcome::unfinished || call.items == all_known_) return;
    if (std::ranges::count(trace_.lists[call.items], raw(Handle::unknown)) > 0) return forget_requests();
    all_known_ = call.items;
  }

  void check_start(EventRef event, const Call& call) {
    for (const std::int64_t item : trace_.lists[call.items]) {
      Checked* request = objects_.request(as<Handle>(item));
      if (request == nullptr || request->forgotten) continue;
      if (!request->is_persistent()) {
        broken_.add(Rule::not_persistent, event, request->made);
        continue;
      }
      request->ready.clear();
      request->excused = request->state != RequestState::inactive;
      if (request->excused) broken_.add(Rule::started_while_active, event, request->started);
    }
  }

  // By a thread's next call, all that others marked during its Wait has been followed.
  void check_completed_sends(ThreadId thread) {
    while (const auto entry = completed_sends_.extract(thread)) {
      const auto& [wait, handle] = entry.mapped();
      const Checked* send = objects_.request(handle);
      if (send == nullptr || send->forgotten || send->state == RequestState::active) continue;
      const Call made = trace_.call(send->made);
      if (made.send.peer != Rank::null && std::ssize(send->ready) < made.value &&
          trace_.call(wait).outcome == Outcome::returned)
        broken_.add(Rule::partition_never_ready, wait, send->started);
    }
  }

  void check_marking(EventRef event, const Call& call) {
    Checked* request = objects_.request(call.handle);
    if (request == nullptr || request->forgotten || !request->is_persistent()) return;
    // A Wait that another thread is in has been followed to its end.
    const bool is_in_order = trace_[trace_[event.thread].process].threads.size() == 1 || !exists(request->started);
    if (request->meaning().action != Action::partitioned_send ||
        (is_in_order && request->state == RequestState::inactive))
      return broken_.add(Rule::not_an_active_partitioned_send, event, request->made);
    for (const std::int64_t partition : trace_.lists[call.items]) {
      const auto [earlier, is_new] = request->ready.try_emplace(partition, event);
      if (!is_new) broken_.add(Rule::partition_ready_twice, event, earlier->second);
    }
  }

  void check_giving_up(EventRef event, const Call& call) {
    Checked* request = objects_.request(call.handle);
    if (request == nullptr || !request->is_under_way() || may_be_given_up(request->meaning())) return;
    const bool cancels = semantics(call.function).action == Action::cancel;
    broken_.add(cancels ? Rule::cannot_be_cancelled : Rule::freed_while_active, event,
                cancels ? request->made : request->started);
    excuse(*request);
  }

  // A request keeps the number of a communicator that was freed meanwhile, and a file may have that number now.
  void check_file_at_rest(EventRef event, Handle file) {
    objects_.for_each([&](Checked& request) {
      const bool on_file = request.meaning().action == Action::local || request.meaning().pattern == Pattern::loose;
      if (!on_file || request.made_on != file || !request.is_under_way()) return;
      broken_.add(Rule::file_request_pending, event, request.made);
      excuse(request);
    });
  }

  void excuse(Checked& request) {
    request.excused = true;
    if (Checked* comm = objects_.comm_made_with(request)) comm->unready = false;
  }

  // An unknown handle may be that of any message.
  void forget_message(Handle handle) {
    if (Checked* message = objects_.request(handle)) message->forgotten = true;
    if (handle == Handle::unknown) objects_.for_each([](Checked& object) { object.forgotten |= object.is_message(); });
  }

  // After a call that may have completed any of them.
  void forget_requests() {
    objects_.for_each([](Checked& object) {
      object.forgotten |= !object.is_message();
      object.unready = false;
    });
  }

  const Trace& trace_;
  BrokenRules& broken_;
  ListId all_known_ = ListId::none;  // the last list without an unknown request
  LiveObjects<Checked> objects_;
  std::multimap<ThreadId, std::pair<EventRef, Handle>> completed_sends_;  // partitioned ones, and by which call
};

}  // namespace

void check_requests(const Trace& trace, BrokenRules& broken) {
  const auto has_rules = [](const Semantics& meaning) {
    const bool on_window_or_file = meaning.action == Action::window_access || meaning.action == Action::local;
    return meaning.action == Action::start || meaning.action == Action::mark_ready ||
           meaning.action == Action::matched_probe ||
           (meaning.form == Form::immediate && (meaning.pattern != Pattern::none || on_window_or_file));
  };
  if (calls_any(trace, has_rules)) follow_processes<ProcessRequests>(trace, broken);
}

}  // namespace mpirewind
