#include "sim/program/extrapolation/passes.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "sim/program/loops/period.hpp"
#include "traces/error.hpp"

namespace mpirewind::laws {
namespace {

// Eight calls for each of the 26 neighbours in a cube, and a few more.
constexpr std::size_t calls_to_neighbours_max = 256;

using Edge = std::pair<Symbol, Symbol>;
using Successors = std::map<Symbol, std::set<Symbol>>;

// The statements' symbols at one depth of their paths.
class Level {
 public:
  Level(const Recordings& recordings, std::size_t depth) : recordings_(&recordings), depth_(depth) {}

  bool is_statement(const Step* step) const { return depth_ + 1 >= (*recordings_)[step->statement].path.size(); }
  Symbol symbol(const Step* step) const {
    const std::vector<Symbol>& path = (*recordings_)[step->statement].path;
    return path[std::min(depth_, path.size() - 1)];
  }
  // Calls in a row under one function or inner loop are one visit to it.
  std::optional<Edge> edge(const Step* from, const Step* to) const {
    const Edge edge{symbol(from), symbol(to)};
    return edge.first != edge.second || is_statement(to) ? std::optional(edge) : std::nullopt;
  }

  Successors successors(const Stretches& stretches) const {
    Successors next;
    for (const Stretch& stretch : stretches) {
      const Step* last = nullptr;
      for (const Step* step : stretch.steps()) {
        if (last == nullptr) {
          next[symbol(step)];
        } else if (const auto taken = edge(last, step); taken && next[taken->first].insert(taken->second).second) {
          next[taken->second];
        }
        last = step;
      }
    }
    return next;
  }

 private:
  const Recordings* recordings_;
  std::size_t depth_;
};

// By at least one edge.
std::set<Symbol> reachable(const Successors& next, Symbol from, const std::set<Edge>& removed = {}) {
  std::set<Symbol> reached;
  for (std::vector<Symbol> open{from}; !open.empty();) {
    const Symbol symbol = open.back();
    open.pop_back();
    for (const Symbol further : next.at(symbol)) {
      if (!removed.contains({symbol, further}) && reached.insert(further).second) open.push_back(further);
    }
  }
  return reached;
}

// Those from where runs end to where runs begin, unless that is also the order in which runs first come to them. If
// that opens no cycle, those from anywhere.
std::set<Edge> edges_to_the_top(const Level& level, const Stretches& runs, bool has_inner_loops) {
  std::set<Symbol> tops;
  std::set<Symbol> bottoms;
  std::set<Edge> first_before;
  for (const Stretch& run : runs) {
    if (run.empty()) continue;
    tops.insert(level.symbol(run.steps().front()));
    bottoms.insert(level.symbol(run.steps().back()));
    std::set<Symbol> met;
    for (const Step* step : run.steps()) {
      const Symbol symbol = level.symbol(step);
      if (met.contains(symbol)) continue;
      for (const Symbol earlier : met) first_before.emplace(earlier, symbol);
      met.insert(symbol);
    }
  }
  const Successors next = level.successors(runs);
  std::set<Edge> back;
  for (const bool from_anywhere : {false, true}) {
    for (const auto& [from, successors] : next) {
      for (const Symbol to : successors) {
        const bool is_forward = first_before.contains({from, to}) && !first_before.contains({to, from});
        const bool goes_to_top = tops.contains(to) && (from_anywhere || bottoms.contains(from));
        if (!is_forward && (goes_to_top || !has_inner_loops)) back.emplace(from, to);
      }
    }
    const auto reaches_all = [&](const auto& entry) {
      return reachable(next, entry.first, back).size() == next.size();
    };
    if (!std::ranges::all_of(next, reaches_all)) return back;
  }
  for (const auto& [from, successors] : next) {
    for (const Symbol to : successors) {
      if (tops.contains(to)) back.emplace(from, to);
    }
  }
  return back;
}

std::size_t repetitions_in(const Stretch& run) {
  std::map<std::tuple<StatementId, std::int64_t, std::int64_t>, std::uint64_t> numbers;
  std::vector<std::uint64_t> calls;
  for (const Step* step : run.steps()) {
    const std::tuple key(step->statement, step->values.number(Field::destination), step->values.number(Field::source));
    calls.push_back(numbers.try_emplace(key, numbers.size()).first->second);
  }
  const std::size_t period = period_of(calls, calls.size()).value_or(calls.size());
  return calls.size() % period == 0 ? calls.size() / period : 1;
}

std::optional<Passes> passes_by_distance(const Stretches& runs, Handle comm, bool doubles) {
  Passes passes;
  for (const Stretch& run : runs) {
    const Member own = run.situation(comm).local;
    std::vector<std::size_t> ends(tree_depth(own.size), run.end);
    std::size_t pass = 0;
    for (std::size_t at = run.begin; at < run.end; ++at) {
      const std::int64_t peer = run.record->steps[at]->values.partner();
      if (peer < 0) continue;
      const auto distance = static_cast<std::uint64_t>(std::abs(peer - own.rank));
      const auto exponent = static_cast<std::size_t>(std::countr_zero(distance));
      if (!std::has_single_bit(distance) || exponent >= ends.size()) return std::nullopt;
      const std::size_t its_pass = doubles ? exponent : ends.size() - 1 - exponent;
      if (its_pass < pass) return std::nullopt;
      for (; pass < its_pass; ++pass) ends[pass] = at;
    }
    if (ends.empty() && !run.empty()) return std::nullopt;
    passes.add(run, ends);
  }
  return passes;
}

// Takes the runs apart call by call, with the neighbours of one layout.
class NeighbourWalk {
 public:
  NeighbourWalk(Stretches runs, std::vector<Situation> situations)
      : left_(std::move(runs)), situations_(std::move(situations)) {
    for (std::size_t run = 0; run < left_.size(); ++run) {
      if (!left_[run].empty()) all_.push_back(run);
    }
  }

