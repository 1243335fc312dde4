// The file that carries a force plan to the recorder, and those in which the recorder answers. None outlives the
// run, so they are written and read by one release and may hold its enum numbers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "traces/call.hpp"
#include "traces/log/format.hpp"

namespace mpirewind {

// In the recording's folder: a byte that is set once the run has left the plan, and a StepResult byte for each step.
inline constexpr const char* step_results_file = "steps";
inline constexpr std::uint64_t abandoned_offset = 0;
inline constexpr std::uint64_t first_step_offset = 1;

struct PlannedStep {
  static constexpr std::uint64_t unnumbered = UINT32_MAX;  // nobody asks what became of it

  std::uint64_t number = 0;
  std::uint64_t force = 0;
  std::uint64_t job = 0;
  std::int64_t rank = 0;
  std::uint64_t thread = 0;
  std::uint64_t ordinal = 0;  // among the thread's calls
  std::uint64_t path = 0;     // of the calls before; 0 if the plan does not say
  std::uint64_t function = 0;
  std::uint64_t offset = 0;  // of the call's innermost frame in its module; 0 if the trace has none
  std::int64_t subject = 0;
  std::int64_t answer = 0;

  static auto fields(auto& self) {
    return std::tie(self.number, self.force, self.job, self.rank, self.thread, self.ordinal, self.path, self.function,
                    self.offset, self.subject, self.answer);
  }
};

// Of two that meet at one call, the earlier prevails.
enum class Strike : std::uint8_t { crash, pause, slow, delay, error };

// A fault as the recorder injects it. It sets in at a call, and each process counts its own.
struct PlannedFault {
  static constexpr std::int64_t unset = -1;

  std::string spec;  // as --fault takes it
  std::uint64_t strike = 0;
  std::int64_t job = unset;
  std::int64_t rank = unset;
  std::int64_t at_ns = 0;                // after MPI_Init; earlier calls do not count
  std::vector<std::uint64_t> functions;  // whose calls count, ascending
  std::uint64_t nth_call = 1;            // leaving out failed polls, as a step does
  std::int64_t length_ns = unset;        // for which it lasts, or delays each message
  std::uint64_t slower_ppm = 0;          // what it adds to the time of computing
  std::int64_t error = unset;            // in error_numbers
  std::int64_t to = unset;               // these four pick messages; `to` is a rank in the sender's job
  std::int64_t tag = unset;
  std::int64_t above = unset;
  std::int64_t nth_message = unset;
  std::uint64_t is_new = 0;  // the recording that a rerun follows was made without it

  // Whether the program has to react, or cannot go on. The others change only its timing.
  bool breaks_call() const {
    const auto how = as<Strike>(strike);
    return how == Strike::crash || how == Strike::error || (how == Strike::pause && length_ns == unset);
  }
  static auto fields(auto& self) {
    return std::tie(self.spec, self.strike, self.job, self.rank, self.at_ns, self.functions, self.nth_call,
                    self.length_ns, self.slower_ppm, self.error, self.to, self.tag, self.above, self.nth_message,
                    self.is_new);
  }
};

// What a rerun compares of a call. It leaves out addresses, lines and sizes, which a rebuild may change and which
// decide no match, and the numbers of handles, which follow the order of threads.
struct CallOutline {
  std::uint64_t function = 0;
  std::int64_t comm = raw(Handle::none);  // all that the program has made are one
  std::int64_t dest = raw(Rank::none);
  std::int64_t send_tag = raw(Tag::none);
  std::int64_t source = raw(Rank::none);
  std::int64_t receive_tag = raw(Tag::none);
  std::int64_t root = raw(Rank::none);

  // From a Call or its CallFields.
  static CallOutline of(Function function, const auto& call) {
    const Action action = semantics(function).action;
    CallOutline outline{index(function), std::min(raw(call.comm), raw(Handle::self) + 1)};
    if (action == Action::collective) outline.root = raw(call.root);
    if ((action < Action::send || action > Action::matched_probe) && action != Action::window_lock) return outline;
    outline.dest = raw(call.send.peer);
    outline.send_tag = raw(call.send.tag);
    outline.source = raw(call.receive.peer);
    outline.receive_tag = raw(call.receive.tag);
    return outline;
  }

