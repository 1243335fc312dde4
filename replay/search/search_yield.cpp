#include "replay/search/search_yield.hpp"

#include <algorithm>
#include <tuple>

namespace mpirewind {
namespace {

auto rank_of_route(const Route& route) {
  const auto first = std::find_if_not(route.choices.begin(), route.choices.end(), is_relaxation);
  const auto answers = std::count_if(first, route.choices.end(), [](const Choice& one) { return !is_relaxation(one); });
  const Position earliness = first == route.choices.end() ? 0 : ~first->event.position;
  return std::tuple(route.fidelity, answers, earliness, route.choices.size());
}

void keep_best(std::map<std::uint64_t, Route>& kept, const std::map<std::uint64_t, Route>& more) {
  for (const auto& [key, route] : more) {
    const auto [entry, added] = kept.try_emplace(key, route);
    if (!added && is_better(route, entry->second)) entry->second = route;
  }
}

}  // namespace

bool is_better(const Route& one, const Route& other) { return rank_of_route(one) < rank_of_route(other); }

void SearchYield::add_routes_of(const SearchYield& other) {
  keep_best(failures, other.failures);
  keep_best(leads, other.leads);
  keep_best(variations, other.variations);
}

}  // namespace mpirewind
