// A law gives one number of a program, such as a peer, a count or how often a loop runs, in any Situation.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <variant>
#include <vector>

#include "sim/program/extrapolation/terms.hpp"

namespace mpirewind::laws {

struct Law;
using LawPtr = std::shared_ptr<const Law>;  // null if no law fits

// (factor * term + other_factor * other + offset) / divisor, which is undefined if that leaves a rest.
struct Formula {
  const Term* term = nullptr;
  std::int64_t factor = 1;
  std::int64_t offset = 0;
  std::int64_t divisor = 1;
  const Term* other = nullptr;
  std::int64_t other_factor = 0;
  std::int64_t total = 0;  // if not 0, a size that the program keeps fixed, which the term takes for the problem size
  bool may_give_nobody = false;  // otherwise no recording shows what the program does without this neighbour

  std::int64_t operator()(const Situation& situation) const;
};

struct Cases {
  const Term* condition = nullptr;
  LawPtr then;
  LawPtr otherwise;
};

// A law for each value of a counter, or for each rank of a job whose size is always the same.
struct Table {
  std::optional<std::size_t> loop;  // nothing for the rank
  std::int64_t period = 0;          // after which the entries repeat, or 0
  std::map<std::int64_t, LawPtr> entries;

  std::int64_t key_of(const Situation& situation) const;
};

using Rule = std::variant<Formula, Cases, Table>;

struct Law {
  std::vector<Rule> rivals;  // which all fit the recordings, the simplest first
  int cost = 0;              // of that one, in bits
  bool is_partial = false;   // it is a table in which some entries have no law

  // Whether this rival counts. One on a doubted grid does only if all are.
  bool heeds(const Rule& rule) const;
  const Rule& simplest() const;
};

inline bool is_whole(const LawPtr& law) { return law && !law->is_partial; }

// Why there is no number to give.
enum class Lack : std::uint8_t {
  no_law,
  out_of_reach,  // a law that fits says nothing here
  rivals,        // laws that fit give different numbers here
  impossible,    // the number is one that no program could pass
  unbalanced,    // the calls of different ranks do not go together, as they do in every recording
  unsupported,
};

struct Prediction {
  std::int64_t value = 0;
  std::optional<Lack> lack;
};

Prediction predict(const LawPtr& law, const Situation& situation);

// The grids that some part of a law fits, which it cannot do without one of.
using GridChoice = std::set<const Grid*>;
void add_grid_choices(const LawPtr& law, std::set<GridChoice>& choices);

}  // namespace mpirewind::laws
