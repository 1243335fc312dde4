// From the routes that a search brings back to diagnoses, each with its story, its thresholds and its witness.
#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/confirm/forcing.hpp"
#include "replay/confirm/leads.hpp"
#include "replay/diagnosis/resolve.hpp"
#include "replay/search/search.hpp"
#include "replay/witnesses/shrink.hpp"
#include "replay/witnesses/thresholds.hpp"
#include "traces/census.hpp"
#include "traces/formats/otf2.hpp"
#include "traces/last_calls.hpp"
#include "traces/provenance.hpp"

namespace mpirewind {
namespace {

// Each failure is run again to be diagnosed. Shrinking only shortens its story. Its share is the same however many
// failures there are, so that a shard tells one as the whole search does.
constexpr std::uint64_t diagnosing_steps_max = 400'000'000;
constexpr std::uint64_t default_shrinking_steps = 32'000'000;
constexpr std::uint64_t shrunk_failures_max = 8;
// Of the budget and the time. The rest is for shrinking.
constexpr std::uint32_t searching_eighths = 7;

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
                  run.deviations(),
                  true};
  std::copy_if(run.given().begin(), run.given().end(), std::back_inserter(witness.choices), is_relaxation);
  return witness;
}

Diagnosis with_reproduction(const WitnessRun& run, const Setup& setup, Diagnosis failure) {
  const auto orders_threads = [](const Choice& one) {
    return one.freedom == Freedom::turn || one.freedom == Freedom::overtake;
  };
  if (failure.evidence == Evidence::possible && std::ranges::any_of(run.given(), orders_threads)) {
    failure.basis = Grounds::thread_order;
    failure.remarks = {ThreadsRace{}};
  } else if (failure.kind == Kind::deadlock) {
    if (failure.evidence == Evidence::predicted)
      failure.basis = run.has_other_answers() ? Grounds::allowed_match : why_it_passed(run.machine(), setup, failure);
    add_thresholds(run.machine(), setup, failure);
  }
  if (std::ranges::count(run.given(), Freedom::start, &Choice::freedom) > 0) failure.remarks = {StartallOrder{}};
  if (const auto cancel = std::ranges::find(run.given(), Freedom::cancel, &Choice::freedom);
      cancel != run.given().end())
    failure.remarks = {CancelRace{failure.program.outcome(cancel->event, cancel->part).cancel}};
  failure.plan = plan_failure(run, failure);
  // Answers that are given for want of the recorded ones are worth telling only if there is nothing else.
  const bool is_untold = run.given().empty() && failure.evidence == Evidence::possible && run.has_other_answers();
  failure.story = story_of(failure.program, is_untold ? run.deviations() : run.given(), run.machine());
  failure.witness = witness_of(run, setup);
  return failure;
}

// Returns the steps that went into shrinking.
std::uint64_t add_failures(const Program& program, const Setup& setup, const std::vector<Route>& routes,
                           const SearchLimits& limits, Assessment& assessment) {
  const std::uint64_t for_all = limits.budget ? *limits.budget / 8 * (8 - searching_eighths) : default_shrinking_steps;
  std::uint64_t steps = 0;
  std::uint64_t shrinking = 0;
  for (std::size_t nth = 0; nth < routes.size(); ++nth) {
    if (steps > diagnosing_steps_max || (nth > 0 && limits.is_out_of_time())) {
      assessment.doubt(Doubt::Why::unexplained_failures).count = routes.size() - nth;
      break;
    }
    const WitnessRun run(program, setup, routes[nth].choices);
    steps += run.cost();
    for (Diagnosis& failure : run.failures()) {
      failure.witness.emplace();
      if (is_explained(failure, assessment.diagnoses)) continue;
      const std::uint64_t end = std::min(shrinking + for_all / shrunk_failures_max, for_all);
      const auto may_spend = [&](std::uint64_t more) {
        if (shrinking + more > end || limits.is_out_of_time()) return false;
        shrinking += more;
        return true;
      };
      const std::vector<Choice> fewest = shrink(run, setup, failure, may_spend);
      if (fewest == run.given()) {
        assessment.add(with_reproduction(run, setup, std::move(failure)));
      } else {
        const WitnessRun shortest(program, setup, fewest);
        assessment.add(with_reproduction(shortest, setup, find_again(shortest, failure).value()));
      }
      assessment.diagnoses.back().route_rank = rank_of(routes[nth]);
    }
  }
  return shrinking;
}

