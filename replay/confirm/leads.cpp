#include "replay/confirm/leads.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "replay/confirm/forcing.hpp"
#include "sim/program/loops/recorded_run.hpp"
#include "traces/frames.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;

// No run is like another, so a delay is twice what it has to outlast, and a few time slices.
constexpr Duration delay_slack = 50ms;
constexpr Duration short_delay = 500ms;
// A loop may give up after some attempts, so a poll fails this often, unless that takes too long.
constexpr std::int64_t retries_outlasted = 10'000;
// For finding out which routes can be taken together.
constexpr std::uint64_t joining_steps_max = 20'000'000;

Duration twice_the_time(const Program& program, EventRef from, Position end) {
  const Duration span = program.timing({from.thread, end - 1}).start - program.timing(from).start;
  return 2 * span + delay_slack;
}

Lead lead_along(const Program& program, const Route& route) {
  const Choice& branch = route.branch.value();
  Lead lead{{program}, {branch_name(program, branch)}, route.choices};
  // A trace of that run has the recorded answer for a lead.
  Choice recorded = branch;
  if (branch.freedom == Freedom::sender) {
    const RequestOutcome outcome = program.outcome(branch.event, branch.part);
    recorded.answer = outcome.status ? raw(outcome.status->source) : branch.answer;
  } else if (branch.freedom == Freedom::request) {
    for (const Completion& done : program.trace().completions(program.call(branch.event)))
      recorded.answer = done.position;
  } else if (branch.freedom == Freedom::cancel) {
    recorded.answer = branch.answer == cancel_wins ? 0 : cancel_wins;
  }
  if (branch.freedom != Freedom::handler) {
    lead.shows.push_back(branch_name(program, recorded));
  } else if (lead.shows.front().answer == 1) {
    lead.shows.push_back(branch_name(program, {.event = branch.event}));
    lead.shows.back().freedom = Freedom::handler;
    lead.shows.back().answer = 1;
  }
  return lead;
}

Lead lead_by_poll(const Program& program, EventRef poll, bool fails) {
  const Choice choice{Freedom::poll, poll, 0, fails ? poll_fails : poll_succeeds};
  const ForceStep step =
      fails ? ForceStep{Force::fail_poll, poll, retries_outlasted}
            : ForceStep{Force::await_poll, poll, twice_the_time(program, poll, program.length(poll.thread)).count()};
  return {{program, {{choice}}}, {branch_name(program, choice)}, {}, {step}};
}

// The machine gives each worker its recorded share. On the real program, one of them gets all the work.
std::optional<Lead> lead_by_late_workers(const Program& program, const EventLoop& loop) {
  std::map<ThreadId, EventRef> first_sends;
  std::size_t messages = 0;
  for (const EventLoop::Branch& branch : loop.branches) {
    if (branch.send.thread == ThreadId::none || loop.wanted[branch.wanted.value()].source != Rank::any) continue;
    first_sends.try_emplace(branch.send.thread, branch.send);
    ++messages;
  }
  if (first_sends.size() < 2 || messages == first_sends.size()) return std::nullopt;
  first_sends.erase(first_sends.begin());
  const EventRef select{loop.thread, loop.begin};
  Lead lead{{program}, {branch_name(program, {Freedom::sender, select, 0, no_answer})}};
  // One worker takes as long as all did together.
  const Duration delay = twice_the_time(program, select, loop.end) * std::ssize(first_sends);
  for (const auto& [thread, send] : first_sends) {
    lead.story.steps.push_back({.choice = {.event = send}, .is_late = true});
    lead.steps.push_back({Force::pause, send, delay.count()});
  }
  return lead;
}

// The sends that the wildcard receives of one thread at one call site have taken.
struct ServedSenders {
  EventRef last_receive;
  ThreadId last_sender = ThreadId::none;
  std::map<ThreadId, EventRef> last_sends;
  std::size_t messages = 0;
};