  std::optional<std::vector<Stretches>> along(const Terms& neighbours) {
    std::vector<Stretches> calls;
    while (!std::ranges::all_of(left_, &Stretch::empty)) {
      makers_ = next_makers(neighbours);
      if (makers_.empty()) return std::nullopt;
      Stretches& call = calls.emplace_back(left_);
      for (Stretch& stretch : call) stretch.end = stretch.begin;
      for (const std::size_t run : makers_) call[run].end = ++left_[run].begin;
    }
    return calls;
  }

 private:
  using Runs = std::vector<std::size_t>;

  const Step& next_of(std::size_t run) const { return *left_[run].steps().front(); }

  bool are_at_one_statement(const Runs& runs) const {
    return !runs.empty() && std::ranges::all_of(runs, [&](std::size_t run) {
      return !left_[run].empty() && next_of(run).statement == next_of(runs.front()).statement;
    });
  }

  // The runs that have this neighbour, if the next call of each is for it.
  Runs callers_of(const Term& neighbour) const {
    Runs runs;
    for (const std::size_t run : all_) {
      const std::int64_t peer = neighbour(situations_[run]);
      if (peer == nobody) continue;
      if (left_[run].empty() || next_of(run).values.partner() != peer) return {};
      runs.push_back(run);
    }
    return are_at_one_statement(runs) ? runs : Runs();
  }

  // A call without a peer is made by all, or by those that made the one before.
  Runs next_makers(const Terms& neighbours) const {
    const auto has_no_peer = [&](std::size_t run) { return next_of(run).values.partner() < 0; };
    for (const Runs* runs : {&all_, &makers_}) {
      if (are_at_one_statement(*runs) && std::ranges::any_of(*runs, has_no_peer)) return *runs;
    }
    Runs most;
    for (const Term& neighbour : neighbours) {
      if (Runs runs = callers_of(neighbour); runs.size() > most.size()) most = std::move(runs);
    }
    return most;
  }

