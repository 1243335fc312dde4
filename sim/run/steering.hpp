// How a single run answers the machine's questions, and what it does when nothing more can move. The timed and the
// untimed driver share it, so a witness means the same in both.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

class Steering {
 public:
  enum class Mode : std::uint8_t {
    // The recording's matches hold, and a call that finished there finishes here.
    recorded,
    // Whatever comes first is taken, except where the trace would not say how the program goes on.
    what_if,
    // The listed choices hold, and the recording's elsewhere, as far as they can.
    witness,
  };

  explicit Steering(Mode mode, const std::vector<Choice>& choices = {});

  Mode mode() const { return mode_; }

  // For Driver::insist() and Driver::choose(). A timed driver passes on only the options that have arrived, in the
  // order of their arrival.
  std::optional<std::int64_t> insist(const Machine& machine, const Question& question) const;
  std::optional<std::int64_t> choose(const Machine& machine, const Question& question) const;

  // Call it when no thread can move and nothing is in flight. True if the machine is worth running again.
  bool unstick(Machine& machine);

  // The answers given so far to questions that the recording leaves open or answered otherwise.
  const std::vector<Choice>& deviations() const { return deviations_; }
  // The first call that the recording had to finish against the model.
  std::optional<EventRef> first_forced() const { return first_forced_; }

 private:
  std::optional<std::int64_t> listed(Freedom freedom, EventRef event, std::uint32_t part) const;
  bool take_listed_relaxations(Machine& machine) const;
  bool take_any_open_choice(Machine& machine, bool only_unrecorded);
  bool finish_recorded_calls(Machine& machine, const std::vector<ThreadId>& threads);
  bool unstick_recorded(Machine& machine);

  Mode mode_;
  std::map<Choice, std::int64_t> answers_;  // by the choice with its answer left out
  std::vector<Choice> whole_sites_;
  bool lists_locks_ = false;  // then those that it does not list wait for them
  mutable std::vector<Choice> deviations_;
  std::optional<EventRef> first_forced_;
};

std::vector<ThreadId> threads_in(const Machine& machine, Phase phase);

// Takes every open relaxation whose call has the call site of one of these.
bool relax_sites(Machine& machine, std::span<const Choice> examples);

// Lets the gated thread whose call came first go ahead. False if there is none that can.
bool ungate_earliest(Machine& machine);

// Whether the recording saw this thread leave the call that it is blocked in.
bool finished_when_recorded(const Machine& machine, ThreadId thread);

}  // namespace mpirewind
