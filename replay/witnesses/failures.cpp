#include "replay/witnesses/failures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "replay/analysis/explain.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "replay/confirm/forcing.hpp"
#include "replay/witnesses/shrink.hpp"
#include "replay/witnesses/thresholds.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

// Each failure is run again to be told, which is bounded as the search is. Shrinking only shortens its story.
constexpr std::uint64_t telling_steps_max = 400'000'000;
constexpr std::uint64_t shrinking_steps_max = 20'000'000;

// A message that nobody receives, a collective that not all join, or a call that did hang, hangs in other company when
// less is buffered. That is still one fault.
bool is_other_face_of(const Finding& deadlock, const Finding& known) {
  const bool may_hang = known.kind == Kind::deadlock || known.kind == Kind::unreceived_message ||
                        known.kind == Kind::collective_mismatch ||
                        (known.kind == Kind::invalid_argument && known.severity == Severity::error);
  if (deadlock.kind != Kind::deadlock || !may_hang || known.evidence != Evidence::observed) return false;
  const std::set<std::string> theirs = places_at_fault(known);
  const std::set<std::string> ours = places_at_fault(deadlock);
  return std::any_of(ours.begin(), ours.end(), [&](const std::string& place) {
    return theirs.contains(place) && !place.starts_with(name_of(Function::Finalize));
  });
}

// Members that finalized without one collective call also lack all later ones on that communicator.
bool is_in_later_collective(const Trace& trace, const Finding& deadlock, const Finding& known) {
  const auto finalizes = [](const Site& site) { return site.call == name_of(Function::Finalize); };
  if (deadlock.kind != Kind::deadlock || known.kind != Kind::collective_mismatch ||
      std::ranges::none_of(known.sites, finalizes))
    return false;
  std::map<ThreadId, EventRef> lonely;
  for (const Site& site : known.sites) lonely.emplace(site.event.thread, site.event);
  return std::ranges::any_of(deadlock.sites, [&](const Site& site) {
    const auto first = lonely.find(site.event.thread);
    if (site.victim || first == lonely.end() || site.event <= first->second) return false;
    const Call call = trace[site.event].call;
    return semantics(call.function).pattern != Pattern::none && call.comm == trace[first->second].call.comm;
  });
}

bool is_news(const Trace& trace, const Report& report, const Finding& failure) {
  return std::none_of(report.findings.begin(), report.findings.end(), [&](const Finding& known) {
    return (share_cause(known, failure) && !is_stronger(failure, known)) || is_other_face_of(failure, known) ||
           is_in_later_collective(trace, failure, known);
  });
}

std::string why_it_passed(const Machine& stuck, const Setup& setup, const Finding& deadlock) {
  const std::vector<Choice> ways = ways_out(stuck, deadlock);
  if (ways.empty()) return "MPI lets these calls wait, though the recorded library did not";
  const Trace& trace = stuck.program().trace();
  const Operation& first = stuck[stuck.subject_of(ways.front())];
  if (first.role == Role::participant) {
    return fmt::format("the recorded run got past only because {} let {} leave before all had entered",
                       name_of(trace[first.origin].call.function), who(trace, first.owner));
  }
  if (!setup.chosen.portable)
    return fmt::format("{} does not buffer these {} messages", setup.chosen.title, format_bytes(first.size));
  return fmt::format("the recorded run got past only because its {} messages were buffered",
                     format_bytes(first.recorded_size));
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

Finding tell_failure(const WitnessRun& run, const Setup& setup, Finding failure) {
  if (failure.kind == Kind::deadlock) {
    if (failure.evidence == Evidence::predicted)
      failure.basis = run.has_other_answers() ? unseen_change_basis : why_it_passed(run.machine(), setup, failure);
    add_thresholds(run.machine(), setup, failure);
  }
  if (std::ranges::count(run.given(), Freedom::start, &Choice::freedom) > 0) {
    failure.notes = {"MPI_Startall may start its requests in any order, and these compete for the same match"};
    failure.advice = {"start them one by one with MPI_Start, or give each a tag of its own"};
  }
  const ForcedRunPlan forecast = forecast_failure(run, failure);
  failure.story = forecast.story;
  failure.witness_text = write_witness(run.machine().program().trace(), witness_of(run, setup), forecast);
  return failure;
}

}  // namespace

void add_failures(const Program& program, const Setup& setup, const std::vector<Route>& routes, Report& report) {
  std::uint64_t steps = 0;
  for (std::size_t nth = 0; nth < routes.size(); ++nth) {
    if (steps > telling_steps_max) {
      report.doubts.push_back(fmt::format("the search met {} that the budget left no steps to explain",
                                          format_count(routes.size() - nth, "more failure")));
      return;
    }
    const WitnessRun run(program, setup, routes[nth].choices);
    steps += run.cost();
    for (Finding& failure : run.failures()) {
      if (!is_news(program.trace(), report, failure)) continue;
      const std::vector<Choice> fewest =
          shrink(program, setup, run.given(), failure, shrinking_steps_max / routes.size());
      if (fewest == run.given()) {
        add_finding(report, tell_failure(run, setup, std::move(failure)));
      } else {
        const WitnessRun shortest(program, setup, fewest);
        add_finding(report, tell_failure(shortest, setup, find_again(shortest, failure).value()));
      }
    }
  }
}

}  // namespace mpirewind