  Stretches left_;
  std::vector<Situation> situations_;
  Runs all_;  // that make any call
  Runs makers_;
};

}  // namespace

std::vector<Part> parts_of(const Recordings& recordings, const Stretches& stretches, std::size_t level) {
  const Level symbols(recordings, level);
  const Successors next = symbols.successors(stretches);
  std::map<Symbol, std::set<Symbol>> later;
  std::vector<Symbol> order;
  for (const auto& [symbol, successors] : next) {
    later[symbol] = reachable(next, symbol);
    order.push_back(symbol);
  }
  // What comes earlier reaches more.
  std::ranges::stable_sort(order, std::greater(),
                           [&](Symbol symbol) { return later[symbol].size() + 1 - later[symbol].count(symbol); });
  std::vector<Part> parts;
  std::map<Symbol, std::size_t> part_of;
  for (const Symbol symbol : order) {
    if (!part_of.try_emplace(symbol, parts.size()).second) continue;
    for (const Symbol other : later[symbol]) {
      if (later[other].contains(symbol)) part_of[other] = parts.size();
    }
    parts.push_back({.is_loop = later[symbol].contains(symbol)});
  }
  for (Stretch rest : stretches) {
    for (std::size_t number = 0; number < parts.size(); ++number) {
      Stretch& own = parts[number].stretches.emplace_back(rest);
      while (!rest.empty() && part_of[symbols.symbol(rest.steps().front())] == number) ++rest.begin;
      own.end = rest.begin;
      if (!own.empty())
        parts[number].is_statement = !parts[number].is_loop && symbols.is_statement(own.steps().front());
    }
    ensure(rest.empty(), "the parts of a stretch come in one order");
  }
  return parts;
}

void Passes::add(const Stretch& run, const std::vector<std::size_t>& ends) {
  counts.push_back(std::ssize(ends));
  for (std::int64_t pass = 0; pass < counts.back(); ++pass)
    bodies.push_back({run.record, pass == 0 ? run.begin : ends[pass - 1], ends[pass],
                      entering(run.counters, {pass, counts.back()})});
}

Passes passes_by_statements(const Recordings& recordings, const Stretches& runs, std::size_t level,
                            bool has_inner_loops) {
  const Level symbols(recordings, level);
  const std::set<Edge> back = edges_to_the_top(symbols, runs, has_inner_loops);
  Passes passes;
  for (const Stretch& run : runs) {
    std::vector<std::size_t> ends;
    for (std::size_t at = run.begin + 1; at < run.end; ++at) {
      const std::optional<Edge> edge = symbols.edge(run.record->steps[at - 1], run.record->steps[at]);
      if (edge && back.contains(*edge)) ends.push_back(at);
    }
    if (!run.empty()) ends.push_back(run.end);
    passes.add(run, ends);
  }
  return passes;
}

std::optional<Passes> passes_by_repetition(const Stretches& runs, bool by_recording) {
  const auto group_of = [&](const Stretch& run) {
    List group{run.record->recording};
    for (const Counter& counter : run.counters) group.push_back(counter.at);
    return by_recording ? group : List();
  };
  std::map<List, std::size_t> counts;
  for (const Stretch& run : runs) {
    std::size_t& count = counts[group_of(run)];
    if (!run.empty() && count != 1) count = std::gcd(count, repetitions_in(run));
  }
  if (std::ranges::none_of(counts, [](const auto& entry) { return entry.second > 1; })) return std::nullopt;
  Passes passes;
  for (const Stretch& run : runs) {
    const std::size_t count = counts[group_of(run)];
    std::vector<std::size_t> ends;
    for (std::size_t pass = 1; pass <= count; ++pass) ends.push_back(run.begin + run.size() / count * pass);
    passes.add(run, ends);
  }
  return passes;
}

std::optional<Passes> passes_by_distance(const Stretches& runs, Handle comm) {
  const auto has_peer = [](const Stretch& run) {
    return std::ranges::any_of(run.steps(), [](const Step* step) { return step->values.partner() >= 0; });
  };
  if (std::ranges::none_of(runs, has_peer)) return std::nullopt;
  for (const bool doubles : {true, false}) {
    std::optional<Passes> passes = passes_by_distance(runs, comm, doubles);
    const auto has_calls = [](const Stretch& stretch) { return !stretch.empty(); };
    // A reading that divides no run explains nothing.
    if (passes && std::ranges::count_if(passes->bodies, has_calls) > std::ranges::count_if(runs, has_calls))
      return passes;
  }
  return std::nullopt;
}

std::optional<std::vector<Stretches>> calls_by_neighbour(const Stretches& runs, Handle comm,
                                                         const Vocabulary& vocabulary) {
  std::vector<Situation> situations;
  for (const Stretch& run : runs) {
    if (run.size() > calls_to_neighbours_max) return std::nullopt;
    situations.push_back(run.situation(comm));
  }
  for (const Terms& neighbours : vocabulary.neighbourhoods) {
    if (auto calls = NeighbourWalk(runs, situations).along(neighbours)) return calls;
  }
  return std::nullopt;
}

}  // namespace mpirewind::laws
