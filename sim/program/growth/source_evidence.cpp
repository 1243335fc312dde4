#include "sim/program/growth/source_evidence.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "traces/frames.hpp"

namespace mpirewind {
namespace {

// The innermost condition that lets the line run in only some passes of the loop, if all such turn true again.
std::optional<std::pair<const SourceFile*, LineRange>> period_over(const Trace& trace, const Stack& stack,
                                                                   const LoopSource& loop) {
  std::optional<std::pair<const SourceFile*, LineRange>> period;
  for (std::size_t depth = loop.depth; depth < stack.size(); ++depth) {
    const Frame& frame = stack[stack.size() - 1 - depth];
    const SourceFile* file = trace.source_of(frame);
    if (file == nullptr) continue;
    for (const auto& [lines, kind] : file->facts) {
      if (kind != LineFact::Kind::occasional || !lines.holds(frame.line) ||
          (depth == loop.depth && lines.first < loop.line))
        continue;
      if (std::ranges::count(file->facts, LineFact{lines, LineFact::Kind::periodic}) == 0) return std::nullopt;
      period = {file, lines};
    }
  }
  return period;
}

}  // namespace

bool may_fill_cache(const Trace& trace, const Stack& stack, const LoopSource& loop) {
  for (std::size_t depth = loop.depth; depth < stack.size(); ++depth) {
    const Frame& frame = stack[stack.size() - 1 - depth];
    const SourceFile* file = trace.source_of(frame);
    const auto is_in_loop_around_it = [&](const LineRange& fill) {
      return fill.holds(frame.line) && (depth > loop.depth || fill.first > loop.line || fill.last == loop.line);
    };
    if (file != nullptr && std::ranges::any_of(file->cache_fills, is_in_loop_around_it)) return true;
  }
  return false;
}

bool may_stop_running(const Trace& trace, const Stack& stack, const LoopSource& loop) {
  for (std::size_t depth = loop.depth; depth < stack.size(); ++depth) {
    const Frame& frame = stack[stack.size() - 1 - depth];
    const SourceFile* file = trace.source_of(frame);
    const auto guards_it = [&](const LineFact& fact) {
      return fact.kind == LineFact::Kind::may_end && fact.lines.holds(frame.line) &&
             (depth > loop.depth || fact.lines.first > loop.line);
    };
    if (file != nullptr && std::ranges::any_of(file->facts, guards_it)) return true;
  }
  return false;
}

bool lacks_source(const Trace& trace, const Stack& stack, const LoopSource& loop) {
  const auto is_unread = [&](const Frame& frame) {
    const bool is_programs = has_own_source(frame) || std::ranges::none_of(stack, has_own_source);
    return is_programs && !frame.module.empty() && trace.source_of(frame) == nullptr;
  };
  return std::any_of(stack.begin(), stack.end() - std::min<std::ptrdiff_t>(loop.depth, std::ssize(stack)), is_unread);
}

bool may_wrap_tag(const Trace& trace, const Stack& stack, const LoopSource& loop) {
  return lacks_source(trace, stack, loop) || library_entry(stack) != nullptr ||
         std::ranges::any_of(stack, [&](const Frame& frame) {
           const SourceFile* file = trace.source_of(frame);
           return file != nullptr && file->start_of(LineFact::Kind::wrapping_tag, frame.line) != 0;
         });
}

bool is_due_again(const Trace& trace, const Stack& stack, const Loop& loop, std::size_t cycle) {
  const auto period = period_over(trace, stack, loop.source());
  if (!period) return false;
  const auto stands_under_it = [&](const Frame& frame) {
    return frame.file == period->first->path && period->second.holds(frame.line);
  };
  std::set<SiteId> seen;
  for (Position at = loop.start(cycle + 1); at < loop.end(); ++at) {
    const SiteId later = trace[loop.thread()].events.call(at).site;
    if (seen.insert(later).second && std::ranges::any_of(trace.sites[later], stands_under_it)) return false;
  }
  return true;
}

bool stands_where_none_is_freed(const Trace& trace, const Stack& stack, const LoopSource& loop) {
  const auto period = period_over(trace, stack, loop);
  return period && std::ranges::count(period->first->facts, LineFact{period->second, LineFact::Kind::acquiring}) > 0;
}

std::optional<std::uint32_t> first_line_in(const Trace& trace, const LoopSource& loop, LineFact::Kind kind) {
  const SourceFile* file = trace.source_of({.file = loop.file});
  if (file == nullptr) return std::nullopt;
  const auto written = std::ranges::find(file->loops, loop.line, &SourceLoop::first);
  for (const LineFact& fact : file->facts) {
    if (fact.kind == kind && written != file->loops.end() && written->holds(fact.lines.first)) return fact.lines.first;
  }
  return std::nullopt;
}

}  // namespace mpirewind
