// From the routes that a search brings back to diagnoses, each with its story, its thresholds and its witness.
#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/confirm/forcing.hpp"
#include "replay/diagnosis/resolve.hpp"
#include "replay/search/search.hpp"
#include "replay/witnesses/shrink.hpp"
#include "replay/witnesses/thresholds.hpp"

namespace mpirewind {
namespace {

// Each failure is run again to be diagnosed, which is bounded as the search is. Shrinking only shortens its story.
constexpr std::uint64_t diagnosing_steps_max = 400'000'000;
constexpr std::uint64_t shrinking_steps_max = 20'000'000;
constexpr std::size_t leads_planned_max = 16;

Basis why_it_passed(const Machine& stuck, const Setup& setup, const Diagnosis& deadlock) {
  const std::vector<Choice> ways = ways_out(stuck, deadlock);
  if (ways.empty()) return Grounds::allowed_wait;
  const Operation& first = stuck[stuck.subject_of(ways.front())];
  if (setup.chosen.portable) return GotPast{first.origin, first.role == Role::participant, first.recorded_size};
  return GotPast{first.origin, first.role == Role::participant, first.size, setup.chosen.title};
}

// All that a replay needs: the relaxations, and every answer that is not as recorded.
Witness witness_of(const WitnessRun& run, const Setup& setup) {
  const WhatIf& asked = setup.what_if;
  Witness witness{{.library = asked.library.value_or("portable"),
                   .fabric = asked.fabric,
                   .ranks_per_node = asked.ranks_per_node,
                   .host_file = asked.host_file,
                   .scale_messages = asked.scale_messages,
                   .eager_limit = asked.eager_limit},
                  run.deviations()};
  std::copy_if(run.given().begin(), run.given().end(), std::back_inserter(witness.choices), is_relaxation);
  return witness;
}

Diagnosis with_reproduction(const WitnessRun& run, const Setup& setup, Diagnosis failure) {
  if (failure.kind == Kind::deadlock) {
    if (failure.evidence == Evidence::predicted)
      failure.basis = run.has_other_answers() ? Grounds::allowed_match : why_it_passed(run.machine(), setup, failure);
    add_thresholds(run.machine(), setup, failure);
  }
  if (std::ranges::count(run.given(), Freedom::start, &Choice::freedom) > 0) failure.remarks = {StartallOrder{}};
  failure.plan = plan_failure(run, failure);
  failure.story = story_of(run);
  failure.witness = witness_of(run, setup);
  return failure;
}

void add_failures(const Program& program, const Setup& setup, const std::vector<Route>& routes,
                  Assessment& assessment) {
  std::uint64_t steps = 0;
  for (std::size_t nth = 0; nth < routes.size(); ++nth) {
    if (steps > diagnosing_steps_max) {
      assessment.doubt(Doubt::Why::unexplained_failures).count = routes.size() - nth;
      return;
    }
    const WitnessRun run(program, setup, routes[nth].choices);
    steps += run.cost();
    for (Diagnosis& failure : run.failures()) {
      failure.witness.emplace();
      if (is_explained(failure, assessment.diagnoses)) continue;
      const std::vector<Choice> fewest =
          shrink(program, setup, run.given(), failure, shrinking_steps_max / routes.size());
      if (fewest == run.given()) {
        assessment.add(with_reproduction(run, setup, std::move(failure)));
      } else {
        const WitnessRun shortest(program, setup, fewest);
        assessment.add(with_reproduction(shortest, setup, find_again(shortest, failure).value()));
      }
    }
  }
}

// Under a named library, a hang that needs larger messages is no finding, but it is worth knowing.
void note_hangs_at_larger_sizes(const Program& program, const Setup& setup, Assessment& assessment) {
  Setup strict = setup;
  strict.recorded = std::exchange(strict.chosen, load_library("portable"));
  Assessment all{.diagnoses = assessment.diagnoses};
  add_failures(program, strict, search(program, strict, {.budget = 0}).failures, all);
  for (Diagnosis& hang : std::span(all.diagnoses).subspan(assessment.diagnoses.size())) {
    if (hang.threshold) assessment.notes.emplace_back(HangsIfLarger{std::move(hang)});
  }
}

std::vector<Lead> plan_leads(const Program& program, const Setup& setup, const SearchResult& found) {
  std::vector<Lead> leads;
  if (found.coverage.leads > 0 && setup.chosen.portable) leads.push_back(follow_strictest_library(program));
  for (const Route& route : found.leads) {
    if (leads.size() < leads_planned_max) leads.push_back(follow_lead(WitnessRun(program, setup, route.choices)));
  }
  const ChoiceSites sites = find_choice_sites(program);
  const auto add = [&](const auto& places, auto follow) {
    for (const auto& place : places) {
      if (leads.size() < leads_planned_max) leads.push_back(follow(program, place));
    }
  };
  add(sites.unfailed_polls, follow_failed_poll);
  add(sites.full_batches, follow_split_batch);
  add(sites.probe_races, follow_probe_race);
  add(sites.poll_races, follow_poll_race);
  return leads;
}

}  // namespace

void search_orders(AnalysisInput& input, Assessment& assessment) {
  RecordedRun& recorded = input.recorded;
  const Setup& setup = input.setup;
  assessment.search.emplace();
  if (!recorded.is_understood()) return;
  const Program program = input.program.with_scale(setup.scale());
  const bool may_differ = recorded.needed_relaxation() || recorded.machine().may_ask() ||
                          !recorded.machine().anomalies().mismatches().empty();
  const SearchResult found =
      may_differ ? search(program, setup, input.request.search) : sole_schedule(program, recorded.machine().steps());
  add_failures(program, setup, found.failures, assessment);
  if (recorded.has_unseen_traffic()) {
    std::erase_if(assessment.diagnoses, [](const Diagnosis& one) {
      return one.witness && (one.kind != Kind::deadlock || one.evidence == Evidence::possible);
    });
  }
  if (!setup.chosen.portable && recorded.needed_relaxation()) note_hangs_at_larger_sizes(program, setup, assessment);
  assessment.search = found.coverage;
  if (input.leads != nullptr) *input.leads = plan_leads(program, setup, found);
}

}  // namespace mpirewind
