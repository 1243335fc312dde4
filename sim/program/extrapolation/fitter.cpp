#include "sim/program/extrapolation/fitter.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_map>

namespace mpirewind::laws {
namespace {

constexpr int cases_in_a_law_max = 4;
constexpr std::size_t first_cases_tried = 3;
constexpr int plain_condition_cost_max = 2;
// What it takes to say that a law has cases.
constexpr int cost_of_cases = 3;
// Longer lists are first tried by a sample.
constexpr std::size_t few_observations = 256;

struct Circumstances {
  Situation situation;
  std::int64_t recording = 0;

  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }
  friend bool operator==(const Circumstances& one, const Circumstances& other) { return one.bytes() == other.bytes(); }
};

struct CircumstancesHash {
  std::size_t operator()(const Circumstances& key) const { return std::hash<std::string_view>()(key.bytes()); }
};

template <typename Value>
using ByCircumstances = std::unordered_map<Circumstances, Value, CircumstancesHash>;

// Leaves something out of each situation, and merges those that become equal, unless their values differ. The peer and
// the open requests follow from the rest, so they keep none apart, and go too if the merged ones differ in them.
void merge_without(Observations& seen, const std::function<void(Situation&)>& forget) {
  ByCircumstances<std::size_t> places;
  Observations merged;
  bool keeps_peer = true;
  bool keeps_open = true;
  for (Observation one : seen) {
    forget(one.situation);
    Circumstances key{one.situation, one.recording};
    key.situation.peer = key.situation.open = key.situation.local.size = 0;
    const auto [entry, added] = places.try_emplace(key, merged.size());
    const Observation& first = added ? merged.emplace_back(one) : merged[entry->second];
    if (first.value != one.value || first.situation.local.size != one.situation.local.size) return;
    keeps_peer &= first.situation.peer == one.situation.peer;
    keeps_open &= first.situation.open == one.situation.open;
  }
  if (merged.size() == seen.size()) return;
  for (Observation& one : merged) {
    if (!keeps_peer) one.situation.peer = -1;
    if (!keeps_open) one.situation.open = -1;
  }
  seen = std::move(merged);
}

// The least number of iterations after which the values repeat, if they do so at least once; or else 0.
std::int64_t period_in(const Observations& seen, std::size_t loop) {
  ByCircumstances<std::map<std::int64_t, std::int64_t>> series;
  std::int64_t longest = 0;
  for (const Observation& one : seen) {
    Circumstances rest{one.situation, one.recording};
    rest.situation.counters[loop].at = rest.situation.peer = rest.situation.open = 0;
    series[rest][one.situation.counters[loop].at] = one.value;
    longest = std::max(longest, one.situation.counters[loop].count);
  }
  for (std::int64_t period = 2; 2 * period <= longest; ++period) {
    const auto repeats = [period](const auto& entry) {
      return std::ranges::all_of(entry.second, [&](const auto& one) {
        const auto earlier = entry.second.find(one.first - period);
        return earlier == entry.second.end() || earlier->second == one.second;
      });
    };
    if (std::ranges::all_of(series, repeats)) return period;
  }
  return 0;
}

std::map<std::int64_t, Observations> entries_of(const Observations& seen, const Table& table) {
  std::map<std::int64_t, Observations> parts;
  for (Observation one : seen) {
    const std::int64_t key = table.key_of(one.situation);
    if (table.loop) {
      one.situation.counters[*table.loop] = {};
    } else {
      one.situation.world.rank = one.situation.local.rank = -1;
    }
    parts[key].push_back(one);
  }
  return parts;
}

Observations sample_of(const Observations& seen) {
  Observations sample;
  // An odd stride does not keep in step with the usual loops.
  for (std::size_t nth = 0; nth < seen.size(); nth += seen.size() / few_observations * 2 + 1)
    sample.push_back(seen[nth]);
  return sample;
}

// The two sides of a condition, and the conditions that part the observations in this way.
struct Partition {
  std::vector<std::pair<const Term*, bool>> conditions;  // each with whether it holds on the first side
  std::array<Observations, 2> sides;
  std::array<LawPtr, 2> laws;

