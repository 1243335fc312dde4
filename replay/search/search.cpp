#include "replay/search/search.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <set>
#include <unordered_map>
#include <utility>

#include "models/random.hpp"
#include "replay/search/explorer.hpp"
#include "replay/search/sampling.hpp"
#include "sim/run/run.hpp"
#include "sim/run/strategies/as_recorded.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

// The default budget grows with the trace, so that a long one is searched as thoroughly as a short one.
constexpr std::uint64_t base_budget = 30'000'000;
constexpr std::uint64_t budget_per_call = 20;
constexpr std::uint64_t default_budget_max = 200'000'000;
// Less than this, in machine footprints, does not get a checkpoint past its first alternatives.
constexpr std::uint64_t useful_share = 64;

// Of the budget and the time, before the rest goes to sampling.
constexpr std::uint32_t systematic_eighths = 7;
// A sampled call is scheduled on its own, which costs about this many steps.
constexpr std::uint64_t sampled_call_cost = 2;
constexpr std::size_t sampled_batch_max = 96;

struct Task {
  std::size_t checkpoint = 0;
  std::uint64_t tried = 0;  // the largest budget that was not enough
  SearchYield latest{.exhaustive = false};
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
      : space_(space), baseline_(baseline), limits_(limits), budget_(budget), workers_(space, limits.jobs) {}

  // Shares out what is left of the budget, again and again, among the tasks that are not done.
  void explore_all(std::deque<Task> tasks) {
    task_count_ = tasks.size();
    phase_ = limits_.part(systematic_eighths);
    while (!tasks.empty() && keep_going(0)) {
      const std::uint64_t allowed = budget_ / 8 * systematic_eighths + budget_ % 8;
      const std::uint64_t left = allowed - std::min(allowed, total_.steps);
      const std::uint64_t useful =
          useful_share * baseline_.checkpoints[tasks.front().checkpoint].path.machine.footprint();
      const std::uint64_t share = std::max({left / tasks.size(), std::min(useful, left), 2 * tasks.front().tried});
      if (share == 0 || share > left) {
        if (!is_open_ended()) break;
        budget_ *= 2;
        continue;
      }
      for (SearchYield& yield : explore_first(tasks, std::min<std::size_t>(tasks.size(), left / share), share)) {
        Task task = std::move(tasks.front());
        tasks.pop_front();
        total_.steps += yield.steps;
        // One that the clock has stopped may not have come as far as the attempt before it.
        if (yield.exhaustive || yield.steps >= task.latest.steps) task = {task.checkpoint, share, std::move(yield)};
        task.latest.exhaustive ? close(task) : tasks.push_back(std::move(task));
      }
    }
    if (tasks.empty()) return;
    using enum Coverage::Shortfall::Bound;
    coverage_.shortfall = {task_count_ - tasks.size(), task_count_,
                           interrupted_              ? interruption
                           : phase_.is_out_of_time() ? time_limit
                                                     : budget};
    for (const Task& task : tasks) {
      close(task);
      note_unsearched(task);
    }
  }

  // The runs of all shards together have consecutive numbers.
  void sample(std::uint64_t seed) {
    phase_ = limits_;
    const std::uint64_t cost =
        sampled_call_cost * baseline_.calls + baseline_.listing_steps + space_.program.trace().threads.size();
    const std::uint64_t planned = is_open_ended() ? UINT64_MAX / 2 / limits_.shards : budget_ / 8 / cost;
    std::uint64_t runs = 0;
    while (runs < planned && keep_going(0)) {
      std::vector<SearchYield> yields(std::min<std::uint64_t>(planned - runs, sampled_batch_max));
      workers_.for_each(yields.size(), [&](Worker& worker, std::size_t nth) {
        if (keep_going(cost))
          yields[nth] = sample_run(worker, baseline_.calls, seed, limits_.shard * planned + runs + nth);
      });
      for (const SearchYield& yield : yields) {
        if (yield.schedules == 0) break;
        total_.sightings.join(yield.sightings);
        ++runs;
      }
    }
    total_.steps += runs * cost;
    total_.schedules += runs;
    const std::vector<double> chances = miss_chances(runs, space_.program.trace().threads.size(), baseline_.calls);
    if (chances.front() < 1) coverage_.sample = {runs, chances};
  }

  const SearchYield& total() const { return total_; }
  const Coverage& coverage() const { return coverage_; }

