#include "sim/program/loops/loop_finder.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "sim/program/loops/iterations.hpp"
#include "sim/program/loops/passes.hpp"

namespace mpirewind {
namespace {

// Bounds the work of splitting a stretch that turns out to be several.
constexpr int loop_depth_max = 8;

class LoopFinder {
 public:
  explicit LoopFinder(ThreadSteps steps) : steps_(std::move(steps)) {}

  std::vector<Loop> find() && {
    search(0, steps_.size(), 0);
    return std::move(loops_);
  }

 private:
  void search(std::size_t begin, std::size_t end, int depth) {
    if (depth > loop_depth_max) return;
    begin = std::max(begin, taken_);
    std::vector<std::size_t> last(steps_.statements().size());
    for (std::size_t step = begin; step < end; ++step) last[index(steps_[step])] = step;
    while (begin < end) {
      std::size_t reach = last[index(steps_[begin])];
      for (std::size_t step = begin; step < reach; ++step) reach = std::max(reach, last[index(steps_[step])]);
      if (reach > begin && !add_loop_of_source(begin, reach + 1)) examine(begin, reach + 1, depth);
      begin = std::max(reach + 1, taken_);
    }
  }

  std::size_t levels_shared_by(std::size_t begin, std::size_t end) const {
    const NestingPath& path = steps_.path(begin);
    std::size_t shared = path.size();
    for (std::size_t step = begin; step < end && shared > 0; ++step)
      shared = std::min(shared, shared_levels(path, steps_.path(step)));
    return shared;
  }

  // Takes the outermost loop of the source that holds the stretch and is seen to go round.
  bool add_loop_of_source(std::size_t begin, std::size_t end) {
    const NestingPath& path = steps_.path(begin);
    const std::size_t shared = levels_shared_by(begin, end);
    std::optional<std::size_t> outer;
    unrepeated_.resize(std::max(unrepeated_.size(), shared));
    for (std::size_t level = 0; level < shared; ++level) {
      if (path[level].kind != Nesting::Kind::loop) continue;
      if (begin >= unrepeated_[level].second) {
        auto [first, last] = std::pair(begin, end);
        const auto lies_in_it = [&](std::size_t step) { return shared_levels(path, steps_.path(step)) > level; };
        while (first > taken_ && lies_in_it(first - 1)) --first;
        while (last < steps_.size() && lies_in_it(last)) ++last;
        if (const Marks starts = iterations_of(steps_, first, last, level); starts.size() > 2) {
          add_passes(starts, level, outer);
          return true;
        }
        unrepeated_[level] = {first, last};
      }
      outer = level;
    }
    return false;
  }

  // `outer` is the level of a loop around this one that was not seen to go round.
  void add_passes(const Marks& starts, std::size_t level, std::optional<std::size_t> outer) {
    const auto [first, last] = outer ? unrepeated_[*outer] : std::pair(starts.back(), starts.back());
    const bool fills_outer = first == starts.front() && last == starts.back();
    if (const auto rounds = fills_outer ? rounds_of_arguments(steps_, starts) : std::nullopt)
      return add(*rounds, steps_.source_of(starts.front(), outer.value()));
    const Passes passes = passes_of(steps_, starts, level);
    LoopSource source = steps_.source_of(starts.front(), level);
    source.passes = passes.count;
    source.passes.may_be_fewer |= outer && !shows_passes(steps_, first, last, *outer);
    add(passes.starts, std::move(source));
  }

