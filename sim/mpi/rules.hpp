// What the classes that hold MPI's rules have in common. Each keeps its own state private and holds no pointer to
// another, so that a machine can be copied. It is passed the State that they all work on.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sim/mpi/state.hpp"

namespace mpirewind::mpi {

// How the machine reaches the freedoms of a class. For a relaxation, override relaxation_of(). For a question, put it
// to State::ask() when it comes up, and override the functions from asks() to later_sources().
class Rules {
 public:
  virtual ~Rules() = default;

  // The freedom by which this incomplete operation could complete now.
  virtual std::optional<Freedom> relaxation_of(const Operation& /*operation*/, const State& /*state*/) const {
    return std::nullopt;
  }

  // Whether the questions of this freedom are its own. It is passed no others.
  virtual bool asks(Freedom /*freedom*/) const { return false; }
  // Whether any run of this program could meet one. Otherwise there is nothing to search.
  virtual bool may_ask(const Program& /*program*/) const { return false; }
  // Appends those that have no answer yet. The machine drops any that has no option.
  virtual void list_questions(std::vector<Question>& /*open*/, const State& /*state*/) const {}
  // False if the choice is not open now.
  virtual bool take(const Choice& /*choice*/, State& /*state*/) { return false; }
  virtual std::optional<std::int64_t> recorded_answer(const Choice& /*choice*/, const State& /*state*/) const {
    return std::nullopt;
  }
  // Every process that could still bring the question another option.
  virtual std::vector<ProcessId> later_sources(const Question& /*question*/, const State& /*state*/) const {
    return {};
  }

  // Of any state that an answer changes and that neither the threads' positions nor the operations show.
  virtual std::uint64_t fingerprint(const State& /*state*/) const { return 0; }
};

}  // namespace mpirewind::mpi
