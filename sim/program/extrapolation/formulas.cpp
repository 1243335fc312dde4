#include "sim/program/extrapolation/formulas.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

namespace mpirewind::laws {
namespace {

// Differences of such numbers can be multiplied.
constexpr std::int64_t magnitude_max = std::int64_t{1} << 30;
// A block of a three-dimensional grid has one of two lengths along each axis.
constexpr std::size_t block_sizes_max = 8;

int bits_of(std::int64_t number) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::abs(number))));
}

// Besides its digits, one has to say that it is there, its sign and its length.
int cost_of_constant(std::int64_t number) { return bits_of(number) + 3; }

bool is_moderate(std::int64_t number) { return number > -magnitude_max && number < magnitude_max; }

// What was seen at only one number of ranks says nothing of another, and likewise a size at one problem size.
bool covers_what_grows(const Vocabulary& vocabulary, const Observations& seen, Domain domain) {
  if (seen.empty() || seen.front().recording == seen.back().recording) return false;
  const Situation& first = seen.front().situation;
  if (vocabulary.ranks_grow && first.world.size == seen.back().situation.world.size) return false;
  return !vocabulary.problem_grows || (domain != Domain::size && domain != Domain::repeats) ||
         std::ranges::any_of(seen, [&](const Observation& one) { return one.situation.problem != first.problem; }) ||
         (seen.front().value == 0 && is_constant(seen));
}

class FormulaSearch {
 public:
  FormulaSearch(const Observations& seen, int cost_max) : seen_(seen), scopes_(seen), rivals_(cost_max) {}

  LawPtr law() const { return rivals_.law(); }

  void try_constant(Domain domain) {
    const std::int64_t value = seen_.front().value;
    offer({.offset = value}, domain == Domain::label || value < 0 ? 1 : 1 + bits_of(value));
  }

  void try_as_they_are(const Terms& terms) {
    const bool has_nobody = std::ranges::count(seen_, nobody, &Observation::value) > 0;
    for (const Term& term : terms) {
      if (scopes_.has(term)) offer({.term = &term, .may_give_nobody = has_nobody}, term.cost);
    }
  }

  void try_scaled(const Terms& terms) {
    for (const Term& term : terms) {
      if (!rivals_.could_take(term.cost)) return;
      if (scopes_.has(term)) try_line(term);
    }
  }

  void try_sums(const Terms& terms) {
    for (auto one = terms.begin(); one != terms.end(); ++one) {
      for (auto other = terms.begin(); scopes_.has(*one) && other != one; ++other) {
        if (scopes_.has(*other)) try_plane(*one, *other);
      }
    }
  }

  // The share of a total that the program keeps fixed, times a small number.
  void try_fixed_totals(const Terms& shares) {
    constexpr std::int64_t factor_max = 64;
    std::int64_t divisor = 0;
    std::map<std::int64_t, std::set<std::int64_t>> values;
    for (const Observation& one : seen_) {
      divisor = std::gcd(divisor, one.value);
      values[one.recording].insert(one.value);
      if (one.value <= 0 || !is_moderate(one.value) || values[one.recording].size() > block_sizes_max) return;
    }
    for (std::int64_t factor = 1; factor <= std::min(divisor, factor_max); ++factor) {
      if (divisor % factor != 0) continue;
      for (const Term& share : shares) {
        // The total costs what the value that fixes it does, whichever share of it that is.
        const int cost = share.cost + cost_of_constant(seen_.front().value) + (factor == 1 ? 0 : 1 + bits_of(factor));
        if (scopes_.has(share) && rivals_.could_take(cost)) try_totals({&share, factor}, cost);
      }
    }
  }

 private:
  bool fits(const Formula& formula) const {
    // Most that fail do so at either end.
    const auto gives = [&](const Observation& one) { return formula(one.situation) == one.value; };
    return gives(seen_.back()) && std::all_of(seen_.begin(), seen_.end(), gives);
  }

  void offer(const Formula& formula, int cost) {
    if (rivals_.could_take(cost) && fits(formula)) rivals_.add(formula, cost);
  }

  bool is_held_out(const Observation& one) const { return one.recording == seen_.back().recording; }

