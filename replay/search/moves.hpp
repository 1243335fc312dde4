// What a search can do with a machine in which nothing is forced.
#pragma once

#include <optional>
#include <vector>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

// Those of receives that the recording cancelled are left out: the trace does not show what follows their match.
std::vector<Question> searchable_questions(const Machine& machine);

// The first question that can be answered as recorded, or else the first. Every path asks in this order, so that
// their states meet again.
const Question& next_question(const std::vector<Question>& questions);

// A question whose present answers are put aside, because it is to get one that has yet to come.
struct Postponed {
  Question question;
  std::vector<ProcessId> sources;  // of such answers
};

// What a path has ruled out, since a sibling path covers it: a sleep set (Godefroid, 1996).
struct SleepSet {
  std::vector<Postponed> postponed;  // oldest first
  std::vector<Choice> refused;       // relaxations that are not to be taken
  bool may_relax = true;             // false if a library model decides them
  bool may_overtake = true;
};

// A relaxation, or the name of a question that is not postponed, among the sources of the oldest postponed question
// and those whom they wait for, nearest first. If there is none, that question will never get another answer.
std::optional<Choice> enabling_move(const Machine& machine, const std::vector<Question>& questions,
                                    const SleepSet& sleep_set);

// What it takes to list its options, in steps beyond the few that any question does.
std::uint64_t cost_of_listing(const Question& question);

}  // namespace mpirewind