  // A loop of the source whose body is one call of a library shows no iterations of its own.
  LoopSource inferred_source(const Marks& starts) const {
    const NestingPath& path = steps_.path(starts.front());
    const std::size_t shared = levels_shared_by(starts.front(), starts.back());
    for (std::size_t level = shared; level-- > 0;) {
      if (path[level].kind != Nesting::Kind::loop) continue;
      LoopSource source = steps_.source_of(starts.front(), level);
      source.passes = {true, true};
      return source;
    }
    return steps_.source_of(starts.front(), shared);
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
      if (!add_loop_of_source(begin, next)) examine(begin, next, depth);
      search(next, end, depth + 1);
    } else {
      const Marks starts = cycle_starts(heads);
      add(starts, inferred_source(starts));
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

  const Semantics& meaning_at(std::size_t step) const {
    return semantics(steps_.statements().function_of(steps_[step]));
  }

  bool piece_holds(const Marks& marks, std::size_t piece, StatementId statement) const {
    for (std::size_t step = marks[piece]; step < marks[piece + 1]; ++step) {
      if (steps_[step] == statement) return true;
    }
    return false;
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
    if (heads.size() < 4 || steps_.call(heads[0]).site != SiteId::none) return false;
    const StatementId latch = steps_[heads.back() - 1];
    return !piece_holds(heads, 0, latch) && piece_holds(heads, 1, latch) && piece_holds(heads, 2, latch) &&
           piece_holds(heads, heads.size() - 3, latch);
  }

  // A later loop that shares a statement with this one runs on from its last piece. It starts with the first new one.
  std::size_t start_of_next_loop(const Marks& heads) const {
    const std::size_t last_head = heads[heads.size() - 2];
    std::set<StatementId> before;
    for (std::size_t step = heads.front(); step < last_head; ++step) before.insert(steps_[step]);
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
    const bool ends_midway = steps_.is_cut_short() && heads.back() + 1 >= steps_.size();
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
    Marks outer = outer_starts(heads);
    Marks inner = outer.size() < heads.size() ? heads : inner_starts(outer);
    if (inner.size() <= outer.size() || !is_occasional(outer, inner)) return outer;
    // What comes now and then belongs to the cycle that it precedes.
    for (std::size_t piece = 0; piece + 1 < outer.size(); ++piece) {
      const auto first = std::ranges::lower_bound(inner, outer[piece]);
      if (*first < outer[piece + 1]) *first = outer[piece];
    }
    return inner;
  }

  std::map<StatementId, std::size_t> counts_in(const Marks& marks) const {
    std::map<StatementId, std::size_t> counts;
    for (std::size_t step = marks.front(); step < marks.back(); ++step) ++counts[steps_[step]];
    return counts;
  }

  // The marks of the first statement that runs more often than the cycles do.
  Marks inner_starts(const Marks& outer) const {
    const std::map<StatementId, std::size_t> counts = counts_in(outer);
    for (std::size_t step = outer.front(); step < outer[1]; ++step) {
      if (counts.at(steps_[step]) >= outer.size()) return marks_of(steps_[step], step, outer.back());
    }
    return {};
  }

  // Whether the outer loop is only something that the inner one does now and then, as under `if (step % 100 == 0)`, or
  // at first, as when a cache is filled. An inner loop of fixed length would not have another in the last cycle alone.
  // Where the counts leave it open and objects pile up in the inner cycles, the longer loop is taken for the step.
  bool is_occasional(const Marks& outer, const Marks& inner) const {
    std::int64_t kept = 0;
    bool starts_requests = false;
    bool completes_requests = false;
    bool outer_handles_objects = false;
    for (const auto& [statement, count] : counts_in(outer)) {
      const Semantics& meaning = semantics(steps_.statements().function_of(statement));
      const bool makes = meaning.makes != Object::none;
      const bool frees = meaning.frees != Object::none && meaning.frees != Object::request;
      const bool starts = meaning.form == Form::immediate || meaning.form == Form::persistent;
      const bool completes = meaning.action == Action::complete || meaning.frees == Object::request;
      outer_handles_objects |= count < outer.size() && (makes || frees || starts || completes);
      kept += static_cast<std::int64_t>(makes ? count : 0) - static_cast<std::int64_t>(frees ? count : 0);
      starts_requests |= starts;
      completes_requests |= completes;
    }
    std::vector<std::size_t> within = counts_within(outer, inner);
    const std::size_t last = within.back();
    within.pop_back();
    const auto [usual, most] = std::ranges::minmax(within);
    const bool is_fixed = usual == most && within.size() > 1;
    if (is_fixed && last > usual) return true;
    if (outer_handles_objects) return false;
    const bool grows = kept > 0 || (starts_requests && !completes_requests);
    return (is_fixed && last < usual && !steps_.is_cut_short()) || (grows && usual >= outer.size());
  }

  void add(const Marks& starts, LoopSource source) {
    loops_.push_back(steps_.loop_of(starts, std::move(source)));
    taken_ = starts.back();
  }

  ThreadSteps steps_;
  std::size_t taken_ = 0;  // the end of the last loop
  // For each level, the steps of the last loop of the source that was not seen to go round.
  std::vector<std::pair<std::size_t, std::size_t>> unrepeated_;
  std::vector<Loop> loops_;
};

}  // namespace

std::vector<Loop> find_loops(const Trace& trace, Statements& statements, EventRef begin, Position end) {
  return LoopFinder(ThreadSteps(trace, statements, begin, end)).find();
}

}  // namespace mpirewind
