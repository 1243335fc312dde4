#include "sim/program/selects/conversations.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "sim/program/loops/recorded_run.hpp"
#include "traces/requests.hpp"

namespace mpirewind {
namespace {

bool may_wait(const Call& call) {
  const Semantics& meaning = semantics(call.function);
  return call.outcome != Outcome::empty && meaning.mode != SendMode::buffered && may_wait_for_others(meaning) &&
         meaning.action != Action::matched_receive;
}

class ConversationReader {
 public:
  ConversationReader(const Program& program, EventLoops& loops)
      : program_(program), tables_(*loops.tables), partners_(loops.threads.size()) {
    for (std::size_t thread = 0; thread < partners_.size(); ++thread) {
      const Position calls = loops.threads[thread].empty() ? 0 : program.length(as<ThreadId>(thread));
      while (partners_[thread].size() < calls) all_partners_.extend(partners_[thread], {});
    }
    for_each_match(program, [&](EventRef send, EventRef receive) {
      if (semantics(program.call(send).function).pattern != Pattern::none) return;
      note_partner(send, receive);
      note_partner(receive, send);
    });
  }

  void read(EventLoop& loop) const {
    std::set<std::uint64_t> senders;
    for (EventLoop::Branch& branch : loop.branches) {
      if (!branch.wanted) continue;
      branch.send = partner_of(taker_of(loop, branch));
      if (branch.send.thread != ThreadId::none) senders.insert(site_key(program_.call(branch.send)));
    }
    if (!senders.empty() && !loop.last_ends_it) add_interchangeable(loop, senders);
    loop.commutes = commutes(loop);
  }

 private:
  // The first stands.
  void note_partner(EventRef event, EventRef partner) {
    Slice<EventRef>& known = partners_[index(event.thread)];
    if (!known.empty() && known[event.position].thread == ThreadId::none) known[event.position] = partner;
  }

  // For a call of a thread that has an event loop.
  EventRef partner_of(EventRef event) const {
    return event.thread == ThreadId::none ? EventRef() : partners_[index(event.thread)][event.position];
  }

  // The call that takes the branch's message out of the queue, or that started the request which it waits for.
  EventRef taker_of(const EventLoop& loop, const EventLoop::Branch& branch) const {
    if (!branch.wanted) return branch.awaited.size() == 1 ? branch.awaited.front().started : EventRef();
    EventRef event{loop.thread, branch.select};
    if (semantics(program_.call(event).function).action != Action::probe) return event;
    for (event.position = branch.handler.first; event.position < branch.handler.end; ++event.position) {
      if (program_.call(event).receive.peer == branch.taken.source) return event;
    }
    return {};
  }

  // A master that has no more work takes the outstanding results in a loop of their own, and then stops the workers.
  void add_interchangeable(EventLoop& loop, const std::set<std::uint64_t>& senders) const {
    std::map<Rank, EventRef> drained;
    for (EventRef next{loop.thread, loop.end}; next.position < program_.length(next.thread); ++next.position) {
      const Call call = program_.call(next);
      if (semantics(call.function).pattern != Pattern::none || takes_again(loop, call)) break;
      const EventRef send = call.receive.peer == Rank::none ? EventRef() : partner_of(next);
      if (send.thread == ThreadId::none) continue;
      const Rank source = call.status.source != Rank::none ? call.status.source : call.receive.peer;
      if (!senders.contains(site_key(program_.call(send))) || !drained.emplace(source, send).second) break;
    }
    const auto is_drained = [&](const EventLoop::Branch& one) {
      return !one.wanted || drained.contains(one.taken.source);
    };
    if (!std::ranges::all_of(loop.branches, is_drained)) return;
    for (const auto& [source, send] : drained) tables_.sends.extend(loop.interchangeable, send);
  }

  // The loop's own line belongs to its next round.
  bool takes_again(const EventLoop& loop, const Call& receive) const {
    const EventRef taker =
        taker_of(loop, *std::ranges::find_if(loop.branches, [](const auto& one) { return one.wanted.has_value(); }));
    return taker.thread != ThreadId::none && site_key(program_.call(taker)) == site_key(receive);
  }

  bool commutes(const EventLoop& loop) const {
    std::size_t collectives = 0;
    bool in_sequels = false;
    for (const EventLoop::Branch& branch : loop.branches) {
      for (Position at = branch.handler.first; at < branch.sequel.end; ++at) {
        const Call call = program_.call({loop.thread, at});
        const bool in_handler = at < branch.handler.end;
        if (semantics(call.function).pattern != Pattern::none) {
          collectives += in_handler ? 1 : 0;
          in_sequels |= !in_handler;
        }
        if (in_handler && call.send.peer != Rank::none && call.send.peer != branch.taken.source) return false;
        if (may_wait(call) && !(in_handler && is_answered_at_once(loop, branch, {loop.thread, at}))) return false;
      }
    }
    return collectives + (in_sequels ? 1 : 0) <= 1;
  }

  // Whether the client comes to the other end of this call without waiting for anything but this handler.
  bool is_answered_at_once(const EventLoop& loop, const EventLoop::Branch& branch, EventRef event) const {
    const auto is_in_handler = [&](Position position) {
      return position >= branch.handler.first && position < branch.handler.end;
    };
    const EventRef taker = taker_of(loop, branch);
    if (event == taker) return true;
    const Call call = program_.call(event);
    if (asks_for_completion(semantics(call.function).action)) {
      // A wait for what the handler itself has just started.
      const Call before = program_.call({event.thread, event.position - 1});
      return is_in_handler(event.position - 1) && program_.trace().lists[call.items] == List{raw(before.request)} &&
             is_answered_at_once(loop, branch, {event.thread, event.position - 1});
    }
    const EventRef request = partner_of(taker);
    const EventRef answer = partner_of(event);
    if (request.thread == ThreadId::none || answer.thread != request.thread) return false;
    std::set<EventRef> expected{request};
    for (Position at = branch.handler.first; at < branch.handler.end; ++at)
      expected.insert(partner_of({loop.thread, at}));
    std::set<std::int64_t> own_requests;
    for (EventRef next = request; next.position < answer.position; ++next.position) {
      const Call step = program_.call(next);
      if (expected.contains(next)) {
        own_requests.insert(raw(step.request));
      } else if (may_wait(step) && !looks_for(step, next, answer) && !waits_only_for(step, own_requests)) {
        return false;
      }
    }
    return true;
  }

  bool looks_for(const Call& call, EventRef event, EventRef answer) const {
    return semantics(call.function).action == Action::probe && event.position + 1 == answer.position &&
           call.receive.peer == program_.call(answer).receive.peer;
  }

  bool waits_only_for(const Call& call, const std::set<std::int64_t>& requests) const {
    return asks_for_completion(semantics(call.function).action) &&
           std::ranges::all_of(program_.trace().lists[call.items],
                               [&](std::int64_t item) { return item < 0 || requests.contains(item); });
  }

  const Program& program_;
  EventLoopTables& tables_;
  SpillVector<EventRef> all_partners_;
  std::vector<Slice<EventRef>> partners_;  // by thread and position
};

}  // namespace

void follow_conversations(const Program& program, EventLoops& loops) {
  const ConversationReader reader(program, loops);
  for (EventLoop& loop : loops.tables->loops.from(0)) reader.read(loop);
}

}  // namespace mpirewind
