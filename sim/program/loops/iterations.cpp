#include "sim/program/loops/iterations.hpp"

#include <map>
#include <set>

#include "sim/program/hash.hpp"
#include "sim/program/loops/passes.hpp"
#include "sim/program/loops/period.hpp"

namespace mpirewind {
namespace {

// Follows the steps inside one loop or line, and tells where that is begun anew.
class BackEdges {
 public:
  // `miscounted` has the inner loops that were seen to end at another count than their source gives, as when only some
  // of their iterations make calls. This adds to it.
  BackEdges(const ThreadSteps& steps, std::set<Nesting>& miscounted)
      : steps_(&steps), miscounted_(&miscounted), last_run_(steps.statements().size()) {}

  void enter(std::size_t step, std::size_t level) {
    passes_.resize(steps_->path(step).size());
    std::fill(passes_.begin() + static_cast<std::ptrdiff_t>(level), passes_.end(), Pass{1, step});
    last_run_[index((*steps_)[step])] = step + 1;
  }

  // The thread leaves all that this step lies in, from this level on.
  void leave(std::size_t step, std::size_t level) {
    for (const NestingPath& path = steps_->path(step); level < path.size(); ++level) {
      if (path[level].count > 0 && path[level].count != passes_[level].number) miscounted_->insert(path[level]);
    }
  }

  // The step before lies in it too.
  bool restarts(std::size_t step, std::size_t level) {
    const NestingPath& path = steps_->path(step);
    const std::size_t shared = shared_levels(steps_->path(step - 1), path);
    std::optional<std::size_t> loop = loop_around(path, shared, level);
    if (loop && !goes_back(step, shared, *loop)) loop.reset();
    leave(step - 1, shared);
    enter(step, shared);
    for (; loop; loop = loop_around(path, *loop, level)) {
      const bool is_over =
          *loop > level && passes_[*loop].number == path[*loop].count && !miscounted_->contains(path[*loop]);
      passes_[*loop] = {is_over ? 1 : passes_[*loop].number + 1, step};
      if (!is_over) break;
    }
    return loop == level;
  }

 private:
  struct Pass {
    std::size_t number = 0;
    std::size_t first_step = 0;
  };

  // The innermost loop outside level `inner`, or else `outermost`. Nothing if code between may have a loop of its own.
  static std::optional<std::size_t> loop_around(const NestingPath& path, std::size_t inner, std::size_t outermost) {
    while (--inner > outermost && path[inner].kind == Nesting::Kind::line) continue;
    return inner > outermost && path[inner].kind != Nesting::Kind::loop ? std::nullopt : std::optional(inner);
  }

  bool goes_back(std::size_t step, std::size_t shared, std::size_t loop) const {
    const NestingPath& from = steps_->path(step - 1);
    const NestingPath& to = steps_->path(step);
    // One line may make several calls, itself or through a function.
    if (shared == std::min(from.size(), to.size())) return last_run_[index((*steps_)[step])] > passes_[loop].first_step;
    return from[shared].routine == to[shared].routine && from[shared].kind != Nesting::Kind::opaque_line &&
           to[shared].line < from[shared].line;
  }

