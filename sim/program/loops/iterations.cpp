#include "sim/program/loops/iterations.hpp"

#include <map>

#include "sim/program/hash.hpp"
#include "sim/program/loops/period.hpp"

namespace mpirewind {
namespace {

// Follows the steps inside one loop or line, and tells where that is begun anew.
class BackEdges {
 public:
  explicit BackEdges(const ThreadSteps& steps) : steps_(&steps), seen_in_(steps.statements().size()) {}

  void enter(std::size_t step) { seen_in_[index((*steps_)[step])] = ++iteration_; }

  // The step before lies in it too.
  bool restarts(std::size_t step, std::size_t level) {
    const bool restart = goes_back(step, level);
    iteration_ += restart ? 1 : 0;
    seen_in_[index((*steps_)[step])] = iteration_;
    return restart;
  }

 private:
  bool goes_back(std::size_t step, std::size_t level) const {
    const NestingPath& from = steps_->path(step - 1);
    const NestingPath& to = steps_->path(step);
    for (++level; level < std::min(from.size(), to.size()); ++level) {
      if (from[level] != to[level]) {
        return from[level].routine == to[level].routine && from[level].kind != Nesting::Kind::opaque_line &&
               to[level].line < from[level].line;
      }
      if (from[level].kind != Nesting::Kind::line) return false;
    }
    // One line may make several calls.
    return from.size() == to.size() && seen_in_[index((*steps_)[step])] == iteration_;
  }

  const ThreadSteps* steps_;
  std::vector<std::size_t> seen_in_;  // by statement
  std::size_t iteration_ = 0;
};

std::optional<std::size_t> level_of(const CycleLine& line, const Statements& statements, StatementId statement) {
  const NestingPath& path = statements.path_of(statement);
  const auto found = std::ranges::find_if(path, [&](const Nesting& level) {
    return level.line == line.line && line.names_file(statements.frame_of(statement, level).file);
  });
  return found == path.end() ? std::nullopt : std::optional<std::size_t>(found - path.begin());
}

}  // namespace

Marks iterations_of(const ThreadSteps& steps, std::size_t begin, std::size_t end, std::size_t level) {
  Marks starts{begin};
  BackEdges edges(steps);
  edges.enter(begin);
  for (std::size_t step = begin + 1; step < end; ++step) {
    if (edges.restarts(step, level)) starts.push_back(step);
  }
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
  Marks starts;
  BackEdges edges(steps);
  for (std::size_t step = 0; step < steps.size(); ++step) {
    const std::optional<std::size_t> level = levels[index(steps[step])];
    if (!level) continue;
    const bool enters = step == 0 || shared_levels(steps.path(step - 1), steps.path(step)) <= *level;
    if (enters) edges.enter(step);
    if (enters || edges.restarts(step, *level)) starts.push_back(step);
  }
  if (starts.empty()) return std::nullopt;
  LoopSource source = steps.source_of(starts.front(), levels[index(steps[starts.front()])].value_or(0));
  source.chosen = source.in_users_code = true;
  starts.push_back(steps.size());
  if (starts.size() > 2) return steps.loop_of(starts, source);
  // The line calls a library, and nothing shows where one call of it ends. So the cycles stay as they were inferred.
  std::vector<Position> inferred;
  for (std::size_t cycle = 0; cycle <= loop.cycles(); ++cycle) inferred.push_back(loop.start(cycle));
  const bool is_whole_loop = std::ranges::all_of(inferred, [&](Position start) {
    return start == loop.end() || level_of(line, statements, statements.of(trace[loop.thread()].events.call(start)));
  });
  return is_whole_loop ? std::optional(Loop(loop.thread(), std::move(inferred), source)) : std::nullopt;
}

}  // namespace mpirewind
