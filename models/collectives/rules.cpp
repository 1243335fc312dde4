#include "models/collectives/rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "models/toml_table.hpp"
#include "models/words.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr auto algorithm_names = std::to_array<std::string_view>({"none",
                                                                  "flat",
                                                                  "linear",
                                                                  "linear-sync",
                                                                  "chain",
                                                                  "binary",
                                                                  "binomial",
                                                                  "doubling-tree",
                                                                  "knomial",
                                                                  "scatter-doubling",
                                                                  "scatter-ring",
                                                                  "recursive-doubling",
                                                                  "recursive-halving",
                                                                  "rabenseifner",
                                                                  "dissemination",
                                                                  "bruck",
                                                                  "ring",
                                                                  "neighbour-exchange",
                                                                  "pairwise",
                                                                  "via-root",
                                                                  "synchronous",
                                                                  "overlapped",
                                                                  "relayed",
                                                                  "relayed-rabenseifner",
                                                                  "doubling-bcast",
                                                                  "shared-cells",
                                                                  "new-cells"});
static_assert(algorithm_names.size() == index(Algorithm::new_cells) + 1);

constexpr std::array<std::string_view, collective_count> collective_keys{
    "barrier",  "bcast",     "gather", "gatherv",   "scatter",        "scatterv", "allgather", "allgatherv",
    "alltoall", "alltoallv", "reduce", "allreduce", "reduce_scatter", "scan",     "neighbour"};

// The first is used where a library has no rule.
const std::vector<Algorithm>& algorithms_for(Collective collective) {
  using enum Algorithm;
  static const std::array<std::vector<Algorithm>, collective_count> table{{
      {dissemination, recursive_doubling, flat, binomial},
      {binomial, flat, linear, chain, binary, doubling_tree, knomial, scatter_doubling, scatter_ring, relayed,
       shared_cells},
      {binomial, flat, linear, linear_sync},
      {flat, linear, synchronous},
      {binomial, flat, linear},
      {flat, linear},
      {recursive_doubling, flat, bruck, ring, neighbour_exchange, via_root},
      {recursive_doubling, flat, bruck, ring, neighbour_exchange, via_root},
      {flat, pairwise, bruck},
      {flat, pairwise},
      {binomial, flat, linear, chain, binary, rabenseifner, overlapped, relayed, relayed_rabenseifner, shared_cells},
      {recursive_doubling, ring, rabenseifner, via_root, flat},
      {recursive_halving, ring, pairwise, via_root, flat},
      {recursive_doubling, chain, flat, doubling_bcast},
      {flat},
  }};
  return table[index(collective)];
}

Algorithm hand_over(Algorithm algorithm, const CollectiveShape& shape) {
  using enum Algorithm;
  const bool all_gather = shape.collective == Collective::allgather || shape.collective == Collective::allgatherv;
  const bool all_reduce = shape.collective == Collective::allreduce;
  const bool power_of_two = std::has_single_bit(shape.ranks);
  // Between nodes a library relays through the first rank of each, which is not modelled.
  if (algorithm == relayed && !shape.on_one_node) return binomial;
  if (algorithm == relayed_rabenseifner && !shape.on_one_node) return hand_over(rabenseifner, shape);
  if (algorithm == relayed_rabenseifner && shape.elements < std::bit_floor(shape.ranks)) return relayed;
  if (algorithm == doubling_bcast && (!shape.on_one_node || shape.function != Function::Scan))
    return recursive_doubling;
  if (algorithm == shared_cells && !shape.on_one_node) return binomial;
  if (algorithm == recursive_doubling && all_gather && !power_of_two) return bruck;
  if (algorithm == neighbour_exchange && shape.ranks % 2 == 1) return ring;
  if (algorithm == rabenseifner && shape.elements < std::bit_floor(shape.ranks)) {
    return all_reduce ? recursive_doubling : binomial;
  }
  if (algorithm == ring && all_reduce && shape.elements < shape.ranks) return recursive_doubling;
  return algorithm;
}