  // Programs combine the plainest conditions, and those of a grid. Mixtures of others only mimic what they do.
  bool combines() const {
    const Term& simplest = *conditions.front().first;
    return simplest.cost <= plain_condition_cost_max || (simplest.grid != nullptr && simplest.grid->axes() > 1);
  }

  // These are for one that has a law on one side.
  std::size_t explained_side() const { return laws[0] ? 0 : 1; }
  int spent() const { return conditions.front().first->cost + laws[explained_side()]->cost; }
  double explained_per_bit() const { return static_cast<double>(sides[explained_side()].size()) / spent(); }
};

std::vector<Partition> partitions_of(const Observations& seen, const Terms& conditions) {
  const Scopes scopes(seen);
  std::vector<Partition> partitions;
  std::map<std::string, std::size_t> numbers;
  for (const Term& condition : conditions) {
    const std::int64_t first = scopes.has(condition) ? condition(seen.front().situation) : undefined;
    if (first == undefined || condition(seen.back().situation) == undefined) continue;
    std::string sides;
    for (const Observation& one : seen) {
      const std::int64_t holds = condition(one.situation);
      if (holds == undefined) break;
      sides += holds == first ? '\0' : '\1';
    }
    if (sides.size() < seen.size() || sides.find('\1') == std::string::npos) continue;
    const auto [entry, added] = numbers.try_emplace(sides, partitions.size());
    Partition& partition = added ? partitions.emplace_back() : partitions[entry->second];
    partition.conditions.emplace_back(&condition, first != 0);
    for (std::size_t nth = 0; added && nth < seen.size(); ++nth)
      partition.sides[sides[nth] != 0 ? 1 : 0].push_back(seen[nth]);
  }
  return partitions;
}

void offer_cases(const Partition& partition, Rivals& rivals) {
  const auto& [first, second] = partition.laws;
  for (const auto& [condition, holds] : partition.conditions)
    rivals.add(Cases{condition, holds ? first : second, holds ? second : first},
               condition->cost + first->cost + second->cost);
}

}  // namespace

void drop_what_does_not_matter(Observations& seen) {
  for (std::size_t loop = Counters().size(); loop-- > 0;) {
    const auto is_in_it = [loop](const Observation& one) { return one.situation.counters[loop].count > 0; };
    if (std::ranges::any_of(seen, is_in_it)) merge_without(seen, [loop](Situation& at) { at.counters[loop] = {}; });
  }
  merge_without(seen, [](Situation& at) { at.world.rank = at.local.rank = -1; });
  merge_without(seen, [](Situation& /*only what is there twice goes*/) {});
}

LawPtr Fitter::fit(Observations seen, Domain domain) {
  if (is_constant(seen)) return fit_formula(*vocabulary_, seen, domain, 0, false);
  drop_what_does_not_matter(seen);
  const std::string_view bytes(reinterpret_cast<const char*>(seen.data()), seen.size() * sizeof seen.front());
  const std::tuple key(domain, seen.size(), std::hash<std::string_view>()(bytes));
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  return known_[key] = search(seen, domain);
}

LawPtr Fitter::search(const Observations& seen, Domain domain) {
  if (seen.front().recording == seen.back().recording) return nullptr;
  LawPtr law = fit_formula(*vocabulary_, seen, domain, information_in(seen), true);
  // A table holds only what it has seen, so it goes first where nothing else will be asked of it.
  const bool counts_are_fixed = std::ranges::all_of(seen, [&](const Observation& one) {
    return std::ranges::equal(one.situation.counters, seen.front().situation.counters, {}, &Counter::count,
                              &Counter::count);
  });
  if (!law && counts_are_fixed) law = by_counters(seen, domain);
  if (!law && !vocabulary_->ranks_grow && seen.front().situation.world.rank >= 0) law = by_table(seen, domain, {});
  if (!law && (seen.size() <= few_observations || by_cases(sample_of(seen), domain))) law = by_cases(seen, domain);
  if (!law && !counts_are_fixed) law = by_counters(seen, domain);
  return law || domain == Domain::size ? law : as_far_as_it_goes(seen, domain);
}