  // Whether there are more values than the constants could be made to give.
  bool has_more_values_than(std::size_t constants) const {
    std::set<std::int64_t> values;
    return std::ranges::any_of(seen_, [&](const Observation& one) {
      values.insert(one.value);
      return values.size() > constants;
    });
  }

  void try_line(const Term& term) {
    const Observation& first = seen_.front();
    const auto second = std::ranges::find_if(seen_, [&](const Observation& one) { return one.value != first.value; });
    const std::int64_t from = term(first.situation);
    if (from == undefined) return;
    const std::int64_t to = term(second->situation);
    if (to == from || !is_moderate(from) || !is_moderate(to)) return;
    if (!is_moderate(first.value) || !is_moderate(second->value)) return;
    const std::int64_t common = std::gcd(to - from, second->value - first.value) * (to < from ? -1 : 1);
    Formula formula{.term = &term, .factor = (second->value - first.value) / common, .divisor = (to - from) / common};
    formula.offset = first.value * formula.divisor - formula.factor * from;
    const bool scales = formula.factor != 1 || formula.divisor != 1;
    const int cost = term.cost + (formula.factor == 1 ? 0 : cost_of_constant(formula.factor)) +
                     (formula.divisor == 1 ? 0 : cost_of_constant(formula.divisor)) +
                     (formula.offset == 0 ? 0 : cost_of_constant(formula.offset));
    if (!rivals_.could_take(cost) || !fits(formula)) return;
    // One constant follows from the first value alone.
    if (!scales || formula.offset == 0 || (!is_held_out(*second) && has_more_values_than(2)))
      rivals_.add(formula, cost);
  }

  // If only one of two terms ever leaves its base value at a time, their sum cannot be told from their product.
  bool change_together(const Term& one, const Term& other) const {
    const std::int64_t base = one(seen_.front().situation);
    std::set<std::int64_t> elsewhere;
    for (const Observation& next : seen_) {
      if (one(next.situation) != base) elsewhere.insert(other(next.situation));
    }
    return elsewhere.size() > 1;
  }

  void try_plane(const Term& one, const Term& other) {
    struct Step {
      std::int64_t along = 0;
      std::int64_t across = 0;
      std::int64_t rise = 0;
    };
    const Observation& first = seen_.front();
    const Step origin{one(first.situation), other(first.situation), first.value};
    Step known;
    for (const Observation& next : seen_) {
      Step step{one(next.situation), other(next.situation), next.value};
      if (is_held_out(next) || !is_moderate(step.along) || !is_moderate(step.across) || !is_moderate(step.rise)) return;
      step = {step.along - origin.along, step.across - origin.across, step.rise - origin.rise};
      if (known.along == 0 && known.across == 0) known = step;
      const std::int64_t determinant = known.along * step.across - known.across * step.along;
      if (determinant == 0) continue;
      Formula formula{.term = &one,
                      .factor = (known.rise * step.across - known.across * step.rise) / determinant,
                      .other = &other,
                      .other_factor = (known.along * step.rise - known.rise * step.along) / determinant};
      if (formula.factor == 0 || formula.other_factor == 0) return;
      if (!is_moderate(formula.factor) || !is_moderate(formula.other_factor)) return;
      formula.offset = origin.rise - formula.factor * origin.along - formula.other_factor * origin.across;
      const int cost = one.cost + other.cost + cost_of_constant(formula.factor) +
                       cost_of_constant(formula.other_factor) +
                       (formula.offset == 0 ? 0 : cost_of_constant(formula.offset));
      if (!fits(formula) || !has_more_values_than(3)) return;
      const bool is_told_from_product = change_together(one, other) && change_together(other, one);
      rivals_.add(is_told_from_product ? formula : Formula{.offset = undefined}, cost);
      return;
    }
  }

