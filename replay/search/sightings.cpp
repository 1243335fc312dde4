#include "replay/search/sightings.hpp"

#include <algorithm>

#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

Route route_of(const Sighting& sighting) { return {sighting.fidelity, sighting.history.choices(), sighting.branch}; }

}  // namespace

// The surer route is the better, then the one with fewer other answers, then the one that leaves the recording later.
std::vector<std::uint64_t> rank_of(const Route& route) {
  const auto first = std::ranges::find_if_not(route.choices, is_relaxation);
  const auto relaxations = static_cast<std::uint64_t>(std::ranges::count_if(route.choices, is_relaxation));
  // Reports hold these, and not every reader of JSON keeps 64 bits.
  constexpr std::uint64_t exact_max = (std::uint64_t{1} << 53U) - 1;
  std::vector<std::uint64_t> rank{raw(route.fidelity), route.choices.size() - relaxations,
                                  first == route.choices.end() ? 0 : exact_max - first->event.position,
                                  route.choices.size(), first == route.choices.end() ? 0 : index(first->event.thread)};
  std::uint64_t hash = 0;
  for (const Choice& one : route.choices)
    hash = hash_of(hash, one.freedom, one.event.thread, one.event.position, one.part, one.answer);
  rank.push_back(hash & exact_max);
  return rank;
}

// One link at a time, since a history may be longer than the stack is deep.
History::Link::~Link() {
  while (before != nullptr && before.use_count() == 1) before = std::move(before->before);
}

History History::then(const Choice& choice) const {
  History longer;
  longer.last_ = std::make_shared<Link>(choice, last_);
  return longer;
}

std::vector<Choice> History::choices() const {
  std::vector<Choice> choices;
  for (const Link* link = last_.get(); link != nullptr; link = link->before.get()) choices.push_back(link->choice);
  std::ranges::reverse(choices);
  return choices;
}

void Sightings::add(Sighting sighting) {
  Sighting& kept = best_.try_emplace({sighting.sort, sighting.key}, sighting).first->second;
  if (std::pair(sighting.fidelity, sighting.other_answers) < std::pair(kept.fidelity, kept.other_answers))
    kept = std::move(sighting);
}

void Sightings::join(const Sightings& others) {
  for (const auto& [key, other] : others.best_) {
    const auto [entry, is_new] = best_.try_emplace(key, other);
    if (is_new) continue;
    // Any way into a branch will do, and an early one is the likeliest to be repeated by the real program.
    const bool is_better = other.branch && entry->second.branch
                               ? std::pair(other.other_answers, other.branch->event.position) <
                                     std::pair(entry->second.other_answers, entry->second.branch->event.position)
                               : rank_of(route_of(other)) < rank_of(route_of(entry->second));
    if (is_better) entry->second = other;
  }
}

std::vector<Route> Sightings::routes(Sighting::Sort sort) const {
  std::multimap<std::vector<std::uint64_t>, Route> ranked;
  for (const auto& [key, sighting] : best_) {
    if (key.first != sort) continue;
    const Route route = route_of(sighting);
    ranked.emplace(rank_of(route), route);
  }
  std::vector<Route> routes;
  routes.reserve(ranked.size());
  for (auto& [rank, route] : ranked) routes.push_back(std::move(route));
  return routes;
}

}  // namespace mpirewind
