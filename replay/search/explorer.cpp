#include "replay/search/explorer.hpp"

#include <algorithm>
#include <deque>
#include <memory>
#include <unordered_map>

#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

// In units of Machine::footprint(). Past the first, the search goes deep first; past the second, it drops branches.
constexpr std::size_t wide_frontier_max = 300'000;
constexpr std::size_t frontier_max = 900'000;
constexpr std::size_t remembered_states_max = 4'000'000;
constexpr std::uint64_t look_ahead_min = 512;
constexpr std::uint64_t steps_between_calls = 1U << 16U;

struct SearchNode {
  Walk walk;
  Restraints restraints;
};

struct Turn {
  enum class Way : std::uint8_t { take, postpone, refuse };

  Way way = Way::take;
  Choice choice;
  Postponed postponed;
};

std::uint64_t hash_choice(const Choice& choice) {
  return hash_of(choice.freedom, choice.event.thread, choice.event.position, choice.part, choice.answer);
}

// Programs that lean on an order mostly lean on the lowest rank coming first or the highest last.
std::int64_t farthest_answer(const OpenQuestion& question) {
  const auto distance = [&](std::int64_t answer) { return std::abs(answer - question.recorded.value_or(0)); };
  return *std::max_element(question.answers.begin(), question.answers.end(),
                           [&](std::int64_t one, std::int64_t other) { return distance(one) < distance(other); });
}

class Explorer {
 public:
  Explorer(const SearchSpace& space, const Baseline& baseline, const std::function<bool(std::uint64_t)>& keep_going)
      : space_(space), baseline_(baseline), keep_going_(keep_going), driver_(space) {}

  SearchYield run(const Checkpoint& checkpoint, std::uint64_t budget) {
    driver_.limit_steps(budget);
    SearchNode root{checkpoint.walk, {.may_relax = space_.library.portable}};
    root.walk.trail = TrailId::start;
    follow(std::move(root), false);
    while (!frontier_.empty() && !driver_.is_spent()) {
      const bool deep = frontier_size_ > wide_frontier_max;
      Branch branch = std::move(deep ? frontier_.back() : frontier_.front());
      deep ? frontier_.pop_back() : frontier_.pop_front();
      const bool is_last = branch.from.use_count() == 1;
      if (is_last) frontier_size_ -= branch.from->walk.machine.footprint();
      SearchNode node = is_last ? std::move(*branch.from) : copy(*branch.from);
      const bool moved = turn(node, std::move(branch.turn));
      follow(std::move(node), moved);
    }
    SearchYield yield = driver_.yield(baseline_.trails, checkpoint.walk.trail);
    yield.schedules = schedules_;
    yield.exhaustive = !dropped_ && !driver_.is_spent();
    return yield;
  }

 private:
  struct Branch {
    std::shared_ptr<SearchNode> from;
    Turn turn;
  };

  SearchNode copy(const SearchNode& node) {
    driver_.charge(node.walk.machine.footprint());
    return node;
  }

  // Takes the first turn at each stop, and leaves the others to the frontier.
  void follow(SearchNode node, bool moved) {
    while (may_go_on() && (!moved || (driver_.advance(node.walk) && is_new(node)))) {
      const std::vector<OpenQuestion> open = open_questions(node.walk.machine);
      driver_.charge(2 + node.walk.machine.footprint() / 2);
      if (open.empty()) {
        if (!driver_.pass_standstill(node.walk)) break;
        moved = true;
        continue;
      }
      std::vector<Turn> turns = turns_at(node, open);
      if (turns.empty()) return;
      branch_off(node, turns);
      moved = turn(node, std::move(turns.front()));
    }
    ++schedules_;
  }

  bool may_go_on() {
    if (driver_.steps() >= next_call_) {
      next_call_ = driver_.steps() + steps_between_calls;
      if (!keep_going_(driver_.steps())) driver_.limit_steps(0);
    }
    return !driver_.is_spent();
  }

  // A state that was met without restraints, and no less surely, has all the futures of this one.
  bool is_new(const SearchNode& node) {
    const Machine& machine = node.walk.machine;
    const std::uint64_t state = machine.fingerprint();
    if (baseline_.reached.contains(state)) return false;
    std::uint64_t key = state;
    const auto was_met = [&] {
      const auto found = met_.find(key);
      return found != met_.end() && found->second <= machine.fidelity();
    };
    if (was_met()) return false;
    for (const Postponed& postponed : node.restraints.postponed) {
      for (const std::int64_t answer : postponed.question.answers) key += hash_choice(postponed.question.with(answer));
    }
    for (const Choice& refused : node.restraints.refused) key += hash_choice(refused);
    if (key != state && was_met()) return false;
    if (met_.size() < remembered_states_max) met_[key] = machine.fidelity();
    return true;
  }

  std::vector<Turn> turns_at(SearchNode& node, const std::vector<OpenQuestion>& questions) {
    if (node.restraints.postponed.empty()) return answers_to(node, next_question(questions), nullptr);
    const auto named = [&](const Choice& name) {
      return std::find_if(questions.begin(), questions.end(),
                          [&](const OpenQuestion& one) { return one.name == name; });
    };
    for (const Postponed& postponed : node.restraints.postponed) {
      const auto now = named(postponed.question.name);
      // Another thread of its process has taken what it was offered.
      if (now == questions.end()) return forget(node, questions);
      const auto is_old = [&](std::int64_t answer) { return postponed.question.offers(answer); };
      if (!std::all_of(now->answers.begin(), now->answers.end(), is_old)) return answers_to(node, *now, &postponed);
    }
    const std::optional<Choice> move = enabling_move(node.walk.machine, questions, node.restraints);
    if (!move) return {};
    if (is_relaxation(*move)) return {{Turn::Way::take, *move}, {Turn::Way::refuse, *move}};
    return answers_to(node, *named(*move), nullptr);
  }

