// Finds the law of one number: a formula if there is one, or else a table by a counter, or cases by a condition.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>

#include "sim/program/extrapolation/formulas.hpp"

namespace mpirewind::laws {

// Repeating a number is no further evidence for it, so this leaves out of the situations what was seen not to matter.
void drop_what_does_not_matter(Observations& seen);

class Fitter {
 public:
  explicit Fitter(const Vocabulary& vocabulary) : vocabulary_(&vocabulary) {}

  const Vocabulary& vocabulary() const { return *vocabulary_; }

  // Every part of the law has been seen in at least two recordings.
  LawPtr fit(Observations seen, Domain domain);

 private:
  // What a law may cost.
  struct Budget {
    int two_cases = 0;
    int more_cases = 0;
  };

  LawPtr search(const Observations& seen, Domain domain);
  LawPtr by_table(const Observations& seen, Domain domain, Table table);
  LawPtr as_far_as_it_goes(const Observations& seen, Domain domain);
  LawPtr by_counters(const Observations& seen, Domain domain);
  LawPtr by_cases(const Observations& seen, Domain domain) const;
  LawPtr by_cases(const Observations& seen, Domain domain, Budget budget, int cases_max) const;

  const Vocabulary* vocabulary_;
  std::map<std::tuple<Domain, std::size_t, std::size_t>, LawPtr> known_;  // by the observations' number and hash
};

}  // namespace mpirewind::laws
