// What a process may do with its requests and matched messages, and by when it must have completed them (MPI 4.1,
// sections 3.9, 4.2, 6.12, 6.13, 11.2.2 and 12.3.5). A send or a receive that is never completed is left to the search
// for leaks.
#include <algorithm>
#include <map>
#include <utility>

#include "replay/analysis/rules/follow_processes.hpp"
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
    const Semantics& meaning = semantics(call.function);
    if (const auto dup = unready_comms_.find(call.comm); dup != unready_comms_.end()) {
      broken_.add(Rule::used_before_completion, event, dup->second);
      unready_comms_.erase(dup);
    }
    if (needs_file_at_rest(call.function)) check_file_at_rest(event, call.comm);
    switch (meaning.action) {
      case Action::start: return start(event, call);
      case Action::complete:
      case Action::inspect: return complete(call);
      case Action::cancel: return cancel(event, call);
      case Action::unmodelled:
        if (meaning.form == Form::poll) forget_requests();
        break;
      case Action::matched_receive:
        if (call.handle == Handle::unknown) messages_.clear();
        messages_.erase(call.handle);
        break;
      case Action::matched_probe:
        if (raw(call.made) >= 0) messages_[call.made] = event;
        break;
      default:
        if (meaning.frees == Object::request) return free(event, call);
    }
    if (call.outcome != Outcome::returned || raw(call.request) < 0) return;
    requests_.set(call.request, {.meaning = &meaning,
                                 .made = event,
                                 .started = meaning.form == Form::persistent ? EventRef() : event,
                                 .comm = call.comm,
                                 .new_comm = call.made});
    if (raw(call.made) >= 0) unready_comms_[call.made] = event;
  }

  void finish(EventRef finalize) {
    requests_.for_each([&](Handle /*handle*/, const Request& request) {
      if (request.is_under_way() && must_run_to_completion(*request.meaning))
        broken_.add(Rule::never_completed, request.started, finalize);
    });
    for (const auto& [message, probe] : messages_) broken_.add(Rule::message_not_received, probe, finalize);
  }

 private:
  struct Request {
    const Semantics* meaning = nullptr;
    EventRef made;
    EventRef started;   // none while it is inactive
    bool over = false;  // the process has seen that the operation is complete, or a rule was broken with it already
    Handle comm = Handle::none;
    Handle new_comm = Handle::none;

    bool is_under_way() const { return exists(started) && !over; }
  };

  void start(EventRef event, const Call& call) {
    for (const std::int64_t item : trace_.lists[call.items]) {
      Request* request = requests_.find(as<Handle>(item));
      if (request == nullptr) continue;
      if (request->meaning->form != Form::persistent) {
        broken_.add(Rule::not_persistent, event, request->made);
      } else if (exists(request->started)) {
        broken_.add(Rule::started_while_active, event, request->started);
        request->over = true;
      } else if (call.outcome != Outcome::rejected) {
        request->started = event;
        request->over = false;
      }
    }
  }

  // After an error the trace does not say which requests are left, so none is taken to be.
  void complete(const Call& call) {
    if (call.outcome == Outcome::unfinished) return;
    const Semantics& meaning = semantics(call.function);
    const List& items = trace_.lists[call.items];
    if (std::ranges::count(items, raw(Handle::unknown)) > 0) return forget_requests();
    if (meaning.quantifier == Quantifier::all || call.outcome == Outcome::rejected) {
      for (const std::int64_t item : items) complete_one(as<Handle>(item), meaning.action);
      return;
    }
    for (const Completion& completion : trace_.completions(call)) {
      if (completion.position < items.size()) complete_one(as<Handle>(items[completion.position]), meaning.action);
    }
  }

  // After a call that may have completed any of them.
  void forget_requests() {
    requests_ = {};
    unready_comms_.clear();
  }

  void complete_one(Handle handle, Action action) {
    Request* request = requests_.find(handle);
    if (request == nullptr) return;
    if (!std::exchange(request->over, true)) unready_comms_.erase(request->new_comm);
    if (action == Action::inspect) return;
    request->started = {};
    if (request->meaning->form != Form::persistent) requests_.erase(handle);
  }

  void cancel(EventRef event, const Call& call) {
    Request* request = requests_.find(call.handle);
    if (request == nullptr || !request->is_under_way() || may_be_given_up(*request->meaning)) return;
    broken_.add(Rule::cannot_be_cancelled, event, request->made);
    unready_comms_.erase(request->new_comm);
    request->over = true;
  }

  void free(EventRef event, const Call& call) {
    const Request* request = requests_.find(call.handle);
    if (request == nullptr) return;
    if (request->is_under_way() && !may_be_given_up(*request->meaning)) {
      broken_.add(Rule::freed_while_active, event, request->started);
      unready_comms_.erase(request->new_comm);
    }
    requests_.erase(call.handle);
  }

  // A request keeps the number of a communicator that was freed meanwhile, and a file may have that number now.
  void check_file_at_rest(EventRef event, Handle file) {
    std::vector<Handle> pending;
    requests_.for_each([&](Handle handle, const Request& request) {
      const bool on_file = request.meaning->action == Action::local || request.meaning->pattern == Pattern::loose;
      if (on_file && request.comm == file && request.is_under_way()) pending.push_back(handle);
    });
    for (const Handle handle : pending) {
      Request& request = *requests_.find(handle);
      broken_.add(Rule::file_request_pending, event, request.made);
      request.over = true;
    }
  }

  const Trace& trace_;
  BrokenRules& broken_;
  HandleTable<Request> requests_;
  std::map<Handle, EventRef> messages_;       // matched and not yet received
  std::map<Handle, EventRef> unready_comms_;  // whose MPI_Comm_idup is under way
};

}  // namespace

void check_requests(const Trace& trace, BrokenRules& broken) {
  const auto has_rules = [](const Semantics& meaning) {
    const bool on_window_or_file = meaning.action == Action::window_access || meaning.action == Action::local;
    return meaning.action == Action::start || meaning.action == Action::matched_probe ||
           (meaning.form == Form::immediate && (meaning.pattern != Pattern::none || on_window_or_file));
  };
  if (calls_any(trace, has_rules)) follow_processes<ProcessRequests>(trace, broken);
}

}  // namespace mpirewind
