#include "replay/search/branching.hpp"

#include <algorithm>
#include <utility>

#include "replay/search/look_ahead.hpp"

namespace mpirewind {
namespace {

constexpr std::uint64_t look_ahead_min = 512;

// Programs that lean on an order mostly lean on the lowest rank coming first or the highest last.
std::int64_t farthest_answer(const Question& question) {
  const auto distance = [&](const Option& option) { return std::abs(option.answer - question.recorded.value_or(0)); };
  return std::ranges::max_element(question.options, {}, distance)->answer;
}

class MoveFinder {
 public:
  explicit MoveFinder(Worker& worker) : space_(worker.space()), driver_(worker.driver()) {}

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

 private:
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
    driver_.settle_if_closed(node.path, question);
    if (question.freedom == Freedom::handler && !driver_.is_settled(node.path, question) &&
        node.path.machine.handlers().loop_of(question.event.thread).commutes)
      return without_equal_orders(node.path.machine, question, std::move(moves));
    std::vector<ProcessId> sources;
    if (!driver_.is_settled(node.path, question)) sources = later_sources(node.path, question, before == nullptr);
    if (driver_.is_settled(node.path, question)) return {moves.front()};
    if (sources.empty()) return moves;
    const bool awaits_recorded = question.recorded && !question.offers_recorded();
    moves.insert(awaits_recorded ? moves.begin() : moves.end(),
                 {Move::Kind::postpone, question.name(), Postponed{question, std::move(sources)}});
    return moves;
  }

  // Where handlers commute, any branch may as well run now. It matters only whether the loop could end, or meet a
  // message that is not its own, while a branch is held back; and holding back the last of a chain allows the most.
  std::vector<Move> without_equal_orders(const Machine& machine, const Question& question, std::vector<Move> moves) {
    const ThreadId thread = question.event.thread;
    const EventLoop& loop = machine.handlers().loop_of(thread);
    const auto others = std::stable_partition(moves.begin(), moves.end(), [&](const Move& move) {
      return machine.handlers().is_regular(thread, move.choice.answer);
    });
    const auto is_open = [](const EventLoop::Wanted& one) {
      return one.persists || one.source == Rank::any || one.tag == Tag::any;
    };
    const auto regular = others - moves.begin();
    bool holds_back = regular == 0;
    if (regular > 0 && !loop.branches[moves.front().choice.answer].has_successor &&
        (loop.last_ends_it || std::ranges::any_of(loop.wanted, is_open))) {
      const std::uint64_t calls = 2 * machine.thread_count() * (loop.end - question.event.position);
      const FutureTurns future = look_ahead(machine, moves.front().choice, look_ahead_min + calls);
      driver_.charge(future.steps + machine.footprint());
      holds_back = future.may_stray;
    }
    moves.erase(moves.begin() + std::min<std::ptrdiff_t>(regular, holds_back ? 2 : 1), others);
    if (holds_back && regular < 2)
      moves.push_back({Move::Kind::postpone, question.name(), Postponed{question, {machine[thread].process}}});
    return moves;
  }

  // Who could still give the question another answer. On the way it may turn out that the answer does not matter.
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

  const SearchSpace& space_;
  SearchStrategy& driver_;
};

}  // namespace

std::vector<Move> moves_at(SearchNode& node, const std::vector<Question>& questions, Worker& worker) {
  return MoveFinder(worker).moves_at(node, questions);
}

bool apply(SearchNode& node, Move move, Worker& worker) {
  SleepSet& sleep_set = node.sleep_set;
  if (move.kind == Move::Kind::refuse) {
    sleep_set.refused.push_back(move.choice);
    return false;
  }
  const Choice name{move.choice.freedom, move.choice.event, move.choice.part};
  std::erase_if(sleep_set.postponed, [&](const Postponed& one) { return one.question.name() == name; });
  if (move.kind == Move::Kind::postpone) {
    sleep_set.postponed.push_back(std::move(*move.postponed));
    return false;
  }
  if (sleep_set.postponed.empty()) sleep_set.refused.clear();
  worker.driver().take(node.path, move.choice);
  return true;
}

}  // namespace mpirewind