  // Rounding leaves a range of totals, whose two ends stand for all of it.
  void try_totals(Formula formula, int cost) {
    const Observation& first = seen_.front();
    const std::int64_t parts = first.situation.world.size;
    std::int64_t low = 1;
    for (std::int64_t high = 2 * (first.value / formula.factor + 1) * parts; low < high;) {
      formula.total = std::midpoint(low, high);
      const std::int64_t value = formula(first.situation);
      if (value == undefined) return;
      if (value < first.value) {
        low = formula.total + 1;
      } else {
        high = formula.total;
      }
    }
    std::vector<Formula> fitting;
    for (formula.total = std::max<std::int64_t>(1, low - parts); formula.total <= low + parts; ++formula.total) {
      if (fits(formula)) fitting.push_back(formula);
    }
    if (fitting.empty() || !has_more_values_than(formula.factor == 1 ? 1 : 2)) return;
    rivals_.add(fitting.front(), cost);
    if (fitting.size() > 1) rivals_.add(fitting.back(), cost);
  }

  const Observations& seen_;
  Scopes scopes_;
  Rivals rivals_;
};

}  // namespace

bool is_constant(const Observations& seen) {
  return std::ranges::all_of(seen, [&](const Observation& one) { return one.value == seen.front().value; });
}

Scopes::Scopes(const Observations& seen) {
  for (const Observation& one : seen) {
    world_ |= one.situation.world != one.situation.local;
    peer_ |= one.situation.peer >= 0;
  }
}

void Rivals::add(Rule rule, int cost) {
  best_ = std::min(best_, cost);
  rules_.emplace_back(cost, std::move(rule));
}

LawPtr Rivals::law() const {
  if (rules_.empty() || best_ > cost_max_) return nullptr;
  Law law{.cost = best_};
  for (int cost = best_; cost <= best_ + margin; ++cost) {
    for (const auto& [its_cost, rule] : rules_) {
      if (its_cost == cost) law.rivals.push_back(rule);
    }
  }
  return std::make_shared<const Law>(std::move(law));
}

// The distinct values, each by its distance from the last, and then which of them each observation has; or each
// recording, if it has only one.
int information_in(const Observations& seen) {
  std::map<std::int64_t, double> counts;
  const auto differ_in_a_recording = [](const Observation& one, const Observation& next) {
    return one.recording == next.recording && one.value != next.value;
  };
  const bool counts_each = std::ranges::adjacent_find(seen, differ_in_a_recording) != seen.end();
  double all = 0;
  for (std::size_t nth = 0; nth < seen.size(); ++nth) {
    if (!counts_each && nth > 0 && seen[nth - 1].recording == seen[nth].recording) continue;
    ++counts[seen[nth].value];
    ++all;
  }
  double bits = 0;
  std::int64_t last = 0;
  for (const auto& [value, count] : counts) {
    bits += value < 0 ? 1 : std::max(1, bits_of(value - last));
    bits += count * std::log2(all / count);
    last = std::max<std::int64_t>(value, 0);
  }
  return static_cast<int>(std::min<double>(bits, INT16_MAX / 2));
}

LawPtr fit_formula(const Vocabulary& vocabulary, const Observations& seen, Domain domain, int cost_max, bool thorough) {
  if (!covers_what_grows(vocabulary, seen, domain)) return nullptr;
  if (domain == Domain::depth) {
    FormulaSearch search(seen, INT16_MAX / 2);
    search.try_as_they_are(vocabulary.depths);
    return search.law();
  }
  if (is_constant(seen)) {
    FormulaSearch search(seen, INT16_MAX / 2);
    search.try_constant(domain);
    // A depth grows so slowly that it may be the same in all recordings.
    if (domain == Domain::repeats && vocabulary.ranks_grow && seen.front().value > 1)
      search.try_as_they_are(vocabulary.depths);
    return search.law();
  }
  if (domain == Domain::label) return nullptr;
  FormulaSearch search(seen, std::min(cost_max, information_in(seen)));
  if (domain == Domain::rank) search.try_as_they_are(vocabulary.ranks);
  if (domain == Domain::repeats) search.try_scaled(vocabulary.depths);
  search.try_scaled(vocabulary.numbers);
  const bool may_be_share = domain == Domain::size || domain == Domain::repeats;
  if (may_be_share && seen.front().situation.problem > 0) search.try_scaled(vocabulary.shares);
  if (thorough) search.try_sums(vocabulary.variables);
  if (thorough && may_be_share) search.try_fixed_totals(vocabulary.fixed_shares);
  return search.law();
}

}  // namespace mpirewind::laws
