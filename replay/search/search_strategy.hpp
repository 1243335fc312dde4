// Moves a machine along one path of a search, and takes note of the failures and leads on it.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <vector>

#include "replay/search/inboxes.hpp"
#include "replay/search/moves.hpp"
#include "replay/search/search.hpp"
#include "replay/search/symmetry.hpp"
#include "sim/run/strategies/guided.hpp"
#include "sim/run/untimed_driver.hpp"

namespace mpirewind {

// What all paths of one search share.
struct SearchSpace {
  const Program& program;
  const Library& library;
  const Placement& placement;
  const Inboxes& inboxes;
};

// What a part of a search brings back. It holds choices and no words, since every failure is run again to be told.
struct SearchYield {
  std::map<std::uint64_t, Route> failures;  // the best for each set of call sites at fault
  std::map<std::uint64_t, Route> leads;     // the best for each call site whose other answer starts one
  // For each call site, a way to another answer that does no harm here, but to which the real program might react.
  std::map<std::uint64_t, Route> variations;
  std::uint64_t lead_count = 0;
  std::uint64_t schedules = 0;
  std::uint64_t steps = 0;
  bool exhaustive = true;  // nothing was left for want of steps or memory
};

enum class HistoryId : std::uint32_t { start = UINT32_MAX };

// The choices of many paths, as a tree.
class ChoiceTree {
 public:
  HistoryId extend(HistoryId history, const Choice& choice);
  std::vector<Choice> choices(HistoryId history) const;

 private:
  std::vector<std::pair<Choice, HistoryId>> links_;
};

struct SearchPath {
  Machine machine;
  HistoryId history = HistoryId::start;
  std::uint32_t other_answers = 0;  // on the history
  std::uint64_t latest_site = 0;    // of those
  // Call sites that have already deadlocked. They are relaxed from then on, so that a later fault is found too.
  std::vector<Choice> relaxed_sites;
  std::vector<SymmetricWildcards> settled;  // wildcards whose order does not matter
};

class SearchStrategy final : public Strategy {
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

  // Remembers an open answer that differs from the recording, if the path has taken none yet.
  void note_variation(const SearchPath& path, const Choice& answer);

  bool is_settled(const SearchPath& path, const Question& question) const;
  // The next so many questions get their recorded answers as soon as those are there.
  void skip_questions(std::uint64_t count) { skipped_ = count; }
  // No call is entered once so many steps are spent.
  void limit_steps(std::uint64_t steps) { steps_max_ = steps; }
  void charge(std::uint64_t steps) { steps_ += steps; }
  std::uint64_t steps() const { return steps_; }
  bool is_out_of_steps() const { return steps_ >= steps_max_; }

  const ChoiceTree& histories() const { return histories_; }
  // `before` leads to where the paths began.
  SearchYield yield(const ChoiceTree& earlier = {}, HistoryId before = HistoryId::start) const;

  bool admit(Machine& machine, EventRef event) override;
  std::optional<std::int64_t> insist(const Machine& machine, const Question& question) override;
  std::optional<std::int64_t> choose(const Machine& machine, const Question& question) override;
  bool unstick(Machine& machine) override { return relax_sites(machine, path_->relaxed_sites); }

 private:
  struct Mark {
    Fidelity fidelity = Fidelity::exact;
    std::uint32_t other_answers = 0;
    HistoryId history = HistoryId::start;
  };
  using Marks = std::map<std::uint64_t, Mark>;

  static void mark(Marks& marks, std::uint64_t key, const SearchPath& path, Fidelity fidelity);
  void note_lead(const SearchPath& path);
  bool relax_deadlocked_sites(SearchPath& path, const std::vector<ThreadId>& threads);
  bool relax_towards_recording(SearchPath& path);

  const SearchSpace& space_;
  UntimedDriver runner_;
  SearchPath* path_ = nullptr;  // the one that is advancing
  ChoiceTree histories_;
  Marks failures_;
  Marks leads_;
  Marks variations_;
  std::uint64_t lead_count_ = 0;
  std::uint64_t skipped_ = 0;
  std::uint64_t steps_ = 0;
  std::uint64_t steps_max_ = std::numeric_limits<std::uint64_t>::max();
};

}  // namespace mpirewind
