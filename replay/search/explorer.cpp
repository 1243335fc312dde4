#include "replay/search/explorer.hpp"

#include <algorithm>
#include <deque>
#include <memory>
#include <unordered_map>

#include "replay/search/look_ahead.hpp"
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
  SearchPath path;
  SleepSet sleep_set;
};

struct Move {
  enum class Kind : std::uint8_t { take, postpone, refuse };

  Kind kind = Kind::take;
  Choice choice;
  std::optional<Postponed> postponed;
};

std::uint64_t hash_choice(const Choice& choice) {
  return hash_of(choice.freedom, choice.event.thread, choice.event.position, choice.part, choice.answer);
}

// Programs that lean on an order mostly lean on the lowest rank coming first or the highest last.
std::int64_t farthest_answer(const Question& question) {
  const auto distance = [&](const Option& option) { return std::abs(option.answer - question.recorded.value_or(0)); };
  return std::ranges::max_element(question.options, {}, distance)->answer;
}

class Explorer {
 public:
  Explorer(const SearchSpace& space, const Baseline& baseline, const std::function<bool(std::uint64_t)>& keep_going)
      : space_(space), baseline_(baseline), keep_going_(keep_going), driver_(space) {}

  SearchYield run(const Checkpoint& checkpoint, std::uint64_t budget) {
    driver_.limit_steps(budget);
    SearchNode root{checkpoint.path, {.may_relax = space_.library.portable}};
    root.path.history = HistoryId::start;
    follow(std::move(root), false);
    while (!frontier_.empty() && !driver_.is_out_of_steps()) {
      const bool deep = frontier_size_ > wide_frontier_max;
      Branch branch = std::move(deep ? frontier_.back() : frontier_.front());
      deep ? frontier_.pop_back() : frontier_.pop_front();
      const bool is_last = branch.from.use_count() == 1;
      if (is_last) frontier_size_ -= branch.from->path.machine.footprint();
      SearchNode node = is_last ? std::move(*branch.from) : copy(*branch.from);
      const bool moved = apply(node, std::move(branch.move));
      follow(std::move(node), moved);
    }
    SearchYield yield = driver_.yield(baseline_.histories, checkpoint.path.history);
    yield.schedules = schedules_;
    yield.exhaustive = !dropped_ && !driver_.is_out_of_steps();
    return yield;
  }

 private:
  struct Branch {
    std::shared_ptr<SearchNode> from;
    Move move;
  };

  SearchNode copy(const SearchNode& node) {
    driver_.charge(node.path.machine.footprint());
    return node;
  }

  // Takes the first move at each stop, and leaves the others to the frontier.
  void follow(SearchNode node, bool moved) {
    while (may_go_on() && (!moved || (driver_.advance(node.path) && is_new(node)))) {
      const std::vector<Question> open = searchable_questions(node.path.machine);
      driver_.charge(2 + node.path.machine.footprint() / 2);
      if (open.empty()) {
        if (!driver_.pass_standstill(node.path)) break;
        moved = true;
        continue;
      }
      std::vector<Move> moves = moves_at(node, open);
      if (moves.empty()) return;
      branch_off(node, moves);
      moved = apply(node, std::move(moves.front()));
    }
    ++schedules_;
  }

  bool may_go_on() {
    if (driver_.steps() >= next_call_) {
      next_call_ = driver_.steps() + steps_between_calls;
      if (!keep_going_(driver_.steps())) driver_.limit_steps(0);
    }
    return !driver_.is_out_of_steps();
  }

  // A state that was met with an empty sleep set, and no less surely, has all the futures of this one.
  bool is_new(const SearchNode& node) {
    const Machine& machine = node.path.machine;
    const std::uint64_t state = machine.fingerprint();
    if (baseline_.reached.contains(state)) return false;
    std::uint64_t key = state;
    const auto was_met = [&] {
      const auto found = met_.find(key);
      return found != met_.end() && found->second <= machine.fidelity();
    };
    if (was_met()) return false;
    for (const Postponed& postponed : node.sleep_set.postponed) {
      for (const Option& option : postponed.question.options)
        key += hash_choice(postponed.question.with(option.answer));
    }
    for (const Choice& refused : node.sleep_set.refused) key += hash_choice(refused);
    if (key != state && was_met()) return false;
    if (met_.size() < remembered_states_max) met_[key] = machine.fidelity();
    return true;
  }