 private:
  bool is_open_ended() const { return limits_.time_limit && !limits_.budget; }

  void close(const Task& task) {
    total_.schedules += task.latest.schedules;
    total_.sightings.join(task.latest.sightings);
  }

  void note_unsearched(const Task& task) {
    const auto steps_at = [&](std::size_t checkpoint) {
      return checkpoint < baseline_.checkpoints.size() ? baseline_.checkpoints[checkpoint].path.machine.steps()
                                                       : UINT64_MAX;
    };
    for (const auto& [site, asking] : baseline_.asked) {
      if (asking.last >= steps_at(task.checkpoint) && asking.first <= steps_at(task.checkpoint + 1))
        note_unsearched(site, asking.call);
    }
    for (const auto& [site, call] : task.latest.open_sites) note_unsearched(site, call);
  }

  void note_unsearched(std::uint64_t site, EventRef call) {
    if (unsearched_.insert(site).second) coverage_.unsearched.insert(place_key(space_.program.trace(), call));
  }

  // Any worker may ask.
  bool keep_going(std::uint64_t more_steps) {
    const std::scoped_lock lock(mutex_);
    reported_ += more_steps;
    const double share = static_cast<double>(reported_) / static_cast<double>(budget_ + 1);
    interrupted_ |= limits_.progress && !limits_.progress(std::min(share, 1.0));
    return !interrupted_ && !phase_.is_out_of_time();
  }

  // Tasks share nothing, so each can have a core. Where there are too few for that, each gets all in turn.
  std::vector<SearchYield> explore_first(const std::deque<Task>& tasks, std::size_t count, std::uint64_t share) {
    std::vector<SearchYield> yields(count, SearchYield{.exhaustive = false});
    const std::function<bool(std::uint64_t)> may_go_on = [this](std::uint64_t steps) { return keep_going(steps); };
    const auto run = [&](Worker& worker, std::size_t nth, Workers* helpers) {
      if (keep_going(0)) yields[nth] = explore({baseline_, tasks[nth].checkpoint, share, may_go_on}, worker, helpers);
    };
    if (count >= 4 * std::size_t{workers_.jobs()}) {
      workers_.for_each(count, [&](Worker& worker, std::size_t nth) { run(worker, nth, nullptr); });
    } else {
      for (std::size_t nth = 0; nth < count; ++nth) run(workers_.first(), nth, &workers_);
    }
    return yields;
  }

  const SearchSpace& space_;
  const Baseline& baseline_;
  const SearchLimits& limits_;
  SearchLimits phase_;
  std::uint64_t budget_;
  Workers workers_;
  SearchYield total_;
  Coverage coverage_;
  std::set<std::uint64_t> unsearched_;
  std::size_t task_count_ = 0;
  std::mutex mutex_;
  std::uint64_t reported_ = 0;
  bool interrupted_ = false;
};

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
  const Baseline baseline =
      run_baseline(space, usual, [&] { return !limits.is_out_of_time() && (!limits.progress || limits.progress(0)); });
  const std::uint64_t seed = setup.what_if.seed.value_or(0);
  Sightings sightings = baseline.yield.sightings;
  SearchResult result{.has_baseline = baseline.yield.exhaustive};
  if (!baseline.checkpoints.empty()) {
    BudgetScheduler scheduler(space, baseline, limits, limits.budget.value_or(usual));
    scheduler.explore_all(tasks_in_order(baseline, seed, limits));
    if (scheduler.coverage().shortfall) scheduler.sample(seed);
    sightings.join(scheduler.total().sightings);
    result.coverage = scheduler.coverage();
    result.coverage.schedules = scheduler.total().schedules;
    result.coverage.steps = scheduler.total().steps;
  }
  if (!result.has_baseline && !result.coverage.shortfall) {
    using enum Coverage::Shortfall::Bound;
    result.coverage.shortfall = {0, 1, limits.is_out_of_time() ? time_limit : interruption};
  }
  // Every shard has run the same baseline.
  result.coverage.schedules += limits.shard == 0 ? 1 : 0;
  result.coverage.baseline_steps = baseline.yield.steps;
  result.coverage.steps += baseline.yield.steps;
  result.failures = sightings.routes(Sighting::Sort::failure);
  result.leads = sightings.routes(Sighting::Sort::lead);
  result.variations = sightings.routes(Sighting::Sort::variation);
  return result;
}

}  // namespace mpirewind
