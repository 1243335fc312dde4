// Learns whether what a thread does after a result varies in a way that no binding explains. If it does, the trace
// does not say what the thread would do after another result.
#include <unordered_map>

#include "sim/program/belief.hpp"
#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

// Further calls than this belong to the program's next step more often than to its answer.
constexpr int reply_calls_max = 4;

std::uint64_t unbound_shape(const ThreadBeliefs& beliefs, Position position, Call call) {
  if (const auto bound = beliefs.bindings.find(position); bound != beliefs.bindings.end()) {
    for (const Binding& binding : bound->second) {
      if (binding.argument == Binding::Argument::send_peer) call.send.peer = Rank::none;
      if (binding.argument == Binding::Argument::receive_peer) call.receive.peer = Rank::none;
    }
  }
  // Tags are left out: they count steps, or say to the receiver what its own status then shows.
  return hash_of(site_key(call), call.send.peer, call.receive.peer);
}

// Returns the shape of the reply's first call, or 0 if it has none.
std::uint64_t read_reply(const Sequence& events, const ThreadBeliefs& beliefs, Position position, Result& result) {
  std::uint64_t next_site = 0;
  std::uint64_t opening = 0;
  for (int calls = 0; ++position < events.size() && calls < reply_calls_max;) {
    const Call& call = events.call(position);
    if (call.outcome == Outcome::empty) continue;
    next_site = site_key(call);
    const bool is_message = call.send.peer != Rank::none || call.receive.peer != Rank::none;
    if (!is_message || is_wildcard(call.receive) || beliefs.results.contains(position)) break;
    result.reply = hash_of(result.reply, unbound_shape(beliefs, position, call));
    if (++calls == 1) opening = result.reply;
  }
  result.sequel = hash_of(result.reply, next_site);
  return opening;
}

}  // namespace

void infer_habits(const Sequence& events, ThreadBeliefs& beliefs) {
  struct SiteHistory {
    std::uint32_t habit = 0;
    const Result* first = nullptr;
    const Result* previous = nullptr;
    std::uint64_t opening = 0;
  };
  std::unordered_map<std::uint64_t, SiteHistory> sites;
  for (auto& [position, result] : beliefs.results) {
    const std::uint64_t opening = read_reply(events, beliefs, position, result);
    const auto habit_if_new = static_cast<std::uint32_t>(beliefs.habits.size());
    const auto [entry, is_new] =
        sites.try_emplace(site_key(events.call(position)), SiteHistory{habit_if_new, &result, &result, opening});
    if (is_new) beliefs.habits.emplace_back();
    SiteHistory& site = entry->second;
    Habit& habit = beliefs.habits[result.habit = site.habit];
    habit.serves_repeatedly |= !habit.replies.emplace(result.recorded.source, result.reply).second;
    habit.sequels.emplace(result.recorded.tag, result.sequel);
    // What follows a site's last result runs on into the code after its loop, so only its opening is compared.
    // A tag often ends a loop; a source seldom does.
    habit.replies_vary |=
        site.previous->reply != site.first->reply || (site.opening != 0 && opening != 0 && opening != site.opening);
    habit.sequels_vary |= result.sequel != site.first->sequel;
    site.previous = &result;
  }
}

}  // namespace mpirewind
