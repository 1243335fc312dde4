#include "replay/search/explorer.hpp"

#include <algorithm>
#include <deque>
#include <memory>
#include <unordered_map>
#include <utility>

#include "replay/search/branching.hpp"
#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

// In units of Machine::footprint(). Past the first, the search goes deep first; past the second, it drops branches.
constexpr std::size_t wide_frontier_max = 300'000;
constexpr std::size_t frontier_max = 900'000;
// The same units. A path that has forked off this much is booked before it goes on.
constexpr std::size_t unbooked_forks_max = 2'000;
constexpr std::size_t remembered_states_max = 4'000'000;
constexpr std::size_t batch_max = 256;

struct Visit {
  std::uint64_t state = 0;
  std::uint64_t with_sleep_set = 0;
  Fidelity fidelity = Fidelity::exact;
};

Visit visit_of(const SearchNode& node) {
  const auto hash_choice = [](const Choice& choice) {
    return hash_of(choice.freedom, choice.event.thread, choice.event.position, choice.part, choice.answer);
  };
  const std::uint64_t state = node.path.machine.fingerprint();
  Visit visit{state, state, node.path.machine.fidelity()};
  for (const Postponed& postponed : node.sleep_set.postponed) {
    for (const Option& option : postponed.question.options)
      visit.with_sleep_set += hash_choice(postponed.question.with(option.answer));
  }
  for (const Choice& refused : node.sleep_set.refused) visit.with_sleep_set += hash_choice(refused);
  return visit;
}

// A state at which moves were left for later.
struct Fork {
  SearchNode node;
  std::vector<Move> moves;
  std::size_t untaken = 0;
};

// What happens on a path up to its next state.
struct Leg {
  std::uint64_t steps = 0;
  std::vector<Sighting> sightings;
  std::vector<std::shared_ptr<Fork>> forks;
  std::optional<Visit> visit;  // nothing if the path ends
  bool is_schedule = true;     // false if it ends because a sibling covers the rest
};

struct Followed {
  std::vector<Leg> legs;
  std::optional<SearchNode> rest;  // if it stopped only to be booked
};

class Explorer {
 public:
  Explorer(const Exploration& exploration, Worker& worker, Workers* helpers)
      : task_(exploration), worker_(worker), helpers_(helpers) {}

  SearchYield run() && {
    SearchNode root{task_.baseline.checkpoints[task_.checkpoint].path, {.may_relax = worker_.space().library.portable}};
    book(follow(std::move(root), std::nullopt, worker_));
    while (!frontier_.empty() && !is_stopped_) follow_batch();
    for (const Branch& branch : frontier_) leave_open(branch.move());
    yield_.exhaustive &= !is_stopped_;
    report_steps();
    return std::move(yield_);
  }

 private:
  struct Branch {
    std::shared_ptr<Fork> fork;
    std::size_t number = 0;

    const Move& move() const { return fork->moves[number]; }
  };

  void follow_batch() {
    const bool deep = frontier_size_ > wide_frontier_max;
    std::vector<Branch> batch;
    for (std::size_t size = 0; !frontier_.empty() && batch.size() < batch_max && size < wide_frontier_max / 4;) {
      batch.push_back(std::move(deep ? frontier_.back() : frontier_.front()));
      deep ? frontier_.pop_back() : frontier_.pop_front();
      size += batch.back().fork->node.path.machine.footprint();
    }
    std::vector<Followed> ahead(helpers_ != nullptr && helpers_->jobs() > 1 ? batch.size() : 0);
    if (!ahead.empty()) {
      helpers_->for_each(batch.size(), [&](Worker& worker, std::size_t nth) {
        ahead[nth] = follow(batch[nth].fork->node, batch[nth].move(), worker);
      });
    }
    for (std::size_t nth = 0; nth < batch.size(); ++nth) {
      Fork& fork = *batch[nth].fork;
      if (--fork.untaken == 0) frontier_size_ -= fork.node.path.machine.footprint();
      if (!is_stopped_) book(ahead.empty() ? follow(fork.node, batch[nth].move(), worker_) : std::move(ahead[nth]));
      if (is_stopped_) leave_open(batch[nth].move());
    }
  }

