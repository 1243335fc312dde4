#include "replay/witnesses/shrink.hpp"

#include <algorithm>
#include <map>

namespace mpirewind {
namespace {

// More relaxations than this at one call site are told better as a rule for the site.
constexpr std::size_t single_relaxations_max = 4;

class Shrinker {
 public:
  Shrinker(const Program& program, const Setup& setup, std::vector<Choice> choices, const Diagnosis& failure,
           std::uint64_t steps_max)
      : program_(program), setup_(setup), failure_(failure), choices_(std::move(choices)), steps_max_(steps_max) {}

  std::vector<Choice> run() {
    generalise();
    if (choices_.size() > story_steps_max &&
        std::ranges::all_of(choices_, [this](const Choice& one) { return is_on_its_way(one); }))
      return std::move(choices_);
    // Delta debugging (Zeller and Hildebrandt, 2002): runs of choices are dropped, and then runs half as long.
    for (std::size_t length = choices_.size(); length > 0; length = length == 1 ? 0 : (length + 1) / 2) {
      for (std::size_t first = 0; first < choices_.size() && steps_ < steps_max_;) {
        std::vector<Choice> fewer = choices_;
        const auto from = fewer.begin() + static_cast<std::ptrdiff_t>(first);
        fewer.erase(from, from + static_cast<std::ptrdiff_t>(std::min(length, fewer.size() - first)));
        if (!adopt(std::move(fewer))) first += length;
      }
    }
    return std::move(choices_);
  }

 private:
  // A thread at fault had deadlocked at this call site before. A long row of those is not worth a run for each.
  bool is_on_its_way(const Choice& choice) const {
    const auto is_its = [&](const InvolvedCall& call) {
      return !call.victim && call.event.thread == choice.event.thread;
    };
    return is_relaxation(choice) && choice.answer == whole_site && std::ranges::any_of(failure_.calls, is_its);
  }

  void generalise() {
    const auto site_of = [this](const Choice& choice) { return site_key(program_.call(choice.event)); };
    std::map<std::uint64_t, std::size_t> counts;
    for (const Choice& choice : choices_) counts[site_of(choice)] += is_relaxation(choice) ? 1 : 0;
    for (const auto& site : counts) {
      if (site.second <= single_relaxations_max || steps_ >= steps_max_) continue;
      const auto is_there = [&](const Choice& choice) {
        return is_relaxation(choice) && site_of(choice) == site.first;
      };
      std::vector<Choice> fewer = choices_;
      const auto first = std::find_if(fewer.begin(), fewer.end(), is_there);
      first->answer = whole_site;
      fewer.erase(std::remove_if(first + 1, fewer.end(), is_there), fewer.end());
      adopt(std::move(fewer));
    }
  }

  bool adopt(std::vector<Choice> choices) {
    const WitnessRun run(program_, setup_, choices);
    steps_ += run.cost();
    // An answer that is dropped here only to be given for want of another belongs in the story.
    const auto is_answer = [](const Choice& choice) { return !is_relaxation(choice); };
    const bool hides_answers = run.has_other_answers() && std::none_of(choices.begin(), choices.end(), is_answer);
    if (hides_answers || !find_again(run, failure_)) return false;
    choices_ = std::move(choices);
    return true;
  }

  const Program& program_;
  const Setup& setup_;
  const Diagnosis& failure_;
  std::vector<Choice> choices_;
  std::uint64_t steps_max_;
  std::uint64_t steps_ = 0;
};

}  // namespace

std::optional<Diagnosis> find_again(const WitnessRun& run, const Diagnosis& failure) {
  for (Diagnosis& found : run.failures()) {
    if (share_cause(found, failure) && !is_stronger(failure, found)) return std::move(found);
  }
  return std::nullopt;
}

std::vector<Choice> shrink(const Program& program, const Setup& setup, std::vector<Choice> choices,
                           const Diagnosis& failure, std::uint64_t steps_max) {
  return Shrinker(program, setup, std::move(choices), failure, steps_max).run();
}

}  // namespace mpirewind
