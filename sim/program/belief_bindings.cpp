// Finds the arguments that follow a status. An argument follows a field if, at its call site, it equals that field of
// the latest result from one other site every time, and the field took at least two values. For the receive that comes
// straight after a probe, once is enough. A program that ignores the status may read the sender from the payload, but
// that is believed only of senders who came in an order in which no loop would count.
#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "sim/program/belief.hpp"

namespace mpirewind {
namespace {

using Argument = Binding::Argument;
using Field = Binding::Field;

// A handler rarely reaches back past more results than this.
constexpr std::size_t remembered_sites = 4;

// The pairs that programs write; a tag often carries the rank that it answers.
constexpr std::array<std::pair<Argument, Field>, 8> plausible_bindings{{
    {Argument::send_peer, Field::source},
    {Argument::send_tag, Field::tag},
    {Argument::send_tag, Field::source},
    {Argument::send_size, Field::size},
    {Argument::receive_peer, Field::source},
    {Argument::receive_tag, Field::tag},
    {Argument::receive_tag, Field::source},
    {Argument::receive_size, Field::size},
}};

std::int64_t field_of(const Status& status, Field field) {
  if (field == Field::size) return static_cast<std::int64_t>(status.size.count);
  return field == Field::source ? raw(status.source) : raw(status.tag);
}

bool ignores_status(const Call& call) { return call.status_ignored && call.status.source != Rank::none; }

class BindingFinder {
 public:
  BindingFinder(const Trace& trace, const Sequence& events, ThreadBeliefs& beliefs)
      : trace_(trace), events_(events), beliefs_(beliefs) {}

  void run() {
    sweep([this](Position position, const Call& call) { weigh(position, call); });
    sweep([this](Position position, const Call& call) { bind(position, call); });
    std::erase_if(beliefs_.results, [this](const auto& entry) {
      return entry.second.last_use == 0 && ignores_status(events_.call(entry.first));
    });
  }

 private:
  struct Latest {
    std::uint64_t site = 0;
    Position position = 0;
    Status status;
    bool probe = false;
    bool ignored = false;
  };

  struct Guess {
    Argument argument = Argument::send_peer;
    Field field = Field::source;
    std::uint64_t result_site = 0;
    std::int64_t first_value = 0;
    bool proven = false;
    bool by_payload = false;
    std::int64_t last_value = 0;
    std::int64_t stride = 0;

    void witness(std::int64_t value) {
      const std::int64_t step = value - std::exchange(last_value, value);
      if (step == 0 || value == first_value) return;
      if (stride == 0) stride = step;
      proven |= !by_payload || step != stride;
    }
  };

  template <typename Visit>
  void sweep(Visit visit) {
    latest_.clear();
    auto result = beliefs_.results.begin();
    for (Position position = result->first; position < events_.size(); ++position) {
      const Call& call = events_.call(position);
      if (call.outcome == Outcome::empty) continue;
      if (call.send.peer != Rank::none || call.receive.peer != Rank::none) visit(position, call);
      if (result == beliefs_.results.end() || result->first != position) continue;
      const std::uint64_t site = site_key(call);
      std::erase_if(latest_, [&](const Latest& known) { return known.site == site; });
      const bool probe = semantics(call.function).action == Action::probe;
      latest_.insert(latest_.begin(), {site, position, result->second.recorded, probe, ignores_status(call)});
      latest_.resize(std::min(latest_.size(), remembered_sites));
      ++result;
    }
  }

  std::optional<std::int64_t> value_of(const Call& call, Argument argument) const {
    const Side& side = argument < Argument::receive_peer ? call.send : call.receive;
    if (side.peer == Rank::none) return std::nullopt;
    if (argument == Argument::send_peer || argument == Argument::receive_peer) return raw(side.peer);
    if (argument == Argument::send_tag || argument == Argument::receive_tag) return raw(side.tag);
    return static_cast<std::int64_t>((trace_.types[side.type].size * static_cast<std::uint64_t>(side.count)).count);
  }

  const Latest* latest_from(std::uint64_t site) const {
    const auto found = std::find_if(latest_.begin(), latest_.end(), [&](const auto& at) { return at.site == site; });
    return found == latest_.end() ? nullptr : &*found;
  }

  std::vector<Guess> first_guesses(Position position, const Call& call) const {
    std::vector<Guess> guesses;
    for (const Latest& result : latest_) {
      const bool takes_probed = result.probe && result.position + 1 == position;
      for (const auto& [argument, field] : plausible_bindings) {
        const std::int64_t value = field_of(result.status, field);
        if (value_of(call, argument) != value || (result.ignored && field != Field::source)) continue;
        const bool same_field = argument != Argument::receive_tag || field == Field::tag;
        const bool proven = takes_probed && !result.ignored && argument >= Argument::receive_peer && same_field;
        guesses.push_back({argument, field, result.site, value, proven, result.ignored, value});
      }
    }
    return guesses;
  }

  void weigh(Position position, const Call& call) {
    const auto [entry, first_time] = guesses_.try_emplace(site_key(call));
    if (first_time) entry->second = first_guesses(position, call);
    std::erase_if(entry->second, [&](const Guess& guess) {
      const Latest* result = latest_from(guess.result_site);
      return result == nullptr || value_of(call, guess.argument) != field_of(result->status, guess.field);
    });
    for (Guess& guess : entry->second) guess.witness(value_of(call, guess.argument).value());
  }

  // Of several guesses for one argument the first stands, which is the nearest result.
  void bind(Position position, const Call& call) {
    for (const Guess& guess : guesses_[site_key(call)]) {
      if (!guess.proven) continue;
      std::vector<Binding>& bound = beliefs_.bindings[position];
      if (std::any_of(bound.begin(), bound.end(), [&](const auto& old) { return old.argument == guess.argument; })) {
        continue;
      }
      const Position source = latest_from(guess.result_site)->position;
      bound.push_back({guess.argument, guess.field, source});
      Result& result = beliefs_.results[source];
      result.last_use = position;
      result.steers_messages |= guess.argument == Argument::send_peer || guess.argument == Argument::send_tag;
    }
  }

  const Trace& trace_;
  const Sequence& events_;
  ThreadBeliefs& beliefs_;
  std::vector<Latest> latest_;  // newest first
  std::unordered_map<std::uint64_t, std::vector<Guess>> guesses_;
};

}  // namespace

void infer_bindings(const Trace& trace, const Sequence& events, ThreadBeliefs& beliefs) {
  BindingFinder(trace, events, beliefs).run();
}

}  // namespace mpirewind
