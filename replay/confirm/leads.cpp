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

// The thread's next send to the same peer, or else this one.
EventRef next_send_like(const Program& program, EventRef send) {
  const Call model = program.call(send);
  for (EventRef next = send; ++next.position < program.length(next.thread);) {
    if (const Call& call = program.call(next); call.comm == model.comm && call.send.peer == model.send.peer)
      return next;
  }
  return send;
}

// The last message may be what ends the loop, by its tag or by its data, and its sender's next one may fit the wildcard
// too. The other senders' last ones come after both.
Lead lead_by_early_last_message(const Program& program, const ServedSenders& served) {
  Lead lead{{program}, {branch_name(program, {Freedom::sender, served.last_receive, 0, last_comes_early})}};
  const Duration last = time_since_start(program, next_send_like(program, served.last_sends.at(served.last_sender)));
  for (const auto& [thread, send] : served.last_sends) {
    if (thread == served.last_sender) continue;
    const Duration ahead = std::max(last - time_since_start(program, send), Duration{});
    lead.story.steps.push_back({.choice = {.event = send}, .is_late = true});
    lead.steps.push_back({Force::pause, send, (2 * ahead + delay_slack).count()});
  }
  return lead;
}

// The call site that got a branch's message or request, and its tag.
std::pair<std::uint64_t, Tag> sort_of_branch(const Program& program, const EventLoop& loop, EventLoop::Number number) {
  const EventLoop::Branch& branch = loop.branches[number];
  const std::uint64_t site = site_key(program.call({loop.thread, branch.select}));
  if (branch.awaited.size() != 1) return {site, branch.taken.tag};
  const NamedRequest& request = branch.awaited.front();
  const std::optional<Status> status = program.outcome(request.started, request.part).status;
  return {site, status ? status->tag : program.call(request.started).receive.tag};
}

// The search takes a loop to go on until all its branches have run, but it may count only those like its last. These go
// ahead of the last branch of a sort that it serves again and again.
std::optional<Lead> lead_by_early_last_branches(const Program& program, const EventLoop& loop) {
  const auto sort_of = [&](EventLoop::Number number) { return sort_of_branch(program, loop, number); };
  const EventLoop::Number last = loop.size() - 1;
  EventLoop::Number held = last;
  while (held > 0 && sort_of(held) == sort_of(last)) --held;
  EventLoop::Number alike = held;
  while (alike > 0 && sort_of(alike - 1) != sort_of(held)) --alike;
  if (alike == 0 || loop.last_ends_it) return std::nullopt;
  const EventRef end{loop.thread, loop.branches[last].select};
  Lead lead{{program}, {branch_name(program, {Freedom::sender, end, 0, last_comes_early})}};
  for (EventLoop::Number turn = held; turn < last; ++turn)
    lead.route.push_back({Freedom::handler, {loop.thread, loop.branches[held].select}, turn, turn + 1});
  return lead;
}

// For each call site, in the first loop that ends there and has such branches.
void add_early_last_branches(const Program& program, const Setup& setup, std::vector<Lead>& leads) {
  std::set<BranchName> tried;
  for (const Slice<EventLoop>& loops : program.event_loops().threads) {
    for (const EventLoop& loop : loops) {
      std::optional<Lead> lead = lead_by_early_last_branches(program, loop);
      if (lead && tried.insert(lead->shows.front()).second &&
          WitnessRun(program, setup, lead->route, WitnessRun::Until::choices_made).has_made_its_choices())
        leads.push_back(*std::move(lead));
    }
  }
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
  add_early_last_branches(program, setup, leads);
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

}  // namespace mpirewind
