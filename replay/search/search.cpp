#include "replay/search/search.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "models/random.hpp"
#include "replay/search/explorer.hpp"
#include "replay/search/unknowns.hpp"
#include "sim/run/child_process.hpp"
#include "sim/run/child_result.hpp"
#include "sim/run/run.hpp"
#include "sim/run/strategies/as_recorded.hpp"

namespace mpirewind {
namespace {

// The default budget grows with the trace, so that a long one is searched as thoroughly as a short one.
constexpr std::uint64_t base_budget = 30'000'000;
constexpr std::uint64_t budget_per_call = 20;
constexpr std::uint64_t default_budget_max = 200'000'000;
// Less than this, in machine footprints, does not get a checkpoint past its first alternatives.
constexpr std::uint64_t useful_share = 64;

// The surer route is the better, then the one with fewer other answers, then the one that leaves the recording later.
auto rank_of_route(const Route& route) {
  const auto first = std::ranges::find_if_not(route.choices, is_relaxation);
  const auto answers = std::ssize(route.choices) - std::ranges::count_if(route.choices, is_relaxation);
  const Position earliness = first == route.choices.end() ? 0 : ~first->event.position;
  return std::tuple(route.fidelity, answers, earliness, route.choices.size());
}

void keep_best(std::map<std::uint64_t, Route>& kept, const std::map<std::uint64_t, Route>& more) {
  for (const auto& [key, route] : more) {
    const auto [entry, added] = kept.try_emplace(key, route);
    if (!added && rank_of_route(route) < rank_of_route(entry->second)) entry->second = route;
  }
}

struct Task {
  std::size_t checkpoint = 0;
  std::uint64_t tried = 0;  // the largest budget that was not enough
  SearchYield latest;
};

// Each situation gets a turn before any gets a second, and within one the order is drawn, so that neither the start of
// the trace nor its busiest loop uses up the budget.
std::deque<Task> tasks_in_order(const Baseline& baseline, std::uint64_t seed, const SearchLimits& limits) {
  Random random(seed);
  std::vector<std::pair<std::uint64_t, std::size_t>> order;
  for (std::size_t checkpoint = 0; checkpoint < baseline.checkpoints.size(); ++checkpoint)
    order.emplace_back(random.next(), checkpoint);
  std::sort(order.begin(), order.end());
  std::unordered_map<std::uint64_t, std::uint64_t> turns;
  for (auto& [turn, checkpoint] : order) turn = turns[baseline.checkpoints[checkpoint].situation]++;
  std::stable_sort(order.begin(), order.end(),
                   [](const auto& one, const auto& other) { return one.first < other.first; });
  std::deque<Task> tasks;
  for (std::size_t nth = limits.shard; nth < order.size(); nth += limits.shards) tasks.push_back({order[nth].second});
  return tasks;
}

class BudgetScheduler {
 public:
  BudgetScheduler(const SearchSpace& space, const Baseline& baseline, const SearchLimits& limits, std::uint64_t budget)
      : space_(space), baseline_(baseline), limits_(limits), budget_(budget), total_(baseline.yield) {
    total_.steps = 0;
  }

  // Shares out what is left of the budget, again and again, among the tasks that are not done.
  void run(std::deque<Task> tasks) {
    task_count_ = tasks.size();
    while (!tasks.empty() && keep_going(0)) {
      const std::uint64_t left = budget_ - std::min(budget_, total_.steps);
      const std::uint64_t useful =
          useful_share * baseline_.checkpoints[tasks.front().checkpoint].path.machine.footprint();
      const std::uint64_t share = std::max({left / tasks.size(), std::min(useful, left), 2 * tasks.front().tried});
      if (share == 0 || share > left) {
        if (limits_.budget || !limits_.time_limit) break;
        budget_ *= 2;
        continue;
      }
      const auto count = std::min<std::size_t>(tasks.size(), left / share);
      for (SearchYield& yield : explore_first(tasks, count, share)) {
        Task task{tasks.front().checkpoint, share, std::move(yield)};
        tasks.pop_front();
        keep_best(total_.failures, task.latest.failures);
        keep_best(total_.leads, task.latest.leads);
        keep_best(total_.variations, task.latest.variations);
        total_.steps += task.latest.steps;
        task.latest.exhaustive ? close(task) : tasks.push_back(std::move(task));
      }
    }
    unfinished_ = tasks.size();
    for (const Task& task : tasks) close(task);
  }

  const SearchYield& total() const { return total_; }

  std::optional<Coverage::Shortfall> shortfall() const {
    using enum Coverage::Shortfall::Bound;
    if (unfinished_ == 0) return std::nullopt;
    return Coverage::Shortfall{task_count_ - unfinished_, task_count_,
                               interrupted_    ? interruption
                               : out_of_time() ? time_limit
                                               : budget};
  }

