#include "sim/program/loops/loop.hpp"
#include "traces/last_calls.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace mpirewind {
namespace {

// Bounds the work of splitting a stretch that turns out to be several.
constexpr int loop_depth_max = 8;
// An outer loop of fewer cycles than this may be no more than a pause in a long inner one.
constexpr std::size_t few_cycles = 10;

// Positions among a thread's steps, which are its calls without the failed polls.
using Marks = std::vector<std::size_t>;

class LoopFinder {
 public:
  LoopFinder(const Trace& trace, Statements& statements, EventRef begin, Position end)
      : events_(trace[begin.thread].events),
        begin_(begin),
        cut_(end == events_.size() && is_cut_short(trace, begin.thread)),
        statements_(statements) {
    for (Position position = begin.position; position < end; ++position) {
      const Call& call = events_.call(position);
      if (call.outcome == Outcome::empty) continue;
      steps_.push_back(statements.of(call));
      positions_.push_back(position);
    }
  }

  std::vector<Loop> find() && {
    search(0, steps_.size(), 0);
    return std::move(loops_);
  }

 private:
  void search(std::size_t begin, std::size_t end, int depth) {
    if (depth > loop_depth_max) return;
    std::map<StatementId, std::size_t> last;
    for (std::size_t step = begin; step < end; ++step) last[steps_[step]] = step;
    while (begin < end) {
      std::size_t reach = last[steps_[begin]];
      for (std::size_t step = begin; step < reach; ++step) reach = std::max(reach, last[steps_[step]]);
      if (reach > begin) examine(begin, reach + 1, depth);
      begin = reach + 1;
    }
  }

  void examine(std::size_t begin, std::size_t end, int depth) {
    const Marks heads = marks_of(steps_[begin], begin, end);
    if (is_mostly_one_piece(heads)) {
      // No loop, but one helper that is called before and after one.
      for (std::size_t piece = 0; piece + 1 < heads.size(); ++piece)
        search(heads[piece] + 1, heads[piece + 1], depth + 1);
    } else if (starts_with_lookalike(heads)) {
      search(heads[1], end, depth + 1);
    } else if (const std::size_t next = start_of_next_loop(heads); next < end) {
      examine(begin, next, depth);
      search(next, end, depth + 1);
    } else {
      add(cycle_starts(heads));
    }
  }

  // Where the statement runs, and then `end`.
  Marks marks_of(StatementId statement, std::size_t begin, std::size_t end) const {
    Marks marks;
    for (std::size_t step = begin; step < end; ++step) {
      if (steps_[step] == statement) marks.push_back(step);
    }
    marks.push_back(end);
    return marks;
  }

  const Semantics& meaning_at(std::size_t step) const { return semantics(statements_.function_of(steps_[step])); }

  bool piece_holds(const Marks& marks, std::size_t piece, StatementId statement) const {
    const auto end = steps_.begin() + static_cast<std::ptrdiff_t>(marks[piece + 1]);
    return std::find(steps_.begin() + static_cast<std::ptrdiff_t>(marks[piece]), end, statement) != end;
  }

  // Whether most of the stretch is the work of statements that one piece has to itself.
  bool is_mostly_one_piece(const Marks& marks) const {
    const std::size_t length = marks.back() - marks.front();
    for (std::size_t piece = 0; piece + 1 < marks.size(); ++piece) {
      if (2 * (marks[piece + 1] - marks[piece]) <= length) continue;
      std::set<StatementId> elsewhere;
      for (std::size_t step = marks.front(); step < marks.back(); ++step) {
        if (step < marks[piece] || step >= marks[piece + 1]) elsewhere.insert(steps_[step]);
      }
      std::size_t lone = 0;
      for (std::size_t step = marks[piece]; step < marks[piece + 1]; ++step) {
        lone += is_work(meaning_at(step)) && !elsewhere.contains(steps_[step]) ? 1 : 0;
      }
      return 2 * lone > length;
    }
    return false;
  }

