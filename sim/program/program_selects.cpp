// The Program's answers about selects and bindings.
#include <algorithm>

#include "sim/program/inferred.hpp"

#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

template <typename Map>
const typename Map::mapped_type* lookup(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

Tag shifted(Tag tag, std::int64_t shift) { return raw(tag) < 0 ? tag : as<Tag>(raw(tag) + shift); }

// By how much a tag that is bound to the counter is higher in one round of a call than in another.
std::int64_t tag_shift(const Call& from, const Call& to) {
  const auto tag_of = [](const Call& call) {
    const Tag asked = call.receive.tag != Tag::none ? call.receive.tag : call.send.tag;
    return std::int64_t{raw(call.status.tag != Tag::none ? call.status.tag : asked)};
  };
  return tag_of(to) - tag_of(from);
}

}  // namespace

Select Program::select(EventRef event) const {
  if (!reacts_) return {};
  const EventRef stand_in = inferred_->in_sample(event);
  const Select* found = inferred_->selects.threads[index(stand_in.thread)].find(stand_in.position);
  if (found == nullptr || !inferred_->is_sampled()) return found == nullptr ? Select() : *found;
  const auto ours = [&](EventRef related) {
    return inferred_->recounted->from_sample(*inferred_->sample, event, related);
  };
  const auto move = [&](Position& position) { position = ours({stand_in.thread, position}).position; };
  Select select = *found;
  if (select.first_poll) move(*select.first_poll);
  if (select.later_wait) move(*select.later_wait);
  if (!select.handler) return select;
  Handler& handler = *select.handler;
  if (handler.last_use > 0) move(handler.last_use);
  const Call sampled = inferred_->sample->trace().call(handler.operation);
  handler.operation = ours(handler.operation);
  handler.taken.tag = shifted(handler.taken.tag, tag_shift(sampled, trace().call(handler.operation)));
  return select;
}

std::vector<Binding> Program::bindings(EventRef event) const {
  std::vector<Binding> bindings;
  if (!reacts_) return bindings;
  const EventRef stand_in = inferred_->in_sample(event);
  for (const auto& bound : inferred_->selects.threads[index(stand_in.thread)].bindings_of(stand_in.position)) {
    Position& select = bindings.emplace_back(bound.fact).select;
    if (inferred_->is_sampled())
      select = inferred_->recounted->from_sample(*inferred_->sample, event, {stand_in.thread, select}).position;
  }
  return bindings;
}

RequestOutcome Program::outcome(EventRef event, std::uint32_t part) const {
  if (!reacts_) return {};
  const EventRef stand_in = inferred_->in_sample(event);
  const RequestOutcome* found = inferred_->selects.outcome_of(stand_in, part);
  if (found == nullptr) {
    const Call& own = call(event);
    if (own.status.source == Rank::none) return {};
    return {.status = own.status, .status_seen = !own.status_ignored};
  }
  RequestOutcome outcome = *found;
  if (!inferred_->is_sampled()) return outcome;
  if (outcome.cancel.thread != ThreadId::none)
    outcome.cancel = inferred_->recounted->from_sample(*inferred_->sample, event, outcome.cancel);
  if (outcome.status)
    outcome.status->tag =
        shifted(outcome.status->tag, tag_shift(inferred_->sample->trace().call(stand_in), call(event)));
  return outcome;
}

HandlerFit Program::handler_fit(EventRef select, const Status& actual) const {
  const std::optional<Handler> handler = this->select(select).handler;
  if (!handler) return HandlerFit::known;
  const EventRef stand_in = inferred_->in_sample(select);
  const ThreadSelects& known = inferred_->selects.threads[index(stand_in.thread)];
  const Dispatch& dispatch = known.dispatches.at(site_key(call(select)));
  const bool source_fits =
      !dispatch.messages_vary || dispatch.messages_by_source.contains({actual.source, handler->messages});
  // A tag that is the sender's rank says no more than the source does.
  const auto tag_is_rank = [](const Status& status) { return raw(status.tag) == raw(status.source); };
  const Tag sampled = known.find(stand_in.position)->handler->taken.tag;
  const Tag tag = shifted(actual.tag, std::int64_t{raw(sampled)} - raw(handler->taken.tag));
  const bool tag_fits = (tag_is_rank(actual) && tag_is_rank(handler->taken)) || !dispatch.continuations_vary ||
                        dispatch.continuations_by_tag.contains({tag, handler->continuation});
  if (source_fits && tag_fits)
    return handler->may_count_peers && actual.source != handler->taken.source ? HandlerFit::open : HandlerFit::known;
  return tag_fits && dispatch.may_vary_by_turn ? HandlerFit::open : HandlerFit::other;
}

// A reply and a new receive for each request come before anything else.
bool Program::may_reply_to(EventRef event, Rank rank, Position before) const {
  const Position reach = 2 * trace_->lists[call(event).items].size();
  const Position end = std::min({length(event.thread), event.position + 1 + reach, before});
  for (Position position = event.position + 1; position < end; ++position) {
    const Call& next = call({event.thread, position});
    if (next.send.peer == rank && object_called_on(next.function) != Object::window) return true;
    if (semantics(next.function).pattern != Pattern::none) break;
  }
  return false;
}

std::optional<Position> Program::presumed_first_poll(EventRef poll) const {
  const PollSite* site = lookup(inferred_->selects.polls, site_key(call(poll)));
  if (site != nullptr && site->moves_on) return std::nullopt;
  return start_of_failed_polls(trace(), poll);
}

bool Program::polls_with_others(EventRef poll) const {
  const PollSite* site = lookup(inferred_->selects.polls, site_key(call(poll)));
  return site != nullptr && site->with_others;
}

bool Program::receives_while_polling(EventRef poll, Tag tag) const {
  const PollSite* site = lookup(inferred_->selects.polls, site_key(call(poll)));
  return site != nullptr && (site->received.contains(tag) || site->received.contains(Tag::any));
}

const RelativeTags& Program::relative_tags() const {
  if (!inferred_->relative_tags) inferred_->relative_tags.emplace(*trace_);
  return *inferred_->relative_tags;
}

const EventLoops& Program::event_loops() const {
  if (!inferred_->event_loops) inferred_->event_loops = find_event_loops(*this);
  return *inferred_->event_loops;
}

const EventLoop* Program::event_loop_at(EventRef event) const {
  const EventLoops& all = event_loops();
  if (all.threads.empty()) return nullptr;
  const Slice<EventLoop>& loops = all.threads[index(event.thread)];
  const std::size_t over = loops.count_before(event.position + 1, &EventLoop::end);
  return over < loops.size() && loops[over].begin <= event.position ? &loops[over] : nullptr;
}

const std::map<EventRef, ThreadTurn>& Program::thread_turns() const {
  if (!inferred_->thread_turns) inferred_->thread_turns = find_thread_turns(*trace_);
  return *inferred_->thread_turns;
}

const OpenOrders& Program::orders() const { return inferred_->orders; }

std::span<const Rivals> Program::rivals(EventRef start) const {
  const auto* found = lookup(orders().starts, inferred_->in_sample(start));
  return found == nullptr ? std::span<const Rivals>() : *found;
}

}  // namespace mpirewind