 private:
  void close(const Task& task) {
    total_.schedules += task.latest.schedules;
    total_.lead_count += task.latest.lead_count;
  }

  bool out_of_time() const {
    return limits_.time_limit && std::chrono::steady_clock::now() - started_ >= *limits_.time_limit;
  }

  bool keep_going(std::uint64_t unbooked) {
    const double share = static_cast<double>(total_.steps + unbooked) / static_cast<double>(budget_ + 1);
    interrupted_ |= limits_.progress && !limits_.progress(std::min(share, 1.0));
    return !interrupted_ && !out_of_time();
  }

  std::vector<SearchYield> explore_lane(const std::deque<Task>& tasks, std::size_t count, std::uint64_t share,
                                        std::size_t lane, std::size_t lanes) {
    std::vector<SearchYield> yields;
    std::uint64_t spent = 0;
    for (std::size_t nth = lane; nth < count; nth += lanes) {
      yields.push_back(explore(space_, baseline_, tasks[nth].checkpoint, share,
                               [&](std::uint64_t steps) { return keep_going((spent + steps) * lanes); }));
      spent += yields.back().steps;
    }
    return yields;
  }

  // Tasks share nothing, so it does not matter which process runs which. Processes, as reading a trace fills caches.
  std::vector<SearchYield> explore_first(const std::deque<Task>& tasks, std::size_t count, std::uint64_t share) {
    const std::size_t lanes = std::clamp<std::size_t>(limits_.jobs, 1, count);
    std::deque<ChildProcess> children;
    for (std::size_t lane = 1; lane < lanes; ++lane)
      children.emplace_back([&] { return pack(explore_lane(tasks, count, share, lane, lanes)); });
    std::vector<SearchYield> yields(count);
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      std::size_t nth = lane;
      for (SearchYield& yield : lane == 0 ? explore_lane(tasks, count, share, 0, lanes)
                                          : unpack<std::vector<SearchYield>>(children[lane - 1].result()))
        yields[std::exchange(nth, nth + lanes)] = std::move(yield);
    }
    keep_going(0);
    return yields;
  }

  const SearchSpace& space_;
  const Baseline& baseline_;
  const SearchLimits& limits_;
  std::uint64_t budget_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  SearchYield total_;
  std::size_t task_count_ = 0;
  std::size_t unfinished_ = 0;
  bool interrupted_ = false;
};

std::vector<Route> best_first(const std::map<std::uint64_t, Route>& found) {
  std::vector<Route> routes;
  routes.reserve(found.size());
  for (const auto& [key, route] : found) routes.push_back(route);
  std::ranges::stable_sort(routes, {}, rank_of_route);
  return routes;
}

SearchResult sum_up(const Program& program, const SearchYield& yield, std::optional<Coverage::Shortfall> shortfall) {
  Unknowns unknowns = unknowns_of(program);
  SearchResult result{{yield.schedules, yield.steps, yield.lead_count + unknowns.count},
                      best_first(yield.failures),
                      best_first(yield.leads)};
  std::map<std::uint64_t, Route> variations = yield.variations;
  std::erase_if(variations, [&](const auto& site) { return yield.leads.contains(site.first); });
  for (Route& route : best_first(variations)) result.leads.push_back(std::move(route));
  result.coverage.searched = true;
  result.coverage.shortfall = shortfall;
  result.coverage.assumes_same_calls = !variations.empty();
  result.coverage.unknowns = std::move(unknowns.kinds);
  if (yield.lead_count > 0)
    result.coverage.unknowns.insert(result.coverage.unknowns.begin(), Coverage::Unknown::branches);
  return result;
}

Inboxes inboxes_of(const Program& program) {
  Inboxes inboxes;
  if (!program.trace().census.wildcards) return inboxes;
  AsRecorded strategy;
  run({program, strategy, {}, {&inboxes}});
  return inboxes;
}

}  // namespace

SearchResult search(const Program& program, const Setup& setup, const SearchLimits& limits) {
  const Inboxes inboxes = inboxes_of(program);
  const SearchSpace space{program, setup.chosen, setup.placement, inboxes};
  const std::uint64_t usual =
      std::min(base_budget + budget_per_call * program.trace().census.calls, default_budget_max);
  const Baseline baseline = run_baseline(space, usual);
  BudgetScheduler campaign(space, baseline, limits, limits.budget.value_or(usual));
  campaign.run(tasks_in_order(baseline, setup.what_if.seed.value_or(0), limits));
  SearchResult result = sum_up(program, campaign.total(), campaign.shortfall());
  result.coverage.steps += baseline.yield.steps;
  return result;
}

SearchResult sole_schedule(const Program& program, std::uint64_t steps) {
  return sum_up(program, {.schedules = 1, .steps = steps}, std::nullopt);
}

}  // namespace mpirewind
