// What a search can do with a machine in which nothing is forced.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

struct OpenQuestion {
  Choice name;  // its answer means nothing
  std::vector<std::int64_t> answers;
  std::optional<std::int64_t> recorded;

  bool offers(std::int64_t answer) const;
  Choice with(std::int64_t answer) const { return {name.freedom, name.event, name.part, answer}; }
};

// Those of receives that the recording cancelled are left out: the trace does not show what follows their match.
std::vector<OpenQuestion> open_questions(const Machine& machine);

// The first question that can be answered as recorded, or else the first. Every walk asks in this order, so that
// their states meet again.
const OpenQuestion& next_question(const std::vector<OpenQuestion>& questions);

// A question whose present answers are put aside, because it is to get one that has yet to come.
struct Postponed {
  OpenQuestion question;
  std::vector<ProcessId> sources;  // of such answers
};

// Every process that could give this question another answer, for all that its call says.
std::vector<ProcessId> conceivable_sources(const Machine& machine, const OpenQuestion& question);

struct Restraints {
  std::vector<Postponed> postponed;  // oldest first
  std::vector<Choice> refused;       // relaxations that are not to be taken
  bool may_relax = true;             // false if a library model decides them
};

// A relaxation, or the name of a question that is not postponed, among the sources of the oldest postponed question
// and those whom they wait for, nearest first. If there is none, that question will never get another answer.
std::optional<Choice> enabling_move(const Machine& machine, const std::vector<OpenQuestion>& questions,
                                    const Restraints& restraints);

}  // namespace mpirewind