// Under a named library, a hang that needs larger messages is no finding, but it is worth knowing.
void note_hangs_at_larger_sizes(const Program& program, const Setup& setup, SearchLimits limits,
                                Assessment& assessment) {
  Setup strict = setup;
  strict.recorded = std::exchange(strict.chosen, load_library("portable"));
  Assessment all{.diagnoses = assessment.diagnoses};
  limits.budget = 0;
  add_failures(program, strict, search(program, strict, limits).failures, limits, all);
  for (Diagnosis& hang : std::span(all.diagnoses).subspan(assessment.diagnoses.size())) {
    std::erase_if(hang.islands, [&](const Island& island) { return island.library != setup.chosen.title; });
    if (hang.threshold || !hang.islands.empty()) assessment.notes.emplace_back(HangsIfLarger{std::move(hang)});
  }
}

// Adds what no search of this trace could cover.
Coverage coverage_of(const Program& program, const SearchResult& found, const ChoiceSites& sites) {
  const Trace& trace = program.trace();
  Coverage coverage = found.coverage;
  coverage.searched = true;
  coverage.places = sites.places;
  coverage.assumes_same_calls = !found.variations.empty() || !sites.first_locks.empty();
  const auto add_leads = [&](const std::vector<EventRef>& calls, Freedom freedom, std::int64_t answer) {
    for (const EventRef call : calls) coverage.leads.insert(branch_name(program, {freedom, call, 0, answer}));
  };
  for (const auto& pairs : sites.serial_threads) add_leads({pairs.front().later}, Freedom::overtake, reversed_in_one);
  add_leads(sites.unfailed_polls, Freedom::poll, poll_fails);
  add_leads(sites.unmet_polls, Freedom::poll, poll_succeeds);
  add_leads(sites.impatient_probes, Freedom::poll, poll_gives_up);
  add_leads(sites.single_batches, Freedom::batch, larger_batch);
  add_leads(sites.cancelled_sends, Freedom::cancel, 0);
  const auto note = [&](bool holds, Coverage::Unknown unknown) {
    if (holds) coverage.unknowns.push_back(unknown);
  };
  for (const Route& lead : found.leads) {
    note(!lead.branch, Coverage::Unknown::branches);
    if (lead.branch) coverage.leads.insert(branch_name(program, *lead.branch));
  }
  note(std::ranges::count(trace.blind_spots, otf2_hides_choices) > 0, Coverage::Unknown::hidden_choices);
  note(has_unmodelled_calls(trace), Coverage::Unknown::unmodelled_calls);
  const auto was_cut_off = [](const Process& process) { return process.ending.fate != Fate::exited; };
  note(std::ranges::any_of(trace.processes, was_cut_off), Coverage::Unknown::after_the_end);
  return coverage;
}

}  // namespace

void search_orders(AnalysisInput& input, Assessment& assessment) {
  RecordedRun& recorded = input.recorded;
  const Setup& setup = input.setup;
  assessment.search.emplace();
  // That a call of an extrapolated trace returns is no fact, so one that cannot is for the search to explain.
  if (!recorded.is_understood() && (!is_extrapolated(input.trace()) || lacks_calls(input.trace()))) return;
  const Program program = input.program.with_scale(setup.scale());
  const bool may_differ = recorded.needed_relaxation() || recorded.machine().may_ask() ||
                          !recorded.machine().anomalies().mismatches().empty();
  const WhatIf& what_if = input.request.what_if;
  const SearchLimits limits = input.request.search.part(what_if.faults.empty() && !what_if.fault_file ? 8 : 4);
  // A program that has no question to ask, and that finished with nothing buffered, has had its one schedule.
  const SearchResult found =
      may_differ ? search(program, setup, limits.part(searching_eighths))
                 : SearchResult{{limits.shard == 0 ? 1U : 0U, recorded.machine().steps(), recorded.machine().steps()}};
  if (!found.has_baseline) assessment.doubt(Doubt::Why::baseline_unfinished);
  const std::uint64_t shrinking = add_failures(program, setup, found.failures, limits, assessment);
  if (recorded.has_unseen_traffic()) {
    std::erase_if(assessment.diagnoses, [](const Diagnosis& one) {
      return one.witness && (one.kind != Kind::deadlock || one.evidence == Evidence::possible);
    });
  }
  if (!setup.chosen.portable && recorded.needed_relaxation())
    note_hangs_at_larger_sizes(program, setup, limits, assessment);
  const ChoiceSites sites = find_choice_sites(program);
  assessment.search = coverage_of(program, found, sites);
  assessment.search->steps += shrinking;
  if (input.leads != nullptr) *input.leads = leads_of(program, setup, found, sites);
}

}  // namespace mpirewind