  // Takes the first move at each stop. It changes nothing of the explorer, so several can run at once.
  Followed follow(SearchNode node, std::optional<Move> move, Worker& worker) const {
    SearchStrategy& driver = worker.driver();
    worker.adopt(node.path);
    driver.limit_steps(driver.steps() + task_.budget - yield_.steps + 1);
    Followed followed;
    for (std::size_t forked = 0; forked < unbooked_forks_max;) {
      Leg& leg = followed.legs.emplace_back();
      const std::uint64_t before = driver.steps();
      if (move) driver.charge(node.path.machine.footprint());
      const bool moved = move && apply(node, *std::exchange(move, std::nullopt), worker);
      if ((moved || move_on(node, leg, worker)) && driver.advance(node.path)) leg.visit = visit_of(node);
      leg.steps = driver.steps() - before;
      leg.sightings = driver.take_sightings();
      if (!leg.visit || !is_new(*leg.visit)) return followed;
      forked += 1 + leg.forks.size() * node.path.machine.footprint();
    }
    followed.rest = std::move(node);
    return followed;
  }

  // False if the path is over.
  static bool move_on(SearchNode& node, Leg& leg, Worker& worker) {
    SearchStrategy& driver = worker.driver();
    const std::vector<Question> open = searchable_questions(node.path.machine);
    for (const Question& question : open) driver.charge(cost_of_listing(question));
    while (!driver.is_out_of_steps()) {
      driver.charge(2 + node.path.machine.footprint() / 2);
      if (open.empty()) return driver.pass_standstill(node.path);
      std::vector<Move> moves = moves_at(node, open, worker);
      leg.is_schedule = !moves.empty();
      if (moves.empty()) break;
      Move first = moves.front();
      if (moves.size() > 1) {
        driver.charge(node.path.machine.footprint() + moves.size());
        leg.forks.push_back(std::make_shared<Fork>(Fork{node, std::move(moves)}));
      }
      if (apply(node, std::move(first), worker)) return true;
    }
    return false;
  }

  // A state that was met with an empty sleep set, and no less surely, has all the futures of this one.
  bool is_new(const Visit& visit) const {
    const auto was_met = [&](std::uint64_t key) {
      const auto found = met_.find(key);
      return found != met_.end() && found->second <= visit.fidelity;
    };
    return !task_.baseline.reached.contains(visit.state) && !was_met(visit.state) &&
           (visit.with_sleep_set == visit.state || !was_met(visit.with_sleep_set));
  }

  void book(Followed followed) {
    while (std::ranges::all_of(followed.legs, [this](Leg& leg) { return book(leg); }) && followed.rest)
      followed = follow(*std::move(followed.rest), std::nullopt, worker_);
  }

  // Whether its path goes on.
  bool book(Leg& leg) {
    is_stopped_ = leg.steps > task_.budget - yield_.steps;
    yield_.steps = std::min(yield_.steps + leg.steps, task_.budget);
    if (!is_stopped_ && yield_.steps - reported_ >= steps_between_calls) is_stopped_ = !report_steps();
    if (is_stopped_) return false;
    for (Sighting& sighting : leg.sightings) yield_.sightings.add(std::move(sighting));
    for (const std::shared_ptr<Fork>& fork : leg.forks) branch_off(fork);
    const bool goes_on = leg.visit && is_new(*leg.visit);
    if (goes_on && met_.size() < remembered_states_max) met_[leg.visit->with_sleep_set] = leg.visit->fidelity;
    if (!goes_on && leg.is_schedule) ++yield_.schedules;
    return goes_on;
  }

  bool report_steps() {
    const std::uint64_t before = std::exchange(reported_, yield_.steps);
    return task_.keep_going(yield_.steps - before);
  }

  void branch_off(const std::shared_ptr<Fork>& fork) {
    if (frontier_size_ > frontier_max) return leave_open(fork->moves.back());
    frontier_size_ += fork->node.path.machine.footprint();
    fork->untaken = fork->moves.size() - 1;
    for (std::size_t nth = 1; nth < fork->moves.size(); ++nth) frontier_.push_back({fork, nth});
  }

  void leave_open(const Move& move) {
    yield_.exhaustive = false;
    if (!is_relaxation(move.choice))
      yield_.open_sites.try_emplace(site_key(worker_.space().program.call(move.choice.event)), move.choice.event);
  }

  const Exploration& task_;
  Worker& worker_;
  Workers* helpers_;
  SearchYield yield_;
  std::deque<Branch> frontier_;
  std::size_t frontier_size_ = 0;
  std::unordered_map<std::uint64_t, Fidelity> met_;
  std::uint64_t reported_ = 0;  // steps
  bool is_stopped_ = false;
};

}  // namespace

SearchYield explore(const Exploration& exploration, Worker& worker, Workers* helpers) {
  return Explorer(exploration, worker, helpers).run();
}

}  // namespace mpirewind
