// Learns whether the handlers at one call site differ in a way that no binding explains. If they do, the trace does
// not say what the thread would do after another status.
#include <algorithm>
#include <map>
#include <utility>

#include "sim/program/hash.hpp"
#include "sim/program/selects/inference.hpp"

namespace mpirewind {
namespace {

// Further calls than this belong to the program's next step more often than to its handler.
constexpr int handler_calls_max = 4;

std::uint64_t unbound_shape(const ThreadSelects& found, Position position, Call call) {
  for (const auto& [bound, binding] : found.bindings_of(position)) {
    if (binding.argument == Binding::Argument::send_peer) call.send.peer = Rank::none;
    if (binding.argument == Binding::Argument::receive_peer) call.receive.peer = Rank::none;
  }
  if (found.counted_peers.contains(site_key(call))) call.send.peer = call.receive.peer = Rank::none;
  // Tags are left out: they count steps, or say to the receiver what its own status then shows.
  return hash_of(site_key(call), call.send.peer, call.receive.peer);
}

// Of a handler's messages; 0 for none.
struct HandlerShapes {
  std::uint64_t opening = 0;  // the first
  std::uint64_t reply = 0;    // those that are bound to its status, and the first if it talks to the source
};

HandlerShapes read_handler(const Sequence& events, const ThreadSelects& found, Position select, Handler& handler) {
  std::uint64_t next_site = 0;
  HandlerShapes shapes;
  Position position = select;
  for (int calls = 0; ++position < events.size() && calls < handler_calls_max;) {
    const Call& call = events.call(position);
    if (call.outcome == Outcome::empty) continue;
    next_site = site_key(call);
    if ((call.send.peer == Rank::none && call.receive.peer == Rank::none) || is_wildcard(call.receive)) break;
    if (const Select* next = found.find(position); next != nullptr && next->handler) break;
    const std::uint64_t shape = unbound_shape(found, position, call);
    handler.messages = hash_of(handler.messages, shape);
    if (++calls == 1) shapes.opening = handler.messages;
    const bool is_bound = std::ranges::any_of(found.bindings_of(position),
                                              [&](const auto& bound) { return bound.fact.select == select; });
    const bool with_source = call.send.peer == handler.taken.source || call.receive.peer == handler.taken.source;
    if (is_bound || (calls == 1 && with_source)) shapes.reply = hash_of(shapes.reply, shape);
  }
  handler.continuation = hash_of(handler.messages, next_site);
  return shapes;
}

}  // namespace

void compare_handlers(const Sequence& events, ThreadSelects& found) {
  struct SiteHistory {
    HandlerShapes first;
    std::uint64_t first_messages = 0;
    std::uint64_t first_continuation = 0;
    std::uint64_t latest_messages = 0;
    bool source_returns = false;  // as a worker does
    bool replies_vary = false;
    bool replies = false;
  };
  std::map<std::uint64_t, SiteHistory> sites;
  for (auto& [position, select] : found.selects) {
    if (!select.handler) continue;
    Handler& handler = *select.handler;
    const std::uint64_t key = site_key(events.call(position));
    const HandlerShapes shapes = read_handler(events, found, position, handler);
    SiteHistory& site =
        sites.try_emplace(key, SiteHistory{shapes, handler.messages, handler.continuation, handler.messages})
            .first->second;
    site.replies_vary |= shapes.reply != site.first.reply;
    site.replies |= handler.chooses_peers;
    Dispatch& dispatch = found.dispatches[key];
    site.source_returns |= !dispatch.messages_by_source.emplace(handler.taken.source, handler.messages).second;
    dispatch.continuations_by_tag.emplace(handler.taken.tag, handler.continuation);
    // A site's last handler runs on into the code after its loop, so only its opening is compared. A tag often ends a
    // loop; a source seldom does.
    dispatch.messages_vary |= std::exchange(site.latest_messages, handler.messages) != site.first_messages ||
                              (site.first.opening != 0 && shapes.opening != 0 && shapes.opening != site.first.opening);
    dispatch.continuations_vary |= handler.continuation != site.first_continuation;
    dispatch.may_vary_by_turn = !site.source_returns && !site.replies_vary;
  }
  for (auto& [position, select] : found.selects) {
    if (!select.handler) continue;
    const std::uint64_t key = site_key(events.call(position));
    const SiteHistory& site = sites.at(key);
    const Dispatch& dispatch = found.dispatches.at(key);
    const bool goes_by_tag = dispatch.continuations_vary && dispatch.continuations_by_tag.begin()->first !=
                                                                dispatch.continuations_by_tag.rbegin()->first;
    Handler& handler = *select.handler;
    handler.assigns_work = handler.chooses_peers && site.source_returns;
    handler.follows_source = site.source_returns && (site.replies || dispatch.messages_vary || goes_by_tag);
    handler.chooses_peers |= dispatch.messages_vary;
  }
}

}  // namespace mpirewind