  static auto fields(auto& self) {
    return std::tie(self.function, self.comm, self.dest, self.send_tag, self.source, self.receive_tag, self.root);
  }
  friend bool operator==(const CallOutline&, const CallOutline&) = default;
};

// A digest of what the library chose in a call: the message that it met, and its CallList::completions. Never 0.
inline std::uint64_t digest_answers(const Status& status, std::span<const std::int64_t> completions) {
  constexpr std::size_t fields = 5;
  constexpr std::size_t size_field = 3;
  std::uint32_t sum = log_checksum(bytes_of(status.tag), log_checksum(bytes_of(status.source)));
  for (std::size_t at = 0; at < completions.size(); ++at) {
    if (at % fields != size_field) sum = log_checksum(bytes_of(completions[at]), sum);
  }
  return std::uint64_t{sum} + 1;
}

// Whether a loop that waits for a value in a window could make this call, of which it takes any number. From a Call or
// its CallFields.
bool may_reread_window(Function function, const auto& call) {
  const Semantics& meaning = semantics(function);
  const bool reads =
      function == Function::Get || function == Function::Compare_and_swap || call.reduction == Reduction::no_op;
  return can_poll_window(meaning) &&
         (meaning.action != Action::window_access || (reads && meaning.form == Form::blocking));
}

// The calls between two expected ones that the recording only counts.
struct CountedCalls {
  std::uint64_t failed_polls = 0;
  std::uint64_t rereads = 0;  // of a window, with their locks and flushes

  static auto fields(auto& self) { return std::tie(self.failed_polls, self.rereads); }
};

struct ExpectedCall {
  CallOutline outline;
  std::uint64_t answers = 0;      // see digest_answers(); 0 if the recording does not show them
  std::uint64_t may_enclose = 0;  // the calls before it may be those of a callback inside it
  std::vector<PlannedStep> steps;

  static auto fields(auto& self) { return std::tie(self.outline, self.answers, self.may_enclose, self.steps); }
};

struct ExpectedThread {
  CallOutline first;  // even if that is a failed poll
  std::vector<ExpectedCall> distinct;
  // In turn: CountedCalls, and the number in `distinct` of the call that comes then. It begins and ends with the
  // former.
  std::string order;
  std::uint64_t is_whole = 0;  // it was not cut off with the job, so no further call is to come

  static auto fields(auto& self) { return std::tie(self.first, self.distinct, self.order, self.is_whole); }
};

// Where the file holds the ExpectedThreads of a process, which reads no others.
struct PlanSection {
  std::uint64_t job = 0;
  std::int64_t rank = 0;
  std::int64_t job_size = 0;
  std::uint64_t offset = 0;  // from the end of the LoggedPlan
  std::uint64_t size = 0;

  static auto fields(auto& self) { return std::tie(self.job, self.rank, self.job_size, self.offset, self.size); }
};

// The file holds its size in 8 bytes, then this, then the sections.
struct LoggedPlan {
  std::uint64_t sends = 0;
  std::uint64_t synchronise_collectives = 0;
  std::int64_t patience_ns = 0;
  std::vector<PlannedStep> steps;     // in order of their threads, and then of their ordinals
  std::uint64_t holds_receives = 0;   // in any process
  std::vector<PlanSection> sections;  // only a rerun has them
  std::vector<PlannedFault> faults;   // of all processes

  bool is_rerun() const { return !sections.empty(); }
  static auto fields(auto& self) {
    return std::tie(self.sends, self.synchronise_collectives, self.patience_ns, self.steps, self.holds_receives,
                    self.sections, self.faults);
  }
};

// What a process tells of a rerun. Each topic is a file in the recording's folder, which goes to the first to make it.
enum class Topic : std::uint8_t { departure, stop, end_of_record, other_polls, fault };
inline constexpr std::array topic_files{"departure", "stop", "end-of-record", "other-polls", "fault"};

enum class DepartureCause : std::uint8_t { other_call, other_answer, missing_answer, cannot_force, other_job };

struct Notice {
  std::uint64_t job = 0;
  std::int64_t rank = 0;
  std::int64_t job_size = 0;
  std::string host;
  std::int64_t pid = 0;
  std::uint64_t thread = 0;   // as the plan numbers it
  std::uint64_t ordinal = 0;  // as in a step
  CallOutline call;
  std::uint64_t cause = 0;     // of a departure
  std::int64_t thread_id = 0;  // the kernel's

  static auto fields(auto& self) {
    return std::tie(self.job, self.rank, self.job_size, self.host, self.pid, self.thread, self.ordinal, self.call,
                    self.cause, self.thread_id);
  }
};

// A digest of which functions a thread has called how often. Their order is left out, since it may follow the answers
// that are forced. Witnesses store it.
constexpr std::uint32_t extend_path(std::uint32_t path, Function function) {
  return path + log_checksum(name_of(function));
}

// What a poll asks after, which tells apart the polls of one call site.
constexpr std::int64_t subject_of_poll(const Semantics& meaning, std::int64_t first_request, Rank source, Tag tag) {
  if (meaning.form != Form::poll || meaning.quantifier != Quantifier::all) return 0;
  return first_request ^ (std::int64_t{raw(source)} * 1'000'003 + raw(tag)) * 1024;
}

// The collectives that a barrier in front can make synchronise.
constexpr bool can_synchronise(Function function) {
  const Semantics& meaning = semantics(function);
  return function == Function::Barrier || (meaning.action == Action::collective && meaning.form == Form::blocking &&
                                           meaning.pattern != Pattern::barrier && meaning.pattern != Pattern::loose);
}

}  // namespace mpirewind
