// A force plan steers a real run through choices that MPI leaves to the library, and never makes it do what MPI
// forbids. A step names one call by counting the thread's earlier calls, leaving out failed polls, whose number differs
// from run to run. Once a thread has come there by other calls, makes another call there, or cannot be given its answer
// in time, the run has left the plan, and no process takes a further step. The two rules for all calls still hold,
// since they fit any path and the members of a communicator must agree on them. So do the faults, which are
// the one part of a plan that breaks MPI's promises, and are there only if the user asked for them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

struct LoggedPlan;

enum class Force : std::uint8_t {
  expect,       // nothing: the step only checks that the thread gets here
  sender,       // a wildcard receive or probe takes rank `answer`; a poll is retried until it does
  request,      // an any or some form returns the request at position `answer`, and none without such a step; a poll is
                // retried until it does
  succeed,      // a poll is retried until it succeeds
  hold_polls,   // before this call, every other poll of the thread reports failure
  synchronous,  // a standard send completes only once it is matched; on a start, so does every send of its requests
  buffered,     // a standard send completes at once
  follow,       // the call starts only once the call of step number `answer` has finished, as one connect after another
  follow_entry,  // the same, or once that call has been under way for a moment, as it may wait for this one
  match_first,   // an MPI_Cancel waits until its request is complete, and so fails
  lock_lazily,   // a lock is taken only in the first call that needs it
  withhold,      // an MPI_Irecv takes no message, so that its cancel succeeds
  // A run that does not come to one of these has not left the plan.
  fail_poll,   // this poll reports failure up to `answer` times, or until half the patience is over
  await_poll,  // this poll is retried for up to `answer` nanoseconds
  stop,  // the thread waits for a debugger, before this call or else the `answer`-th distinct poll that fails there
  // These fit any call of their function, so only those are counted.
  pause,        // this call starts `answer` nanoseconds late
  fail_probes,  // from this one on, the probes of its line find nothing for `answer` nanoseconds
};

constexpr bool counts_its_function(Force force) { return force >= Force::pause; }
constexpr bool is_optional(Force force) { return force >= Force::fail_poll; }
constexpr bool holds_receive(Force force, Function function) {
  return function == Function::Irecv && (force == Force::sender || force == Force::withhold);
}

// What a thread has done before a call.
struct CallsBefore {
  std::uint64_t count = 0;
  std::uint32_t path = 0;  // see extend_path()
};

enum class SendRule : std::uint8_t { library, synchronous, buffered };

struct ForceStep {
  Force force = Force::expect;
  EventRef event;  // in the trace that the plan is made from
  std::int64_t answer = 0;
  std::optional<CallsBefore> before;  // if the thread is to come there by other calls than in that trace
};

struct ForcePlan {
  std::vector<ForceStep> steps;                 // in any order; one call may have several
  SendRule sends = SendRule::library;           // for standard sends without a step of their own
  bool synchronise_collectives = false;         // every blocking collective that moves data
  Duration patience = std::chrono::seconds(3);  // for how long one step may hold its thread
  std::vector<std::string> faults;              // beside those that the trace was recorded with
};

// The plan in a form that needs no trace and that later releases read, as a witness stores it: a line for each step.
std::string force_plan_text(const ForcePlan& plan, const Trace& trace);

// Throws InputError if the text is no plan. Its faults have only their `spec`.
LoggedPlan read_force_plan(std::string_view text);

// What the recorder reads from the file named by MPIREWIND_PLAN.
std::string compile_force_plan(LoggedPlan plan, std::string_view sections = {});

enum class StepResult : std::uint8_t {
  unreached,  // the thread has not got there, or the run had left the plan before
  entered,    // the expected call was made and is being forced, and has not got its answer or has not finished
  taken,      // it finished as planned
  departed,   // the thread made another call there
  late,       // the answer did not come in time
};

// What became of each of a plan's `count` steps in the recording, which may be live.
std::vector<StepResult> read_step_results(const std::filesystem::path& folder, std::size_t count);

// It keeps changing while the plan holds up any process of the recording. Nothing if the run is not forced.
std::optional<std::filesystem::file_time_type> time_of_last_steering(const std::filesystem::path& folder);

// Has every process of a live recording let go of the plan.
void abandon_plan(const std::filesystem::path& folder);

}  // namespace mpirewind
