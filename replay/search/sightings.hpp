// What the paths of a search bring back. It holds choices and no words, since every failure is run again to be told.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "replay/search/search.hpp"

namespace mpirewind {

// The choices of a path. Paths share what they began with.
class History {
 public:
  History then(const Choice& choice) const;
  std::vector<Choice> choices() const;

 private:
  struct Link {
    Link(const Choice& its_choice, std::shared_ptr<Link> earlier) : choice(its_choice), before(std::move(earlier)) {}
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;
    ~Link();

    Choice choice;
    std::shared_ptr<Link> before;
  };

  std::shared_ptr<Link> last_;
};

struct Sighting {
  enum class Sort : std::uint8_t { failure, lead, variation };

  Sort sort = Sort::failure;
  std::uint64_t key = 0;  // of the call sites at fault, or of the branch
  Fidelity fidelity = Fidelity::exact;
  std::uint32_t other_answers = 0;
  History history;
  std::optional<Choice> branch;
};

// Keeps the best sighting of each sort and key.
class Sightings {
 public:
  // Of one exploration, where the first stands unless a later one is surer or has fewer changes.
  void add(Sighting sighting);
  // Of another one. The order of these calls does not matter.
  void join(const Sightings& others);
  // Best first.
  std::vector<Route> routes(Sighting::Sort sort) const;

 private:
  std::map<std::pair<Sighting::Sort, std::uint64_t>, Sighting> best_;
};

struct SearchYield {
  Sightings sightings;
  std::uint64_t schedules = 0;
  std::uint64_t steps = 0;
  bool exhaustive = true;                        // nothing was left for want of steps or memory
  std::map<std::uint64_t, EventRef> open_sites;  // otherwise, where other answers were left
};

}  // namespace mpirewind