  // Without call sites, a call before a loop can look like the one that heads it.
  bool starts_with_lookalike(const Marks& heads) const {
    if (heads.size() < 4 || events_.call(positions_[heads[0]]).site != SiteId::none) return false;
    const StatementId latch = steps_[heads.back() - 1];
    return !piece_holds(heads, 0, latch) && piece_holds(heads, 1, latch) && piece_holds(heads, 2, latch) &&
           piece_holds(heads, heads.size() - 3, latch);
  }

  // A later loop that shares a statement with this one runs on from its last piece. It starts with the first new one.
  std::size_t start_of_next_loop(const Marks& heads) const {
    const std::size_t last_head = heads[heads.size() - 2];
    const std::set<StatementId> before(steps_.begin() + static_cast<std::ptrdiff_t>(heads.front()),
                                       steps_.begin() + static_cast<std::ptrdiff_t>(last_head));
    std::size_t step = last_head;
    while (step < heads.back() && before.contains(steps_[step])) ++step;
    const bool comes_back = step < heads.back() && marks_of(steps_[step], step, heads.back()).size() > 3;
    return comes_back ? step : heads.back();
  }

  // The heads that follow a piece with `latch` in it.
  Marks group_by(const Marks& heads, StatementId latch) const {
    Marks starts{heads.front()};
    for (std::size_t piece = 0; piece + 2 < heads.size(); ++piece) {
      if (piece_holds(heads, piece, latch)) starts.push_back(heads[piece + 1]);
    }
    starts.push_back(heads.back());
    return starts;
  }

  // How many of `inner` lie in each piece of `outer`.
  static std::vector<std::size_t> counts_within(const Marks& outer, const Marks& inner) {
    std::vector<std::size_t> counts;
    for (std::size_t piece = 0; piece + 1 < outer.size(); ++piece) {
      counts.push_back(static_cast<std::size_t>(std::ranges::lower_bound(inner, outer[piece + 1]) -
                                                std::ranges::lower_bound(inner, outer[piece])));
    }
    return counts;
  }

  // The statements after which the head comes again, with how often.
  std::map<StatementId, std::size_t> latches_of(const Marks& heads) const {
    std::map<StatementId, std::size_t> latches;
    for (std::size_t piece = 1; piece + 1 < heads.size(); ++piece) ++latches[steps_[heads[piece] - 1]];
    return latches;
  }

  Marks outer_starts(const Marks& heads) const {
    const auto nests = [&](const Marks& starts) { return starts.size() > 2 && 3 * starts.size() <= 2 * heads.size(); };
    const bool ends_midway = cut_ && heads.back() + 1 >= steps_.size();
    if (Marks starts = group_by(heads, steps_[heads.back() - 1]); !ends_midway && nests(starts)) return starts;
    // The stretch does not end with the outer body, so only an even spacing shows that there is one.
    for (const auto& [latch, count] : latches_of(heads)) {
      if (count < 2 || 2 * count >= heads.size()) continue;
      Marks starts = group_by(heads, latch);
      std::vector<std::size_t> counts = counts_within(starts, heads);
      if (ends_midway) counts.pop_back();
      if (nests(starts) && std::ranges::min(counts) == std::ranges::max(counts)) return starts;
    }
    return heads;
  }

  Marks cycle_starts(const Marks& heads) const {
    const Marks outer = outer_starts(heads);
    const Marks inner = outer.size() < heads.size() ? heads : inner_starts(outer);
    return inner.size() > outer.size() && is_occasional(outer, inner) ? inner : outer;
  }

  // The marks of the first statement that runs much more often than the cycles do.
  Marks inner_starts(const Marks& outer) const {
    std::map<StatementId, std::size_t> counts;
    for (std::size_t step = outer.front(); step < outer.back(); ++step) ++counts[steps_[step]];
    for (std::size_t step = outer.front(); step < outer[1]; ++step) {
      if (counts[steps_[step]] >= 2 * outer.size()) return marks_of(steps_[step], step, outer.back());
    }
    return {};
  }