// Of each call site, for the first thread that serves several senders there again and again.
std::vector<ServedSenders> served_senders(const Program& program) {
  std::map<std::pair<std::uint64_t, ThreadId>, ServedSenders> sites;
  if (!program.trace().census.wildcards) return {};
  for_each_match(program, [&](EventRef send, EventRef receive) {
    const Call& call = program.call(receive);
    if (call.receive.peer != Rank::any && semantics(call.function).action != Action::start) return;
    ServedSenders& served = sites[{site_key(call), receive.thread}];
    if (served.messages++ == 0 || served.last_receive < receive) {
      served.last_receive = receive;
      served.last_sender = send.thread;
    }
    served.last_sends[send.thread] = send;
  });
  std::vector<ServedSenders> found;
  std::set<std::uint64_t> seen;
  for (auto& [site, served] : sites) {
    const bool is_loop = served.last_sends.size() > 1 && served.messages > served.last_sends.size();
    if (is_loop && program.outcome(served.last_receive, 0).status && seen.insert(site.first).second)
      found.push_back(std::move(served));
  }
  return found;
}

// The last message may be what ends the loop, by its tag or by its data. The other senders' last ones come after it.
Lead lead_by_early_last_message(const Program& program, const ServedSenders& served) {
  Lead lead{{program}, {branch_name(program, {Freedom::sender, served.last_receive, 0, last_comes_early})}};
  const Duration last = time_since_start(program, served.last_sends.at(served.last_sender));
  for (const auto& [thread, send] : served.last_sends) {
    if (thread == served.last_sender) continue;
    const Duration ahead = std::max(last - time_since_start(program, send), Duration{});
    lead.story.steps.push_back({.choice = {.event = send}, .is_late = true});
    lead.steps.push_back({Force::pause, send, (2 * ahead + delay_slack).count()});
  }
  return lead;
}

Lead lead_by_pause(const Program& program, const Choice& branch, EventRef call, Duration delay) {
  return {{program, {{.choice = {.event = call}, .is_late = true}}},
          {branch_name(program, branch)},
          {},
          {{Force::pause, call, delay.count()}}};
}

// The probe finds nothing until its thread would have been through. That begins as early as a short delay allows, since
// another run may have fewer messages for it.
Lead lead_by_late_messages(const Program& program, EventRef latest) {
  const Position end = program.length(latest.thread);
  const std::uint64_t site = site_key(program.call(latest));
  EventRef first = latest;
  for (EventRef event = latest; event.position-- > 0 && twice_the_time(program, event, end) < short_delay;) {
    if (site_key(program.call(event)) == site && program.call(event).outcome == Outcome::returned) first = event;
  }
  const Choice choice{Freedom::poll, first, 0, poll_gives_up};
  return {{program, {{choice}}},
          {branch_name(program, choice)},
          {},
          {{Force::fail_probes, first, twice_the_time(program, first, end).count()}}};
}

// What a process finds in a window may decide what it does. Those that came first are held up until after the last.
Lead lead_by_reversed_locks(const Program& program, const std::vector<EventRef>& locks) {
  const auto time_of = [&](EventRef lock) { return time_since_start(program, lock); };
  const EventRef last = *std::ranges::max_element(locks, {}, time_of);
  Lead lead{{program}, {branch_name(program, {Freedom::lock, last})}};
  for (const EventRef lock : locks) {
    if (lock.thread == last.thread) continue;
    lead.story.steps.push_back({.choice = {.event = lock}, .is_late = true});
    lead.steps.push_back({Force::pause, lock, (2 * (time_of(last) - time_of(lock)) + delay_slack).count()});
  }
  return lead;
}

// The earlier thread is held up until the later one has had its turn. That has to be before it takes its lock, which is
// sure only in the executable's own code.
Lead lead_by_reversed_threads(const Program& program, std::span<const SerialCalls> pairs) {
  const Stack& stack = program.trace().sites[program.call(pairs.front().earlier).site];
  const bool is_sure = !is_script(stack) && !is_shared_library(stack.front().module);
  const std::int64_t answer = pairs.size() > 1 ? reversed_in_all : is_sure ? reversed_in_one : reversed_if_unlocked;
  Lead lead{{program}, {branch_name(program, {Freedom::overtake, pairs.front().later, 0, answer})}};
  for (const auto& [earlier, later] : pairs) {
    const Duration lead_time = program.timing(later).end() - program.timing(earlier).start;
    lead.story.steps.push_back({.choice = {.event = earlier}, .is_late = true});
    lead.steps.push_back({Force::pause, earlier, (2 * lead_time + delay_slack).count()});
  }
  return lead;
}

bool has_route(const Lead& lead) { return !lead.route.empty(); }