// Each member of these knows only its own sizes, so no rule can look at them.
bool sizes_are_private(Collective collective) {
  return collective == Collective::barrier || collective == Collective::gatherv || collective == Collective::scatterv ||
         collective == Collective::alltoallv || collective == Collective::neighbour;
}

Algorithm read_algorithm(const TomlTable& table, const std::string& name, Collective collective) {
  const std::vector<Algorithm>& allowed = algorithms_for(collective);
  std::vector<std::string_view> names(allowed.size());
  std::ranges::transform(allowed, names.begin(), [](Algorithm each) { return name_of(each); });
  if (const auto position = find_word(name, names)) return allowed[*position];
  table.fail("use", fmt::format("{} has no algorithm {}{}", collective_keys[index(collective)], in_quotes(name),
                                hint_for(name, names)));
}

std::uint64_t scaled_count(double count) {
  return static_cast<std::uint64_t>(std::clamp(std::round(count), 0.0, 1e19));
}

}  // namespace

std::string_view name_of(Algorithm algorithm) { return algorithm_names[index(algorithm)]; }

std::optional<Algorithm> find_algorithm(std::string_view name) {
  const auto position = find_word(name, algorithm_names);
  return position ? std::optional(as<Algorithm>(*position)) : std::nullopt;
}

Collective collective_of(const Call& call) {
  const bool v_form = is_v_or_w_form(call.function);
  switch (semantics(call.function).pattern) {
    case Pattern::bcast: return Collective::bcast;
    case Pattern::gather: return v_form ? Collective::gatherv : Collective::gather;
    case Pattern::scatter: return v_form ? Collective::scatterv : Collective::scatter;
    case Pattern::allgather: return v_form ? Collective::allgatherv : Collective::allgather;
    case Pattern::alltoall: return v_form ? Collective::alltoallv : Collective::alltoall;
    case Pattern::reduce: return Collective::reduce;
    case Pattern::allreduce: return Collective::allreduce;
    case Pattern::reduce_scatter: return Collective::reduce_scatter;
    case Pattern::scan:
    case Pattern::exscan: return Collective::scan;
    case Pattern::neighbour_allgather:
    case Pattern::neighbour_alltoall: return Collective::neighbour;
    default: return Collective::barrier;
  }
}

CollectiveShape shape_of(const Trace& trace, const Call& call, std::uint32_t ranks, double scale) {
  CollectiveShape shape{.collective = collective_of(call), .ranks = ranks, .function = call.function};
  if (sizes_are_private(shape.collective)) return shape;
  const bool receives = shape.collective == Collective::allgatherv || call.send.type == TypeId::none;
  const Side& side = receives ? call.receive : call.send;
  const double element = static_cast<double>(trace.types[side.type].size.count) * scale;
  if (side.counts == ListId::none) {
    shape.block = {scaled_count(static_cast<double>(side.count) * element)};
    shape.total = shape.block * ranks;
  } else {
    const List& counts = trace.lists[side.counts];
    shape.total = {scaled_count(std::accumulate(counts.begin(), counts.end(), 0.0) * element)};
    shape.block = {shape.total.count / ranks};
  }
  shape.elements = call.reduction == Reduction::user ? 1 : scaled_count(static_cast<double>(side.count) * scale);
  return shape;
}

