// Which leads one rerun can follow together, and its plan.
#include <algorithm>
#include <span>
#include <utility>

#include "replay/confirm/forcing.hpp"
#include "replay/confirm/leads.hpp"

namespace mpirewind {
namespace {

// For finding out which routes can be taken together.
constexpr std::uint64_t joining_steps_max = 20'000'000;

bool has_route(const Lead& lead) { return !lead.route.empty(); }

// Two changes to the order of one process's threads may undo each other. So may two at one wildcard, since each changes
// which of a sender's messages is next; and another sender changes what an event loop's branches are.
bool may_undo(const Program& program, const Choice& one, const Choice& other) {
  if (program.process_of(one.event.thread) != program.process_of(other.event.thread)) return false;
  const auto are = [&](Freedom first, Freedom second) { return one.freedom == first && other.freedom == second; };
  return are(Freedom::turn, Freedom::turn) || are(Freedom::sender, Freedom::handler) ||
         are(Freedom::handler, Freedom::sender) ||
         (are(Freedom::sender, Freedom::sender) &&
          site_key(program.call(one.event)) == site_key(program.call(other.event)));
}

ForcePlan join_routes(const std::deque<Lead>& leads, const WhatIf& what_if, std::vector<ForcedLeads::Member>& members) {
  const Program& program = leads.front().story.program;
  const Setup setup = load_setup(program.trace(), what_if, DefaultLibrary::portable);
  std::vector<Choice> choices = leads.front().route;
  members.emplace_back();
  std::uint64_t steps = 0;
  for (std::size_t nth = 1; nth < leads.size() && steps < joining_steps_max; ++nth) {
    if (!has_route(leads[nth]) || &leads[nth].story.program.trace() != &program.trace()) continue;
    const auto are_rivals = [&](const Choice& one, const Choice& other) { return may_undo(program, one, other); };
    if (std::ranges::find_first_of(choices, leads[nth].route, are_rivals) != choices.end()) continue;
    std::vector<Choice> joined = choices;
    std::ranges::copy_if(leads[nth].route, std::back_inserter(joined),
                         [&](const Choice& one) { return std::ranges::count(choices, one) == 0; });
    const WitnessRun trial(program, setup, joined, WitnessRun::Until::choices_made);
    steps += trial.cost();
    if (!trial.has_made_its_choices()) continue;
    choices = std::move(joined);
    members.push_back({nth});
  }
  const WitnessRun run(program, setup, choices, WitnessRun::Until::choices_made);
  const PlannedRun planned = plan_run(run);
  for (ForcedLeads::Member& member : members) {
    const std::vector<Choice>& route = leads[member.lead].route;
    member.story = story_of(program, route, run.machine());
    const auto last = std::find_if_not(route.rbegin(), route.rend(), is_relaxation);
    for (auto [step, end] = planned.decisive_steps.equal_range(last->event.thread); step != end; ++step)
      member.steps.push_back(step->second);
  }
  return planned.plan;
}

ForcePlan join_steps(const std::deque<Lead>& leads, Duration patience, std::vector<ForcedLeads::Member>& members) {
  const Program& program = leads.front().story.program;
  ForcePlan plan;
  bool has_delay = false;
  for (std::size_t nth = 0; nth < leads.size(); ++nth) {
    const Lead& lead = leads[nth];
    if (lead.steps.empty() || &lead.story.program.trace() != &program.trace()) continue;
    // Two delays may make up for each other.
    if (counts_its_function(lead.steps.front().force) && std::exchange(has_delay, true)) continue;
    ForcedLeads::Member& member = members.emplace_back(ForcedLeads::Member{nth, {}, lead.story});
    for (Story::Step& told : member.story.steps) told.visit = step_at(program, told.choice, no_answer).visit;
    for (ForceStep step : lead.steps) {
      if (step.force != Force::fail_poll) step.answer = std::min(step.answer, patience.count());
      member.steps.push_back(plan.steps.size());
      plan.steps.push_back(step);
    }
  }
  return plan;
}

}  // namespace

ForcedLeads plan_leads(const std::deque<Lead>& leads, const WhatIf& what_if, Duration patience) {
  const Lead& first = leads.front();
  ForcedLeads forced;
  ForcePlan plan{.sends = SendRule::synchronous, .synchronise_collectives = true};
  if (first.story.strictest_library) {
    forced.members.push_back({0, {}, first.story});
  } else {
    plan = has_route(first) ? join_routes(leads, what_if, forced.members) : join_steps(leads, patience, forced.members);
  }
  plan.patience = patience;
  forced.plan = {force_plan_text(plan, first.story.program.trace()), plan.steps.size()};
  return forced;
}

Story join_stories(const std::vector<ForcedLeads::Member>& members) {
  Story joined = members.front().story;
  for (const ForcedLeads::Member& member : std::span(members).subspan(1)) {
    joined.steps.insert(joined.steps.end(), member.story.steps.begin(), member.story.steps.end());
    joined.more_steps += member.story.more_steps;
  }
  if (joined.steps.size() <= story_steps_max) return joined;
  joined.more_steps += joined.steps.size() - (story_steps_max - 1);
  joined.steps.resize(story_steps_max - 1);
  return joined;
}

}  // namespace mpirewind