  const ThreadSteps* steps_;
  std::set<Nesting>* miscounted_;
  std::vector<std::size_t> last_run_;  // by statement: its last step, counted from 1
  std::vector<Pass> passes_;           // by level
};

// The steps at which the thread enters, or begins anew, what lies at `level_of` each step. That may be nothing.
Marks passes_through(const ThreadSteps& steps, std::size_t begin, std::size_t end, const auto& level_of) {
  std::set<Nesting> miscounted;
  for (;;) {
    const std::size_t known = miscounted.size();
    Marks starts;
    BackEdges edges(steps, miscounted);
    for (std::size_t step = begin; step < end; ++step) {
      const std::optional<std::size_t> level = level_of(step);
      if (!level) continue;
      const auto goes_on = [&](std::size_t other) {
        return shared_levels(steps.path(other), steps.path(step)) > *level;
      };
      const bool enters = step == begin || !goes_on(step - 1);
      if (enters) edges.enter(step, 0);
      if (enters || edges.restarts(step, *level)) starts.push_back(step);
      const bool leaves = step + 1 == end ? end < steps.size() || !steps.is_cut_short() : !goes_on(step + 1);
      if (leaves) edges.leave(step, *level + 1);
    }
    if (miscounted.size() == known) return starts;
  }
}

std::optional<std::size_t> level_of(const CycleLine& line, const Statements& statements, StatementId statement) {
  const NestingPath& path = statements.path_of(statement);
  const auto found = std::ranges::find_if(path, [&](const Nesting& level) {
    return level.line == line.line && line.names_file(statements.frame_of(statement, level).file);
  });
  return found == path.end() ? std::nullopt : std::optional<std::size_t>(found - path.begin());
}

}  // namespace

Marks iterations_of(const ThreadSteps& steps, std::size_t begin, std::size_t end, std::size_t level) {
  Marks starts = passes_through(steps, begin, end, [&](std::size_t /*step*/) { return level; });
  starts.push_back(end);
  return starts;
}

std::optional<Marks> rounds_of_arguments(const ThreadSteps& steps, const Marks& inner) {
  const std::size_t count = inner.size() - 1;
  std::vector<std::uint64_t> arguments(count);
  std::map<StatementId, std::int64_t> last_tags;
  for (std::size_t cycle = 0; cycle < count; ++cycle) {
    for (std::size_t step = inner[cycle]; step < inner[cycle + 1]; ++step) {
      const Call& call = steps.call(step);
      const std::int64_t tag = std::max(raw(call.send.tag), raw(call.receive.tag));
      arguments[cycle] += hash_of(steps[step], call.send.peer, call.receive.peer, call.root, call.send.count,
                                  call.value, tag - std::exchange(last_tags[steps[step]], tag));
    }
  }
  // The first tag has none before it.
  const std::size_t period = period_of(arguments, count - 1).value_or(1);
  if (period == 1 || (count % period != 0 && !steps.is_cut_short())) return std::nullopt;
  Marks outer;
  for (std::size_t cycle = 0; cycle < count; cycle += period) outer.push_back(inner[cycle]);
  outer.push_back(inner.back());
  return outer;
}

std::optional<Loop> cut_at_line(const Trace& trace, Statements& statements, const Loop& loop, const CycleLine& line) {
  const ThreadSteps steps(trace, statements, {loop.thread(), loop.begin()}, loop.end());
  std::vector<std::optional<std::size_t>> levels;
  for (std::size_t known = 0; known < statements.size(); ++known)
    levels.push_back(level_of(line, statements, as<StatementId>(known)));
  Marks starts = passes_through(steps, 0, steps.size(), [&](std::size_t step) { return levels[index(steps[step])]; });
  if (starts.empty()) return std::nullopt;
  const std::size_t level = levels[index(steps[starts.front()])].value_or(0);
  LoopSource source = steps.source_of(starts.front(), level);
  source.chosen = source.in_users_code = true;
  starts.push_back(steps.size());
  const bool names_loop = steps.path(starts.front())[level].kind == Nesting::Kind::loop;
  if (starts.size() > 2 && names_loop && source.line == loop.source().line) {
    Passes passes = passes_of(steps, std::move(starts), level);
    starts = std::move(passes.starts);
    source.passes = passes.count;
  }
  if (starts.size() > 2) return steps.loop_of(starts, source);
  // The line calls a library, and nothing shows where one call of it ends. So the cycles stay as they were inferred.
  // If they are those of an inner loop, they keep its name.
  source.passes = loop.source().passes;
  if (names_loop) {
    source = loop.source();
    source.chosen = true;
  }
  std::vector<Position> inferred;
  for (std::size_t cycle = 0; cycle <= loop.cycles(); ++cycle) inferred.push_back(loop.start(cycle));
  const bool is_whole_loop = std::ranges::all_of(inferred, [&](Position start) {
    return start == loop.end() || level_of(line, statements, statements.of(trace[loop.thread()].events.call(start)));
  });
  return is_whole_loop ? std::optional(Loop(loop.thread(), std::move(inferred), source)) : std::nullopt;
}

}  // namespace mpirewind
