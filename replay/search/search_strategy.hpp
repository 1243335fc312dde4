// Moves a machine along one path of a search, and takes note of the failures and leads on it.
#pragma once

#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "replay/search/inboxes.hpp"
#include "replay/search/moves.hpp"
#include "replay/search/sightings.hpp"
#include "replay/search/symmetry.hpp"
#include "sim/run/strategies/guided.hpp"
#include "sim/run/untimed_driver.hpp"

namespace mpirewind {

// How often a search asks whether it is to go on.
inline constexpr std::uint64_t steps_between_calls = 1U << 16U;

// What all paths of one search share.
struct SearchSpace {
  const Program& program;
  const Library& library;
  const Placement& placement;
  const Inboxes& inboxes;
};

struct SearchPath {
  Machine machine;
  History history;
  std::uint32_t other_answers = 0;  // on the history
  std::optional<Choice> latest;     // of those
  std::uint32_t open_handlers = 0;  // of the machine's, those that have been noted as leads
  bool changed_a_cancel = false;
  bool changed_a_turn = false;
  // Call sites that have already deadlocked. They are relaxed from then on, so that a later fault is found too.
  std::vector<Choice> relaxed_sites;
  std::vector<SymmetricWildcards> settled;  // wildcards whose order does not matter
  std::vector<EventRef> settled_loops;      // the ends of event loops of which the same holds
};

class SearchStrategy : public Strategy {
 public:
  explicit SearchStrategy(const SearchSpace& space)
      : space_(space), runner_(LibraryBehaviour::of(space.library, space.placement), *this) {}
  SearchStrategy(const SearchStrategy&) = delete;
  SearchStrategy& operator=(const SearchStrategy&) = delete;
  ~SearchStrategy() override = default;

  SearchPath start() { return {Machine(space_.program, runner_)}; }
  // Takes every forced step. False if the path ends on the way, in a truncation or a guess.
  bool advance(SearchPath& path);
  void take(SearchPath& path, const Choice& choice);
  // For a path with no open question: notes the deadlock or the lead, and gets it moving again. False if it is over.
  bool pass_standstill(SearchPath& path);
  // The same for a deadlock alone. Nothing if there is none.
  std::optional<bool> pass_deadlock(SearchPath& path);

  // Remembers an open answer that differs from the recording, if the path has taken none yet.
  void note_variation(const SearchPath& path, const Choice& answer);

  bool is_settled(const SearchPath& path, const Question& question) const;
  // Settles the question's event loop if its handlers commute and the trace sends it no message but theirs.
  void settle_if_closed(SearchPath& path, const Question& question) const;
  // The next so many questions get their recorded answers as soon as those are there.
  void skip_questions(std::uint64_t count) { skipped_ = count; }
  // No call is entered once so many steps are spent.
  void limit_steps(std::uint64_t steps) { steps_max_ = steps; }
  void charge(std::uint64_t steps) { steps_ += steps; }
  std::uint64_t steps() const { return steps_; }
  bool is_out_of_steps() const { return steps_ >= steps_max_; }

  // Those since this was last asked.
  std::vector<Sighting> take_sightings() { return std::exchange(sightings_, {}); }

  bool explores() const final { return true; }
  bool admit(Machine& machine, EventRef event) override;
  std::optional<std::int64_t> insist(const Machine& machine, const Question& question) override;
  std::optional<std::int64_t> choose(const Machine& machine, const Question& question) override;
  bool unstick(Machine& machine) override { return relax_sites(machine, path_->relaxed_sites); }

 protected:
  SearchPath& advancing() const { return *path_; }
  // The path gets this answer, or this relaxation.
  void note_choice(SearchPath& path, const Choice& choice, std::optional<std::int64_t> recorded) const;

 private:
  void note_failure(std::uint64_t key, const SearchPath& path, Fidelity fidelity);
  void note_lead(const SearchPath& path, const std::optional<Choice>& branch);
  std::uint64_t key_of(const Choice& branch) const;
  bool relax_deadlocked_sites(SearchPath& path, const std::vector<ThreadId>& threads);
  bool relax_towards_recording(SearchPath& path);

  const SearchSpace& space_;
  UntimedDriver runner_;
  SearchPath* path_ = nullptr;  // the one that is advancing
  std::vector<Sighting> sightings_;
  std::uint64_t skipped_ = 0;
  std::uint64_t steps_ = 0;
  std::uint64_t steps_max_ = std::numeric_limits<std::uint64_t>::max();
};

}  // namespace mpirewind