bool makes_its_choices(const WitnessRun& run) {
  std::set<Choice> made(run.deviations().begin(), run.deviations().end());
  std::ranges::copy(run.answers(), std::inserter(made, made.end()));
  return std::ranges::all_of(run.given(), [&](const Choice& one) { return is_relaxation(one) || made.contains(one); });
}

// Two changes to the order of one process's threads may undo each other. So may two at one wildcard, since each changes
// which of a sender's messages is next.
bool may_undo(const Program& program, const Choice& one, const Choice& other) {
  if (one.freedom != other.freedom || program.process_of(one.event.thread) != program.process_of(other.event.thread))
    return false;
  return one.freedom == Freedom::turn ||
         (one.freedom == Freedom::sender && site_key(program.call(one.event)) == site_key(program.call(other.event)));
}

ForcePlan join_routes(const std::deque<Lead>& leads, const WhatIf& what_if, std::vector<ForcedLeads::Member>& members) {
  const Program& program = leads.front().story.program;
  const Setup setup = load_setup(program.trace(), what_if, DefaultLibrary::portable);
  std::vector<Choice> choices = leads.front().route;
  members.emplace_back();
  std::uint64_t steps = 0;
  for (std::size_t nth = 1; nth < leads.size() && steps < joining_steps_max; ++nth) {
    if (!has_route(leads[nth]) || &leads[nth].story.program.trace() != &program.trace()) continue;
    const auto is_rival = [&](const Choice& one) { return may_undo(program, one, leads[nth].route.back()); };
    if (std::ranges::any_of(choices, is_rival)) continue;
    std::vector<Choice> joined = choices;
    std::ranges::copy_if(leads[nth].route, std::back_inserter(joined),
                         [&](const Choice& one) { return std::ranges::count(choices, one) == 0; });
    const WitnessRun trial(program, setup, joined, WitnessRun::Until::choices_made);
    steps += trial.cost();
    if (!makes_its_choices(trial)) continue;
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

std::vector<Lead> leads_of(const Program& program, const Setup& setup, const SearchResult& found,
                           const ChoiceSites& sites) {
  std::vector<Lead> leads;
  Lead strictest{{.program = program, .strictest_library = true}, {{.freedom = Freedom::buffer}}};
  for (const Route& route : found.leads) {
    if (!route.branch) continue;
    // The trace leaves open whether a poll goes on failing there, and the real program settles that by itself.
    if (route.branch->freedom == Freedom::poll) {
      strictest.shows.push_back(branch_name(program, *route.branch));
    } else {
      leads.push_back(lead_along(program, route));
    }
  }
  for (const EventRef poll : sites.unfailed_polls) leads.push_back(lead_by_poll(program, poll, true));
  for (const EventRef poll : sites.unmet_polls) leads.push_back(lead_by_poll(program, poll, false));
  for (const EventRef probe : sites.impatient_probes) leads.push_back(lead_by_late_messages(program, probe));
  for (const EventRef batch : sites.single_batches) {
    leads.push_back(lead_by_pause(program, {Freedom::batch, batch, 0, larger_batch}, batch,
                                  twice_the_time(program, batch, program.length(batch.thread))));
  }
  if (setup.chosen.portable && (!leads.empty() || !found.leads.empty() || !program.event_loops().threads.empty()))
    leads.insert(leads.begin(), std::move(strictest));
  for (const Slice<EventLoop>& loops : program.event_loops().threads) {
    for (const EventLoop& loop : loops) {
      if (std::optional<Lead> late = lead_by_late_workers(program, loop)) leads.push_back(*std::move(late));
    }
  }
  for (const ServedSenders& served : served_senders(program))
    leads.push_back(lead_by_early_last_message(program, served));
  for (const EventRef poll : sites.retried_polls) leads.push_back(lead_by_poll(program, poll, true));
  if (!sites.first_locks.empty()) leads.push_back(lead_by_reversed_locks(program, sites.first_locks));
  for (const std::span<const SerialCalls> pairs : sites.serial_threads) {
    leads.push_back(lead_by_reversed_threads(program, pairs.first(1)));
    if (pairs.size() > 1) leads.push_back(lead_by_reversed_threads(program, pairs));
  }
  for (const Route& route : found.variations) leads.push_back(lead_along(program, route));
  return leads;
}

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
