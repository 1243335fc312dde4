// Moves a machine along one path of a search, and takes note of the failures and leads on it.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <vector>

#include "replay/search/inboxes.hpp"
#include "replay/search/moves.hpp"
#include "replay/search/search_yield.hpp"
#include "replay/search/symmetry.hpp"
#include "sim/run/strategies/guided.hpp"
#include "sim/run/untimed_driver.hpp"

namespace mpirewind {

// What all walks of one search share.
struct SearchSpace {
  const Program& program;
  const Library& library;
  const Placement& placement;
  const Inboxes& inboxes;
};

enum class TrailId : std::uint32_t { start = UINT32_MAX };

// The choices of many paths, as a tree.
class Trails {
 public:
  TrailId extend(TrailId trail, const Choice& choice);
  std::vector<Choice> choices(TrailId trail) const;

 private:
  std::vector<std::pair<Choice, TrailId>> links_;
};

struct Walk {
  Machine machine;
  TrailId trail = TrailId::start;
  std::uint32_t other_answers = 0;  // on the trail
  std::uint64_t latest_site = 0;    // of those
  // Call sites that have already deadlocked. They are relaxed from then on, so that a later fault is found too.
  std::vector<Choice> excused;
  std::vector<SymmetricWildcards> settled;  // wildcards whose order does not matter
};

class SearchDriver final : public Strategy {
 public:
  explicit SearchDriver(const SearchSpace& space)
      : space_(space), runner_(LibraryBehaviour::of(space.library, space.placement), *this) {}
  SearchDriver(const SearchDriver&) = delete;
  SearchDriver& operator=(const SearchDriver&) = delete;
  ~SearchDriver() override = default;

  Walk start() { return {Machine(space_.program, runner_)}; }
  // Takes every forced step. False if the path ends on the way, in a truncation or a guess.
  bool advance(Walk& walk);
  void take(Walk& walk, const Choice& choice);
  // For a walk with no open question: notes the deadlock or the lead, and gets it moving again. False if it is over.
  bool pass_standstill(Walk& walk);

  // Remembers an open answer that differs from the recording, if the walk has taken none yet.
  void note_variation(const Walk& walk, const Choice& answer);

  bool is_settled(const Walk& walk, const Choice& question) const;
  // The next so many questions get their recorded answers as soon as those are there.
  void skip_questions(std::uint64_t count) { skipped_ = count; }
  // No call is entered once so many steps are spent.
  void limit_steps(std::uint64_t steps) { steps_max_ = steps; }
  void charge(std::uint64_t steps) { steps_ += steps; }
  std::uint64_t steps() const { return steps_; }
  bool is_spent() const { return steps_ >= steps_max_; }

  const Trails& trails() const { return trails_; }
  // `before` leads to where the walks began.
  SearchYield yield(const Trails& earlier = {}, TrailId before = TrailId::start) const;

  bool admit(Machine& machine, EventRef event) override;
  std::optional<std::int64_t> insist(const Machine& machine, const Question& question) override;
  std::optional<std::int64_t> choose(const Machine& machine, const Question& question) override;
  bool unstick(Machine& machine) override { return relax_sites(machine, walk_->excused); }

 private:
  struct Mark {
    Fidelity fidelity = Fidelity::exact;
    std::uint32_t other_answers = 0;
    TrailId trail = TrailId::start;
  };
  using Marks = std::map<std::uint64_t, Mark>;

  static void mark(Marks& marks, std::uint64_t key, const Walk& walk, Fidelity fidelity);
  void note_lead(const Walk& walk);
  bool excuse(Walk& walk, const std::vector<ThreadId>& threads);
  bool relax_towards_recording(Walk& walk);

  const SearchSpace& space_;
  UntimedDriver runner_;
  Walk* walk_ = nullptr;  // the one that is advancing
  Trails trails_;
  Marks failures_;
  Marks leads_;
  Marks variations_;
  std::uint64_t lead_count_ = 0;
  std::uint64_t skipped_ = 0;
  std::uint64_t steps_ = 0;
  std::uint64_t steps_max_ = std::numeric_limits<std::uint64_t>::max();
};

}  // namespace mpirewind
