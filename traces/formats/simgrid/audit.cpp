#include "traces/formats/simgrid/audit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

namespace mpirewind::simgrid_format {
namespace {

// What all members of a collective must agree on.
using Terms = std::tuple<Function, Rank, Bytes>;

std::optional<Terms> next_collective(const Trace& trace, const Sequence& events, Position& position) {
  while (position < events.size()) {
    const Call& call = events.call(position++);
    if (semantics(call.function).action != Action::collective) continue;
    const Side& block = call.send.type != TypeId::none ? call.send : call.receive;
    const bool varies = name_of(call.function).ends_with('v') || block.counts != ListId::none;
    return Terms{call.function, call.root,
                 trace.types[block.type].size * static_cast<std::uint64_t>(varies ? 0 : block.count)};
  }
  return std::nullopt;
}

bool has_finished(const Sequence& events) {
  return !events.empty() && events.call(events.size() - 1).function == Function::Finalize;
}

bool have_same_collectives(const Trace& trace, const Sequence& one, const Sequence& other) {
  for (Position in_one = 0, in_other = 0;;) {
    const auto first = next_collective(trace, one, in_one);
    const auto second = next_collective(trace, other, in_other);
    if (first && first == second) continue;
    return first == second || (!first && !has_finished(one)) || (!second && !has_finished(other));
  }
}

// The messages for one rank, less its receives.
struct Inbox {
  std::map<std::pair<Rank, Tag>, std::int64_t> surplus;  // of sends over the receives that name both
  std::map<Tag, std::int64_t> open;                      // receives from an undefined sender
  std::int64_t any_tag = 0;                              // receives that name only their sender
};

std::vector<Inbox> tally_messages(const Trace& trace) {
  std::vector<Inbox> inboxes(trace.processes.size());
  for (const Thread& thread : trace.threads) {
    Inbox& own = inboxes[index(thread.process)];
    for (Position position = 0; position < thread.events.size(); ++position) {
      const Call& call = thread.events.call(position);
      const Side& receive = call.receive;
      if (index(call.send.peer) < inboxes.size())
        ++inboxes[index(call.send.peer)].surplus[{trace[thread.process].rank, call.send.tag}];
      if (receive.peer == Rank::any) {
        ++own.open[receive.tag];
      } else if (raw(receive.peer) >= 0) {
        receive.tag == Tag::any ? ++own.any_tag : --own.surplus[{receive.peer, receive.tag}];
      }
    }
  }
  return inboxes;
}

// The tags on which an undefined sender must be MPI_PROC_NULL, or nothing if the messages do not add up either way.
std::optional<std::set<Tag>> tags_without_senders(const Inbox& inbox) {
  std::map<Tag, std::int64_t> by_tag;
  std::int64_t left = -inbox.any_tag;
  for (const auto& [envelope, surplus] : inbox.surplus) {
    if (surplus < 0) return std::nullopt;
    by_tag[envelope.second] += surplus;
    left += surplus;
  }
  std::set<Tag> idle;
  for (const auto& [tag, receives] : inbox.open) {
    if (tag == Tag::any) continue;
    if (by_tag[tag] == 0) {
      idle.insert(tag);
    } else if (by_tag[tag] < receives) {
      return std::nullopt;
    } else {
      left -= receives;
    }
  }
  const auto wide_open = inbox.open.find(Tag::any);
  if (left == 0 && wide_open != inbox.open.end()) idle.insert(Tag::any);
  return left == 0 || (wide_open != inbox.open.end() && left == wide_open->second) ? std::optional(idle) : std::nullopt;
}

}  // namespace

void audit_collectives(Reading& reading) {
  const Trace& trace = *reading.trace;
  const auto model = std::ranges::find_if(trace.threads, has_finished, &Thread::events);
  if (model == trace.threads.end()) return;
  for (const Thread& thread : trace.threads) {
    if (&thread == &*model) continue;
    // A copy takes its cache with it when it goes.
    if (have_same_collectives(trace, model->events, Sequence(thread.events))) continue;
    reading.losses.hole(thread.process,
                        fmt::format("the collectives differ from those of rank {}, and SimGrid's format "
                                    "does not show whether they were on other communicators",
                                    raw(model->process)));
  }
}

void audit_messages(Reading& reading) {
  Trace& trace = *reading.trace;
  if (!reading.undefined_senders && !reading.untagged_exchanges) return;
  if (!std::ranges::all_of(trace.threads, has_finished, &Thread::events)) {
    return reading.losses.hole(ProcessId{0}, "the tags and senders that SimGrid's format leaves out cannot be settled");
  }
  const std::vector<Inbox> inboxes = tally_messages(trace);
  for (Thread& thread : trace.threads) {
    const auto idle = tags_without_senders(inboxes[index(thread.process)]);
    if (!idle || (!idle->empty() && !reading.undefined_senders)) {
      reading.losses.hole(thread.process,
                          "sends and receives do not add up, and SimGrid's format leaves out the tags of MPI_Sendrecv "
                          "and writes MPI_PROC_NULL as a wildcard");
    } else if (!idle->empty()) {
      thread.events = with_calls_changed(thread.events, [&](Call& call, Position /*position*/) {
        if (call.receive.peer == Rank::any && idle->contains(call.receive.tag)) call.receive.peer = Rank::null;
      });
    }
  }
}

}  // namespace mpirewind::simgrid_format
