// Requests and their completion (MPI 3.1, sections 3.7 to 3.9): which operations each handle names, and which of them a
// call waits for and returns. A blocking call is a request that is awaited at once.
//
// It owns Freedom::request, Freedom::batch and Freedom::poll.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "sim/mpi/matching.hpp"
#include "sim/mpi/rules.hpp"

namespace mpirewind::mpi {

// What a request or message handle names.
struct Request {
  OperationId operation = OperationId::none;
  OperationId second = OperationId::none;  // the receive of an MPI_Isendrecv, or the readiness of a partitioned send
  bool persistent = false;

  bool is_active() const { return operation != OperationId::none; }
  std::array<OperationId, 2> parts() const { return {operation, second}; }
};

class Requests final : public Rules {
 public:
  explicit Requests(const Trace& trace) : processes_(trace.processes.size()), picked_(trace.threads.size()) {}

  const Request* find(ProcessId process, Handle handle) const {
    return processes_[index(process)].requests.find(handle);
  }
  // Calls that are made in another order than recorded may give one handle to several requests. The others are set
  // aside until they are recalled, or the handle is free again.
  const Request* find(ProcessId process, const NamedRequest& named, const State& state) const;
  void recall(ProcessId process, const NamedRequest& named, const State& state);
  // Recalls the thread's own, among those that the call names.
  void recall_own(const Step& step, const State& state);
  std::size_t count_active(ProcessId process) const;
  bool has_complete_receive(ProcessId process, const State& state) const;
  // Its options are the requests of the thread's call that an any or some form could return now.
  Question question_of(ThreadId thread, const State& state) const;
  // The incomplete operations that its call needs to return as recorded.
  std::vector<OperationId> needed_by(ThreadId thread, const State& state) const;
  // Those of the awaited operations that its call hands back as it returns.
  std::vector<OperationId> returned_by(ThreadId thread, const State& state) const;

  // Gives the operations of a call to its request, or has the call wait for them.
  void hand_over(const Step& step, State& state, OperationId operation, OperationId second = OperationId::none);
  // A call that needs no other process. `opaque` if that is only presumed.
  void complete_locally(const Step& step, bool opaque, State& state);
  // The call names something that the trace does not explain, so it is taken to do nothing.
  void skip_unexplained(const Step& step, State& state);
  void bind_inactive(const Step& step) { table_of(step).set(step.call.request, {.persistent = true}); }
  Request* find_own(const Step& step, Handle handle) { return table_of(step).find(handle); }
  // Null unless the handle names an inactive persistent request.
  Request* to_start(const Step& step, Handle handle, State& state);
  // Uses up a message handle, and returns the receive of its matched probe, if it names one.
  OperationId take_message(const Step& step, const State& state);
  void free(const Step& step, State& state);

  // Enters a Wait or Test call.
  void begin_completion(const Step& step, Matching& matching, State& state);
  // For a thread that waits for any of its requests: whether it has one to return.
  bool pick(ThreadId thread, State& state);
  // Has a Wait or Test call return as recorded, whether or not its requests are complete. False for other calls.
  bool give_up_waiting(ThreadId thread, State& state);
  // The same for a poll whose requests the program is ready to wait for later, which it then does. False for others.
  bool fail_poll(ThreadId thread, State& state);
  // For a thread whose call cannot return yet: whether it is such a poll, and the driver lets it fail.
  bool ask_for_failure(ThreadId thread, State& state);
  // Leaves a call of any kind, and lets go of the operations that it returns.
  void end_call(const Step& step, State& state);
  bool has_changed_results() const { return !changed_.empty(); }
  // Whether a result that was not the recorded one matters to this call or a later one of its thread.
  bool bears_on(EventRef event) const;
  // Gives the arguments of this call that are bound to a changed result their new values.
  void rebind(EventRef event, Call& call, const Program& program);

  bool asks(Freedom freedom) const override {
    return freedom == Freedom::request || freedom == Freedom::batch || freedom == Freedom::poll;
  }
  bool may_ask(const Program& program) const override { return program.reacts(); }
  void list_questions(std::vector<Question>& open, const State& state) const override;
  bool take(const Choice& choice, State& state) override;
  std::optional<std::int64_t> recorded_answer(const Choice& choice, const State& state) const override;
  std::vector<ProcessId> later_sources(const Question& question, const State& state) const override;
  std::uint64_t fingerprint(const State& state) const override;

 private:
  struct Changed {
    Position result = 0;
    Position last_use = 0;
    Status actual;
  };

  struct Handles {
    HandleTable<Request> requests;
    std::multimap<Handle, Request> set_aside;
  };

  HandleTable<Request>& table_of(const Step& step) { return processes_[index(step.process)].requests; }
  void bind(const Step& step, Handle handle, const Request& request, const State& state);
  void unbind(const Step& step, Handle handle);
  void recall_if(ProcessId process, Handle handle, const std::function<bool(const Request&)>& is_wanted);
  bool picks_at_once(const Step& step, State& state);
  void end_partial_completion(const Step& step, std::int64_t picked, State& state);
  OperationId operation_at(ThreadId thread, std::optional<std::int64_t> position, const State& state) const;
  void end_completion(const Step& step, State& state);
  void note_status(const Step& step, const Operation& operation, State& state);
  void consume(const Step& step, Handle handle, State& state);

  std::vector<Handles> processes_;
  std::vector<std::optional<std::int64_t>> picked_;  // for each thread, the position that its call returns
  // What a failed poll left under way, by the wait that finishes it.
  std::multimap<EventRef, OperationId> deferred_;
  std::map<ThreadId, std::vector<Changed>> changed_;  // while later arguments follow them
};

}  // namespace mpirewind::mpi
