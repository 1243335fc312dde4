// What the strategies of a single run share: a list of choices that hold, and a note of where the run leaves the
// recording.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "sim/run/strategy.hpp"

namespace mpirewind {

class Guided : public Strategy {
 public:
  explicit Guided(const std::vector<Choice>& choices = {});

  std::optional<std::int64_t> insist(const Machine& machine, const Question& question) final;
  std::optional<std::int64_t> choose(const Machine& machine, const Question& question) override;

  // The answers given so far to questions that the recording leaves open or answered otherwise.
  const std::vector<Choice>& deviations() const { return deviations_; }

 protected:
  // The answer to a question that is not listed. Nothing takes the first option.
  virtual std::optional<std::int64_t> unlisted(const Machine& /*machine*/, const Question& question) const {
    return question.recorded.value_or(no_answer);
  }
  // Gives the first open question that `may_take` allows its first option.
  bool answer_open_question(Machine& machine, const std::function<bool(const Question&)>& may_take);
  bool take_listed_relaxations(Machine& machine) const;

 private:
  bool is_given_away(const Program& program, const Question& turn) const;

  std::map<Choice, std::int64_t> answers_;  // by the choice with its answer left out
  std::vector<Choice> whole_sites_;
  std::vector<Choice> overtakes_;
  std::set<Freedom> listed_turns_;  // see FreedomTraits::takes_turns
  std::vector<Choice> deviations_;
};

std::vector<ThreadId> threads_in(const Machine& machine, Phase phase);
// Takes every open relaxation whose call has the call site of one of these.
bool relax_sites(Machine& machine, std::span<const Choice> examples);
// Of the threads that wait for their turn, lets the one whose call came first go ahead. False if there is none that
// can.
bool let_earliest_overtake(Machine& machine);
// Lets each poll fail whose requests the program is ready to wait for later.
bool fail_polls(Machine& machine);
// Whether the recording saw this thread leave the call that it is blocked in.
bool finished_when_recorded(const Machine& machine, ThreadId thread);

}  // namespace mpirewind