  std::vector<Turn> forget(SearchNode& node, const std::vector<OpenQuestion>& questions) {
    node.restraints = {.may_relax = node.restraints.may_relax};
    return answers_to(node, next_question(questions), nullptr);
  }

  // The recorded answer goes first, or the wait for it.
  std::vector<Turn> answers_to(SearchNode& node, const OpenQuestion& question, const Postponed* before) {
    std::vector<Turn> turns;
    for (const std::int64_t answer : question.answers) {
      if (before != nullptr && before->question.offers(answer)) continue;
      turns.insert(answer == question.recorded ? turns.begin() : turns.end(), {Turn::Way::take, question.with(answer)});
    }
    if (const std::int64_t farthest = farthest_answer(question); farthest != question.recorded)
      driver_.note_variation(node.walk, question.with(farthest));
    std::vector<ProcessId> sources;
    if (!driver_.is_settled(node.walk, question.name)) sources = later_sources(node.walk, question, before == nullptr);
    if (driver_.is_settled(node.walk, question.name)) return {turns.front()};
    if (sources.empty()) return turns;
    const bool awaits_recorded = question.recorded && !question.offers(*question.recorded);
    turns.insert(awaits_recorded ? turns.begin() : turns.end(),
                 {Turn::Way::postpone, question.name, {question, std::move(sources)}});
    return turns;
  }

  // Who could still give the question another answer. On the way it may turn out that the answer does not matter.
  std::vector<ProcessId> later_sources(Walk& walk, const OpenQuestion& question, bool may_settle) {
    const Machine& machine = walk.machine;
    std::vector<ProcessId> sources = conceivable_sources(machine, question);
    if (question.name.freedom != Freedom::sender) return sources;
    const SymmetricWildcards symmetric = symmetric_wildcards_of(machine, question.name);
    driver_.charge(symmetric.count / 4);
    const auto settles = [&](std::uint64_t messages) {
      if (may_settle && symmetric.count > 1 && messages <= symmetric.count) walk.settled.push_back(symmetric);
      return driver_.is_settled(walk, question.name);
    };
    const std::optional<Inbox> inbox = space_.inboxes.of(machine, machine[symmetric.posted.front()]);
    if (inbox && settles(inbox->messages)) return {};
    if (inbox && inbox->senders == question.answers.size()) sources.clear();
    if (sources.empty() && symmetric.count == 1) return sources;
    const Outlook outlook =
        machine.look_ahead(symmetric.posted, look_ahead_min + 8 * (machine.footprint() + symmetric.count));
    driver_.charge(outlook.steps + machine.footprint());
    if (!outlook.known || settles(outlook.messages)) return sources;
    std::erase_if(sources, [&](ProcessId process) {
      return !std::binary_search(outlook.senders.begin(), outlook.senders.end(), process);
    });
    return sources;
  }

  void branch_off(const SearchNode& node, std::vector<Turn>& turns) {
    if (turns.size() == 1) return;
    if (frontier_size_ > frontier_max) {
      dropped_ = true;
      return;
    }
    const auto from = std::make_shared<SearchNode>(copy(node));
    frontier_size_ += from->walk.machine.footprint();
    for (std::size_t nth = 1; nth < turns.size(); ++nth) frontier_.push_back({from, std::move(turns[nth])});
    driver_.charge(turns.size());
  }

  // Whether the machine moved.
  bool turn(SearchNode& node, Turn taken) {
    Restraints& restraints = node.restraints;
    if (taken.way == Turn::Way::refuse) {
      restraints.refused.push_back(taken.choice);
      return false;
    }
    const Choice name{taken.choice.freedom, taken.choice.event, taken.choice.part};
    std::erase_if(restraints.postponed, [&](const Postponed& one) { return one.question.name == name; });
    if (taken.way == Turn::Way::postpone) {
      restraints.postponed.push_back(std::move(taken.postponed));
      return false;
    }
    if (restraints.postponed.empty()) restraints.refused.clear();
    driver_.take(node.walk, taken.choice);
    return true;
  }

  const SearchSpace& space_;
  const Baseline& baseline_;
  const std::function<bool(std::uint64_t)>& keep_going_;
  SearchDriver driver_;
  std::deque<Branch> frontier_;
  std::size_t frontier_size_ = 0;
  std::unordered_map<std::uint64_t, Fidelity> met_;
  std::uint64_t schedules_ = 0;
  std::uint64_t next_call_ = 0;
  bool dropped_ = false;
};

}  // namespace

SearchYield explore(const SearchSpace& space, const Baseline& baseline, std::size_t checkpoint, std::uint64_t budget,
                    const std::function<bool(std::uint64_t)>& keep_going) {
  return Explorer(space, baseline, keep_going).run(baseline.checkpoints[checkpoint], budget);
}

}  // namespace mpirewind
