#include "sim/program/loops/statements.hpp"

#include <algorithm>

#include "traces/describe.hpp"

namespace mpirewind {
namespace {

// Python names the first line of a `with` as it leaves the block, which would look like a jump back.
std::uint32_t end_of_block(const SourceFile& file, std::uint32_t line) {
  const auto block = std::ranges::find_if(file.facts, [&](const LineFact& fact) {
    return fact.kind == LineFact::Kind::with_block && fact.lines.first == line;
  });
  return block == file.facts.end() ? line : block->lines.last;
}

}  // namespace

std::size_t shared_levels(const NestingPath& one, const NestingPath& other) {
  if (&one == &other) return one.size();
  return static_cast<std::size_t>(std::ranges::mismatch(one, other).in1 - one.begin());
}

const Frame& Statements::frame_of(StatementId statement, const Nesting& level) const {
  const Stack& stack = trace_->sites[known_[index(statement)].site];
  return stack[stack.size() - 1 - std::min<std::size_t>(level.depth, stack.size() - 1)];
}

NestingPath Statements::path_to(const Stack& stack) {
  NestingPath path;
  const bool has_lines = std::ranges::any_of(stack, has_own_source);
  for (std::uint32_t depth = 0; depth < stack.size(); ++depth) {
    const Frame& frame = stack[stack.size() - 1 - depth];
    const auto routine = routines_.try_emplace({frame.module, frame.file, frame.function}, routines_.size()).first;
    const bool users = has_lines ? has_own_source(frame) : frame.module == stack.back().module;
    const SourceFile* source = trace_->source_of(frame);
    if (source == nullptr || frame.line == 0) {
      path.push_back(
          {routine->second, depth, frame.line != 0 ? frame.line : frame.offset, Nesting::Kind::opaque_line, users});
      continue;
    }
    for (const SourceLoop& loop : source->loops) {
      if (loop.holds(frame.line))
        path.push_back({routine->second, depth, loop.first, Nesting::Kind::loop, users, loop.count});
    }
    const bool leaves_block = depth + 1 < stack.size() && stack[stack.size() - 2 - depth].function == "__exit__";
    const std::uint32_t line = leaves_block ? end_of_block(*source, frame.line) : frame.line;
    path.push_back({routine->second, depth, line, Nesting::Kind::line, users, 0,
                    source->start_of(LineFact::Kind::occasional, frame.line)});
  }
  // The stack of a script leaves out mpi4py, in which one method may make many calls.
  if (is_script(stack)) path.push_back({.routine = UINT32_MAX, .depth = path.back().depth, .in_users_code = true});
  return path;
}

StatementId Statements::of(const Call& call) {
  if (call.site == SiteId::none) return look_up(call);
  by_site_.resize(trace_->sites.size(), StatementId::none);
  StatementId& known = by_site_[index(call.site)];
  if (known == StatementId::none || function_of(known) != call.function) known = look_up(call);
  return known;
}

bool Statements::lie_outside(const Sequence& events, Position first, Position end, std::span<const Nesting> loop) {
  const auto lies_in_it = [&](Position position) {
    return std::ranges::mismatch(loop, path_of(of(events.call(position)))).in1 == loop.end();
  };
  return (first == 0 || !lies_in_it(first - 1)) && (end >= events.size() || !lies_in_it(end));
}

StatementId Statements::look_up(const Call& call) {
  const Key key = call.site == SiteId::none
                      ? Key{call.function, call.site, call.send.peer, call.receive.peer, call.root}
                      : Key{call.function, first_site_like(call.site), Rank::none, Rank::none, Rank::none};
  const auto [entry, added] = statements_.try_emplace(key, as<StatementId>(known_.size()));
  if (added) known_.push_back({call.function, call.site, path_to(trace_->sites[call.site])});
  return entry->second;
}

SiteId Statements::first_site_like(SiteId site) {
  Stack lines = trace_->sites[site];
  for (Frame& frame : lines) {
    if (frame.line != 0) frame.offset = 0;
  }
  return sites_.try_emplace(std::move(lines), site).first->second;
}

}  // namespace mpirewind