// A record ends at the first number that is not known, so the early passes of the outermost loop are worth having by
// themselves. After the first that has no law, only constants are tried.
LawPtr Fitter::as_far_as_it_goes(const Observations& seen, Domain domain) {
  std::size_t loop = Counters().size() - 1;
  while (loop > 0 && seen.front().situation.counters[loop].count == 0) --loop;
  const auto has_same_count = [&](const Observation& one) {
    return one.situation.counters[loop].count == seen.front().situation.counters[loop].count;
  };
  if (seen.front().situation.counters[loop].count < 2 || !std::ranges::all_of(seen, has_same_count)) return nullptr;
  Table table{loop};
  bool is_whole_so_far = true;
  for (auto& [key, part] : entries_of(seen, table)) {
    table.entries[key] = is_whole_so_far || is_constant(part) ? fit(std::move(part), domain) : nullptr;
    is_whole_so_far &= is_whole(table.entries[key]);
  }
  return std::make_shared<const Law>(Law{.rivals = {std::move(table)}, .is_partial = !is_whole_so_far});
}

LawPtr Fitter::by_table(const Observations& seen, Domain domain, Table table) {
  int cost = 0;
  for (auto& [key, part] : entries_of(seen, table)) {
    const LawPtr entry = table.entries[key] = fit(std::move(part), domain);
    if (!is_whole(entry)) return nullptr;
    cost = std::max(cost, entry->cost);
  }
  return std::make_shared<const Law>(Law{{std::move(table)}, cost});
}

LawPtr Fitter::by_counters(const Observations& seen, Domain domain) {
  for (std::size_t loop = 0; loop < Counters().size(); ++loop) {
    const auto is_past_first = [loop](const Observation& one) { return one.situation.counters[loop].at > 0; };
    if (std::ranges::none_of(seen, is_past_first)) continue;
    const std::int64_t period = period_in(seen, loop);
    LawPtr law = period == 0 ? nullptr : by_table(seen, domain, {loop, period});
    if (!law) law = by_table(seen, domain, {loop});
    if (law) return law;
  }
  return nullptr;
}

// With so many conditions to choose from, some mixture of them fits nearly anything. So more than two cases must be
// worth their cost without the last recording.
LawPtr Fitter::by_cases(const Observations& seen, Domain domain) const {
  const auto held_out = std::ranges::find(seen, seen.back().recording, &Observation::recording);
  return by_cases(seen, domain,
                  {information_in(seen) - cost_of_cases, information_in({seen.begin(), held_out}) - cost_of_cases},
                  cases_in_a_law_max);
}

// If no condition has a formula on both sides, those that explain the most for their cost are taken, and what they
// leave is split again.
LawPtr Fitter::by_cases(const Observations& seen, Domain domain, Budget budget, int cases_max) const {
  std::vector<Partition> partitions = partitions_of(seen, vocabulary_->conditions);
  if (cases_max < cases_in_a_law_max) std::erase_if(partitions, std::not_fn(&Partition::combines));
  Rivals two_cases(budget.two_cases);
  for (Partition& partition : partitions) {
    if (!two_cases.could_take(partition.conditions.front().first->cost + 2)) break;
    for (const std::size_t side : {0, 1})
      partition.laws[side] = fit_formula(*vocabulary_, partition.sides[side], domain, budget.two_cases, false);
    if (partition.laws[0] && partition.laws[1]) offer_cases(partition, two_cases);
  }
  if (LawPtr law = two_cases.law(); law || cases_max == 2) return law;
  std::erase_if(partitions, [](const Partition& one) {
    return !one.combines() || (one.laws[0] == nullptr) == (one.laws[1] == nullptr);
  });
  std::ranges::stable_sort(partitions, std::greater(), &Partition::explained_per_bit);
  partitions.resize(std::min(partitions.size(), first_cases_tried));
  Rivals more_cases(budget.more_cases);
  for (Partition& partition : partitions) {
    const int left = budget.more_cases - partition.spent();
    const std::size_t rest = 1 - partition.explained_side();
    if (left > 0) partition.laws[rest] = by_cases(partition.sides[rest], domain, {left, left}, cases_max - 1);
    if (partition.laws[rest]) offer_cases(partition, more_cases);
  }
  return more_cases.law();
}

}  // namespace mpirewind::laws
