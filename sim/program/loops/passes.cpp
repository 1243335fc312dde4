#include "sim/program/loops/passes.hpp"

#include <set>

namespace mpirewind {
namespace {

// The places that every pass goes through. A path is cut where it enters code that may repeat its calls.
struct RegularPlaces {
  std::set<NestingPath> repeating;
  bool has_single_call = false;

  bool show_passes() const { return has_single_call || repeating.size() > 1; }
};

RegularPlaces regular_places(const ThreadSteps& steps, std::size_t begin, std::size_t end, std::size_t level) {
  RegularPlaces places;
  std::set<StatementId> seen;
  for (std::size_t step = begin; step < end && !places.show_passes(); ++step) {
    if (!seen.insert(steps[step]).second) continue;
    const NestingPath& path = steps.path(step);
    const auto inside = path.begin() + static_cast<std::ptrdiff_t>(level) + 1;
    const auto is_opaque = [](const Nesting& one) { return one.kind == Nesting::Kind::opaque_line; };
    const auto is_occasional = [&](const Nesting& one) {
      return one.occasional_from >= (one.depth == path[level].depth ? path[level].line : 1);
    };
    if (std::any_of(inside, std::find_if(inside, path.end(), is_opaque), is_occasional)) continue;
    const auto repeats = std::find_if(inside, path.end(), [&](const Nesting& one) {
      return is_opaque(one) || (one.kind == Nesting::Kind::loop && one.count == 0);
    });
    if (repeats == path.end()) {
      places.has_single_call = true;
    } else {
      places.repeating.emplace(path.begin(), is_opaque(*repeats) ? repeats : repeats + 1);
    }
  }
  return places;
}

// The steps with which a call of a library begins right after another from the same line.
Marks seams_in(const ThreadSteps& steps, const Marks& starts, const NestingPath& line) {
  const auto is_under_it = [&](std::size_t step) {
    return step >= starts.front() && step < starts.back() && shared_levels(line, steps.path(step)) == line.size();
  };
  std::set<StatementId> firsts;
  std::set<StatementId> lasts;
  for (std::size_t step = starts.front(); step < starts.back(); ++step) {
    if (!is_under_it(step)) continue;
    if (!is_under_it(step - 1)) firsts.insert(steps[step]);
    if (!is_under_it(step + 1)) lasts.insert(steps[step]);
  }
  Marks seams;
  for (std::size_t step = starts.front() + 1; step < starts.back(); ++step) {
    if (lasts.contains(steps[step - 1]) && firsts.contains(steps[step])) seams.push_back(step);
  }
  return seams;
}

}  // namespace

bool shows_passes(const ThreadSteps& steps, std::size_t begin, std::size_t end, std::size_t level) {
  return regular_places(steps, begin, end, level).show_passes();
}

// The first pass may call a library that has nothing to do later, so it is left out.
Passes passes_of(const ThreadSteps& steps, Marks starts, std::size_t level) {
  const RegularPlaces places = regular_places(steps, starts[1], starts.back(), level);
  if (places.show_passes()) return {std::move(starts)};
  if (places.repeating.empty() || places.repeating.begin()->back().kind == Nesting::Kind::loop)
    return {std::move(starts), {.may_be_more = true}};
  const Marks seams = seams_in(steps, starts, *places.repeating.begin());
  Marks all;
  std::ranges::set_union(starts, seams, std::back_inserter(all));
  const bool is_inferred = all.size() > starts.size();
  return {std::move(all), {is_inferred, is_inferred}};
}

}  // namespace mpirewind
