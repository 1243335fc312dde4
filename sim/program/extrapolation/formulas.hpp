// Finds the formulas that give what recordings show.
//
// Many formulas are tried, so one may fit by chance. Two things guard against that. Its constants are worked out
// without the last recording, which it must then get right. And it must be shorter to write down than the numbers that
// it explains, which makes a fit by chance about as unlikely as guessing the bits that it saves.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "sim/program/extrapolation/law.hpp"

namespace mpirewind::laws {

// What sort of number a law gives, which decides the terms that are tried.
enum class Domain : std::uint8_t {
  label,  // stands for something, and cannot be computed with
  rank,
  number,
  size,     // may be a share of the problem
  repeats,  // of a loop
  depth,    // of a loop that is known to go through a tree
};

struct Observation {
  Situation situation;
  std::int64_t value = 0;
  std::int64_t recording = 0;
};
// In the order of the recordings.
using Observations = std::vector<Observation>;

bool is_constant(const Observations& seen);

// Which of a Situation's scopes show anything that the local one does not.
class Scopes {
 public:
  explicit Scopes(const Observations& seen);
  bool has(const Term& term) const {
    return term.scope == Scope::local || (term.scope == Scope::world ? world_ : peer_);
  }

 private:
  bool world_ = false;
  bool peer_ = false;
};

// Gathers the rules that fit, and keeps those that are nearly as simple as the simplest.
class Rivals {
 public:
  explicit Rivals(int cost_max) : cost_max_(cost_max) {}

  bool could_take(int cost) const { return cost <= best_ + margin && cost <= cost_max_ + margin; }
  void add(Rule rule, int cost);
  LawPtr law() const;

 private:
  // A rule that takes this many bits more is an eighth as likely.
  static constexpr int margin = 3;

  int cost_max_;
  int best_ = INT16_MAX;
  std::vector<std::pair<int, Rule>> rules_;
};

// The bits that it takes to write these values down.
int information_in(const Observations& seen);

// `thorough` also tries the formulas that take long to find.
LawPtr fit_formula(const Vocabulary& vocabulary, const Observations& seen, Domain domain, int cost_max, bool thorough);

}  // namespace mpirewind::laws
