#include "replay/witnesses/shrink.hpp"

#include <algorithm>
#include <map>

namespace mpirewind {
namespace {

// More relaxations than this at one call site are told better as a rule for the site.
constexpr std::size_t single_relaxations_max = 4;

// Tries one rule for each call site in place of its many relaxations.
void generalise(const Program& program, std::vector<Choice>& choices, auto still_fails, auto may_go_on) {
  const auto site_of = [&](const Choice& choice) { return site_key(program.call(choice.event)); };
  std::map<std::uint64_t, std::size_t> counts;
  for (const Choice& choice : choices) counts[site_of(choice)] += is_relaxation(choice) ? 1 : 0;
  for (const auto& site : counts) {
    if (site.second <= single_relaxations_max || !may_go_on()) continue;
    const auto is_there = [&](const Choice& choice) { return is_relaxation(choice) && site_of(choice) == site.first; };
    std::vector<Choice> fewer = choices;
    const auto first = std::ranges::find_if(fewer, is_there);
    first->answer = whole_site;
    fewer.erase(std::remove_if(first + 1, fewer.end(), is_there), fewer.end());
    if (still_fails(fewer)) choices = std::move(fewer);
  }
}

// A thread at fault had deadlocked at this call site before. A long row of those is not worth a run for each.
bool is_on_the_way_to(const Diagnosis& failure, const Choice& choice) {
  const auto is_its = [&](const InvolvedCall& call) {
    return !call.victim && call.event.thread == choice.event.thread;
  };
  return is_relaxation(choice) && choice.answer == whole_site && std::ranges::any_of(failure.calls, is_its);
}

}  // namespace

std::optional<Diagnosis> find_again(const WitnessRun& run, const Diagnosis& failure) {
  for (Diagnosis& found : run.failures()) {
    if (share_cause(found, failure) && !is_stronger(failure, found)) return std::move(found);
  }
  return std::nullopt;
}

std::vector<Choice> shrink(const WitnessRun& whole, const Setup& setup, const Diagnosis& failure,
                           const std::function<bool(std::uint64_t)>& may_spend) {
  const Program& program = whole.machine().program();
  std::vector<Choice> choices = whole.given();
  const auto may_go_on = [&] { return may_spend(whole.cost()); };
  const auto still_fails = [&](const std::vector<Choice>& fewer) {
    const WitnessRun run(program, setup, fewer);
    // An answer that is dropped here only to be given for want of another belongs in the story.
    const bool hides_answers = run.has_other_answers() && std::ranges::all_of(fewer, is_relaxation);
    return !hides_answers && find_again(run, failure).has_value();
  };
  generalise(program, choices, still_fails, may_go_on);
  const auto is_on_the_way = [&](const Choice& choice) { return is_on_the_way_to(failure, choice); };
  if (choices.size() <= story_steps_max || !std::ranges::all_of(choices, is_on_the_way))
    drop_runs(choices, choices.size(), still_fails, may_go_on);
  return choices;
}

}  // namespace mpirewind