  std::vector<Move> moves_at(SearchNode& node, const std::vector<Question>& questions) {
    if (node.sleep_set.postponed.empty()) return answers_to(node, next_question(questions), nullptr);
    const auto named = [&](const Choice& name) { return std::ranges::find(questions, name, &Question::name); };
    for (const Postponed& postponed : node.sleep_set.postponed) {
      const auto now = named(postponed.question.name());
      // Another thread of its process has taken what it was offered.
      if (now == questions.end()) return drop_postponed(node, questions);
      const auto is_old = [&](const Option& option) { return postponed.question.offers(option.answer); };
      if (!std::ranges::all_of(now->options, is_old)) return answers_to(node, *now, &postponed);
    }
    const std::optional<Choice> enabler = enabling_move(node.path.machine, questions, node.sleep_set);
    if (!enabler) return {};
    if (is_relaxation(*enabler)) return {{Move::Kind::take, *enabler}, {Move::Kind::refuse, *enabler}};
    return answers_to(node, *named(*enabler), nullptr);
  }

  std::vector<Move> drop_postponed(SearchNode& node, const std::vector<Question>& questions) {
    node.sleep_set = {.may_relax = node.sleep_set.may_relax};
    return answers_to(node, next_question(questions), nullptr);
  }

  // The recorded answer goes first, or the wait for it.
  std::vector<Move> answers_to(SearchNode& node, const Question& question, const Postponed* before) {
    std::vector<Move> moves;
    for (const auto& [answer, operation] : question.options) {
      if (before != nullptr && before->question.offers(answer)) continue;
      moves.insert(answer == question.recorded ? moves.begin() : moves.end(),
                   {Move::Kind::take, question.with(answer)});
    }
    if (const std::int64_t farthest = farthest_answer(question); farthest != question.recorded)
      driver_.note_variation(node.path, question.with(farthest));
    std::vector<ProcessId> sources;
    if (!driver_.is_settled(node.path, question)) sources = later_sources(node.path, question, before == nullptr);
    if (driver_.is_settled(node.path, question)) return {moves.front()};
    if (sources.empty()) return moves;
    const bool awaits_recorded = question.recorded && !question.offers_recorded();
    moves.insert(awaits_recorded ? moves.begin() : moves.end(),
                 {Move::Kind::postpone, question.name(), Postponed{question, std::move(sources)}});
    return moves;
  }

  // Who could still give the question another answer. On the way it may move out that the answer does not matter.
  std::vector<ProcessId> later_sources(SearchPath& path, const Question& question, bool may_settle) {
    const Machine& machine = path.machine;
    std::vector<ProcessId> sources = machine.owner_of(question.freedom).later_sources(question, machine.state());
    if (question.freedom != Freedom::sender) return sources;
    const SymmetricWildcards wildcards = symmetric_wildcards_of(machine, question);
    driver_.charge(wildcards.count / 4);
    const auto settles = [&](std::uint64_t messages) {
      if (may_settle && wildcards.count > 1 && messages <= wildcards.count) path.settled.push_back(wildcards);
      return driver_.is_settled(path, question);
    };
    const std::optional<Inbox> inbox = space_.inboxes.of(machine, machine[wildcards.posted.front()]);
    if (inbox && settles(inbox->messages)) return {};
    if (inbox && inbox->senders == question.options.size()) sources.clear();
    if (sources.empty() && wildcards.count == 1) return sources;
    const FutureMessages future =
        look_ahead(machine, wildcards.posted, look_ahead_min + 8 * (machine.footprint() + wildcards.count));
    driver_.charge(future.steps + machine.footprint());
    if (!future.known || settles(future.count)) return sources;
    std::erase_if(sources, [&](ProcessId process) {
      return !std::binary_search(future.senders.begin(), future.senders.end(), process);
    });
    return sources;
  }

  void branch_off(const SearchNode& node, std::vector<Move>& moves) {
    if (moves.size() == 1) return;
    if (frontier_size_ > frontier_max) {
      dropped_ = true;
      return;
    }
    const auto from = std::make_shared<SearchNode>(copy(node));
    frontier_size_ += from->path.machine.footprint();
    for (std::size_t nth = 1; nth < moves.size(); ++nth) frontier_.push_back({from, std::move(moves[nth])});
    driver_.charge(moves.size());
  }

  // Whether the machine moved.
  bool apply(SearchNode& node, Move taken) {
    SleepSet& sleep_set = node.sleep_set;
    if (taken.kind == Move::Kind::refuse) {
      sleep_set.refused.push_back(taken.choice);
      return false;
    }
    const Choice name{taken.choice.freedom, taken.choice.event, taken.choice.part};
    std::erase_if(sleep_set.postponed, [&](const Postponed& one) { return one.question.name() == name; });
    if (taken.kind == Move::Kind::postpone) {
      sleep_set.postponed.push_back(std::move(*taken.postponed));
      return false;
    }
    if (sleep_set.postponed.empty()) sleep_set.refused.clear();
    driver_.take(node.path, taken.choice);
    return true;
  }

  const SearchSpace& space_;
  const Baseline& baseline_;
  const std::function<bool(std::uint64_t)>& keep_going_;
  SearchStrategy driver_;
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
