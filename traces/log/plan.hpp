// The file that carries a force plan to the recorder, and the one in which the recorder answers. Neither outlives the
// run, so they are written and read by one release and may hold its enum numbers.
#pragma once

#include <cstdint>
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

struct LoggedPlan {
  std::uint64_t sends = 0;
  std::uint64_t synchronise_collectives = 0;
  std::int64_t patience_ns = 0;
  std::vector<PlannedStep> steps;  // in order of their threads, and then of their ordinals

  static auto fields(auto& self) {
    return std::tie(self.sends, self.synchronise_collectives, self.patience_ns, self.steps);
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