  // Whether the outer loop is only something that the inner one does now and then, as under `if (step % 100 == 0)`.
  // Never if it handles objects, since the inner cycles would then not be alike in what they keep.
  bool is_occasional(const Marks& outer, const Marks& inner) const {
    std::map<StatementId, std::size_t> counts;
    for (std::size_t step = outer.front(); step < outer.back(); ++step) ++counts[steps_[step]];
    std::int64_t kept = 0;
    bool starts_requests = false;
    bool completes_requests = false;
    for (const auto& [statement, count] : counts) {
      const Semantics& meaning = semantics(statements_.function_of(statement));
      const bool makes = meaning.makes != Object::none;
      const bool frees = meaning.frees != Object::none && meaning.frees != Object::request;
      const bool starts = meaning.form == Form::immediate || meaning.form == Form::persistent;
      const bool completes = meaning.action == Action::complete || meaning.frees == Object::request;
      if (2 * count < inner.size() && (makes || frees || starts || completes)) return false;
      kept += static_cast<std::int64_t>(makes ? count : 0) - static_cast<std::int64_t>(frees ? count : 0);
      starts_requests |= starts;
      completes_requests |= completes;
    }
    std::vector<std::size_t> within = counts_within(outer, inner);
    const std::size_t last = within.back();
    within.pop_back();
    const std::size_t usual = std::ranges::min(within);
    const bool ends_early = within.size() > 1 && usual == std::ranges::max(within) && last < usual && !cut_;
    const bool grows = kept > 0 || (starts_requests && !completes_requests);
    const std::size_t cycles = outer.size() - 1;
    const bool long_inside = usual >= few_cycles || (inner.front() == outer.front() && usual * cycles >= few_cycles);
    return (ends_early && usual >= few_cycles) || (grows && cycles < few_cycles && usual > cycles && long_inside);
  }

  void add(const Marks& starts) {
    std::vector<Position> positions;
    positions.reserve(starts.size());
    // Failed polls go with the step that ends them.
    for (const std::size_t step : starts) positions.push_back(step == 0 ? begin_.position : positions_[step - 1] + 1);
    loops_.emplace_back(begin_.thread, std::move(positions));
  }

  const Sequence& events_;
  EventRef begin_;
  bool cut_;
  const Statements& statements_;
  std::vector<StatementId> steps_;
  std::vector<Position> positions_;
  std::vector<Loop> loops_;
};

}  // namespace

Loop Loop::repeated(const Repetition& repetition, EventRef begin) const {
  Loop loop(begin.thread, starts_);
  for (Position& start : loop.starts_) start += begin.position - starts_.front();
  loop.repetition_ = repetition;
  return loop;
}

Position Loop::start_of_repeated(std::size_t cycle) const {
  const CycleRange period = repetition_.period;
  if (cycle <= period.first) return starts_[cycle];
  const std::uint64_t repeated = std::min<std::uint64_t>(cycle - period.first, repetition_.cycles);
  const std::size_t later = cycle - period.first - repeated;
  const Position round_length = starts_[period.end] - starts_[period.first];
  return starts_[period.first + repeated % period.size()] + repeated / period.size() * round_length +
         (starts_[period.end + later] - starts_[period.end]);
}

std::size_t Loop::cycle_at(Position position) const {
  std::size_t cycle = 0;
  for (std::size_t beyond = cycles(); cycle + 1 < beyond;) {
    const std::size_t middle = std::midpoint(cycle, beyond);
    (start(middle) <= position ? cycle : beyond) = middle;
  }
  return cycle;
}

std::vector<Loop> find_loops(const Trace& trace, Statements& statements, EventRef begin, Position end) {
  return LoopFinder(trace, statements, begin, end).find();
}

bool is_work(const Semantics& meaning) {
  switch (meaning.action) {
    case Action::send:
    case Action::receive:
    case Action::send_receive:
    case Action::matched_receive: return meaning.form != Form::persistent;
    case Action::collective: return meaning.frees == Object::none;
    case Action::start:
    case Action::window_access: return true;
    default: return meaning.makes == Object::communicator;
  }
}

}  // namespace mpirewind