// `use` lists algorithms, and between each two the size from which the second takes over.
CollectiveRules::Rule CollectiveRules::read_rule(TomlTable& table, Collective collective) {
  static constexpr std::array<std::string_view, 3> rank_classes{"any", "power-of-two", "even"};
  static constexpr std::array<std::string_view, 2> measures{"block", "total"};
  Rule rule;
  set_if(rule.ranks_below, table.count("ranks_below"));
  set_if(rule.from_call, table.count("from_call"));
  rule.ranks = as<RankClass>(table.choice("ranks", rank_classes).value_or(0));
  rule.by_total = table.choice("by", measures) == 1;
  const std::vector<std::string> entries = table.required("use", &TomlTable::scalars);
  if (entries.size() % 2 == 0)
    table.fail("use", R"('use' takes algorithms with sizes between: ["flat", 4096, "ring"])");
  for (std::size_t position = 0; position < entries.size(); position += 2) {
    rule.use.push_back(read_algorithm(table, entries[position], collective));
    if (position == 0) continue;
    const auto size = parse_bytes(entries[position - 1]);
    if (!size || (!rule.switch_at.empty() && size->count <= rule.switch_at.back())) {
      table.fail("use", fmt::format("{} is not a size above the one before it", in_quotes(entries[position - 1])));
    }
    rule.switch_at.push_back(size->count);
  }
  if (sizes_are_private(collective) && !rule.switch_at.empty()) {
    table.fail("use", fmt::format("the members of {} share no size to switch at", collective_keys[index(collective)]));
  }
  return rule;
}

void CollectiveRules::read(TomlTable& table) {
  set_if(finalize_waits, table.flag("finalize_waits"));
  set_if(disconnect_waits, table.flag("disconnect_waits"));
  for (std::size_t kind = 0; kind < collective_count; ++kind) {
    table.table(collective_keys[kind], [&](TomlTable& section) {
      section.own_source();
      set_if(sets_[kind].empty_waits, section.flag("empty_waits"));
      std::vector<Rule> rules;
      if (section.tables("rules", [&](TomlTable& row) { rules.push_back(read_rule(row, as<Collective>(kind))); })) {
        sets_[kind].rules = std::move(rules);
      }
    });
  }
}

const CollectiveRules::Rule* CollectiveRules::rule_for(Collective collective, std::uint32_t ranks,
                                                       std::uint64_t nth_rooted) const {
  for (const Rule& rule : sets_[index(collective)].rules) {
    if (rule.ranks == RankClass::power_of_two && !std::has_single_bit(ranks)) continue;
    if (rule.ranks == RankClass::even && ranks % 2 == 1) continue;
    if (ranks < rule.ranks_below && nth_rooted >= rule.from_call) return &rule;
  }
  return nullptr;
}

Algorithm CollectiveRules::choose(const CollectiveShape& shape) const {
  const bool empty = !sizes_are_private(shape.collective) && shape.total == Bytes{};
  if (empty && !sets_[index(shape.collective)].empty_waits) return Algorithm::none;
  const Rule* rule = rule_for(shape.collective, shape.ranks, shape.on_one_node ? shape.nth_rooted : 0);
  if (rule == nullptr) return hand_over(algorithms_for(shape.collective).front(), shape);
  const Bytes size = rule->by_total ? shape.total : shape.block;
  const auto passed = std::ranges::upper_bound(rule->switch_at, size.count) - rule->switch_at.begin();
  const Algorithm algorithm = hand_over(rule->use[static_cast<std::size_t>(passed)], shape);
  return algorithm == Algorithm::shared_cells && shape.last_alike < rule->from_call ? Algorithm::new_cells : algorithm;
}

std::vector<Bytes> CollectiveRules::switch_points(Collective collective, std::uint32_t ranks) const {
  std::vector<Bytes> points;
  for (const Rule* rule : {rule_for(collective, ranks, 0), rule_for(collective, ranks, UINT64_MAX)}) {
    if (rule == nullptr) continue;
    for (const std::uint64_t size : rule->switch_at)
      points.push_back({rule->by_total ? (size + ranks - 1) / ranks : size});
  }
  std::ranges::sort(points);
  points.erase(std::unique(points.begin(), points.end()), points.end());
  return points;
}

std::uint64_t CollectiveRules::calls_before_last_change() const {
  std::uint64_t calls = 0;
  for (const RuleSet& set : sets_) {
    for (const Rule& rule : set.rules) calls = std::max(calls, rule.from_call);
  }
  return calls;
}

}  // namespace mpirewind
