// Finds the arguments that are bound to a status, or to the index of a request. An argument follows a field if, at its
// call site, it equals that field of the latest status from one other site every time, and the field took at least two
// values. For the receive that comes straight after a probe, once is enough. A program that ignores the status may read
// the sender from the payload, but that is believed only of senders who came in an order in which no loop would count.
// Senders who came in such an order fit a peer that is counted as well, so there the program's text decides.
#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "sim/program/selects/inference.hpp"

namespace mpirewind {
namespace {

using Argument = Binding::Argument;
using Field = Binding::Field;

// A handler rarely reaches back past more selects than this.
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
  BindingFinder(const Trace& trace, ThreadId thread, Selects& all)
      : trace_(trace), events_(trace[thread].events), found_(all.threads[index(thread)]), bindings_(all.all_bindings) {}

  void run() {
    sweep([this](Position position, const Call& call) { weigh(position, call); });
    sweep([this](Position position, const Call& call) { bind(position, call); });
    for (auto& [position, select] : found_.selects) {
      if (select.handler && select.handler->last_use == 0 && ignores_status(events_.call(position)))
        select.handler.reset();
    }
  }

 private:
  struct Latest {
    std::uint64_t site = 0;
    Position position = 0;
    Handler* handler = nullptr;
    bool probe = false;
    bool ignored = false;
    bool takes_any_source = false;
  };

  struct Guess {
    Argument argument = Argument::send_peer;
    Field field = Field::source;
    std::uint64_t select_site = 0;
    std::int64_t first_value = 0;
    bool proven = false;
    bool by_payload = false;
    std::int64_t last_value = 0;
    std::int64_t stride = 0;
    bool fits_counter = true;

    void witness(std::int64_t value) {
      const std::int64_t step = value - std::exchange(last_value, value);
      if (step == 0 || value == first_value) return;
      if (stride == 0) stride = step;
      fits_counter &= step == stride;
      proven |= !by_payload || !fits_counter;
    }
  };

  template <typename Visit>
  void sweep(Visit visit) {
    latest_.clear();
    const auto next_handler = [&](auto from) {
      return std::find_if(from, found_.selects.end(), [](const auto& one) { return one.fact.handler.has_value(); });
    };
    auto select = next_handler(found_.selects.begin());
    if (select == found_.selects.end()) return;
    for (Position position = select->position; position < events_.size(); ++position) {
      const Call& call = events_.call(position);
      if (call.outcome == Outcome::empty) continue;
      if (call.send.peer != Rank::none || call.receive.peer != Rank::none) visit(position, call);
      if (select == found_.selects.end() || select->position != position) continue;
      const std::uint64_t site = site_key(call);
      std::erase_if(latest_, [&](const Latest& known) { return known.site == site; });
      const bool probe = semantics(call.function).action == Action::probe;
      Handler& handler = *select->fact.handler;
      const bool ignored = ignores_status(call);
      const bool takes_any_source = trace_.call(handler.operation).receive.peer == Rank::any;
      latest_.insert(latest_.begin(), {site, position, &handler, probe, ignored, takes_any_source});
      latest_.resize(std::min(latest_.size(), remembered_sites));
      select = next_handler(select + 1);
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
    for (const Latest& select : latest_) {
      const bool takes_probed = select.probe && select.position + 1 == position;
      for (const auto& [argument, field] : plausible_bindings) {
        const std::int64_t value = field_of(select.handler->taken, field);
        if (value_of(call, argument) != value || (select.ignored && field != Field::source)) continue;
        const bool same_field = argument != Argument::receive_tag || field == Field::tag;
        const bool proven = takes_probed && !select.ignored && argument >= Argument::receive_peer && same_field;
        guesses.push_back({argument, field, select.site, value, proven, select.ignored, value});
      }
    }
    return guesses;
  }

  void weigh(Position position, const Call& call) {
    const auto [entry, first_time] = guesses_.try_emplace(site_key(call));
    if (first_time) entry->second = first_guesses(position, call);
    std::erase_if(entry->second, [&](const Guess& guess) {
      const Latest* select = latest_from(guess.select_site);
      return select == nullptr || value_of(call, guess.argument) != field_of(select->handler->taken, guess.field);
    });
    for (Guess& guess : entry->second) guess.witness(value_of(call, guess.argument).value());
  }

  // Nothing if the call's line has none, or several that differ.
  std::optional<LineFact::Kind> origin_of_peer(const Call& call) const {
    const Stack& stack = trace_.sites[call.site];
    const SourceFile* file = stack.empty() ? nullptr : trace_.source_of(stack.front());
    if (file == nullptr) return std::nullopt;
    std::set<LineFact::Kind> origins;
    for (const LineFact& peer : file->facts) {
      if (peer.kind <= LineFact::Kind::counted_peer && peer.lines.holds(stack.front().line)) origins.insert(peer.kind);
    }
    return origins.size() == 1 ? std::optional(*origins.begin()) : std::nullopt;
  }

  // A text trace stands for no other program than the one that it shows.
  bool may_be_counted(const Guess& guess, const Call& call, const Latest& select) const {
    const bool is_peer = guess.argument == Argument::send_peer || guess.argument == Argument::receive_peer;
    return is_peer && guess.fits_counter && guess.stride != 0 && select.takes_any_source && call.site != SiteId::none &&
           (!trace_.sites[call.site].front().module.empty() || !trace_.sources.empty());
  }

  // Of several guesses for one argument the first stands, which is the nearest select.
  void bind(Position position, const Call& call) {
    const std::ptrdiff_t earlier = std::ssize(found_.bindings);
    for (const Guess& guess : guesses_[site_key(call)]) {
      if (!guess.proven) continue;
      const auto is_same = [&](const auto& old) { return old.fact.argument == guess.argument; };
      if (std::any_of(found_.bindings.begin() + earlier, found_.bindings.end(), is_same)) continue;
      const Latest& source = *latest_from(guess.select_site);
      if (may_be_counted(guess, call, source)) {
        const std::optional<LineFact::Kind> origin = origin_of_peer(call);
        source.handler->may_count_peers |= !origin;
        if (origin == LineFact::Kind::counted_peer) {
          found_.counted_peers.insert(site_key(call));
          continue;
        }
      }
      bindings_.extend(found_.bindings, {position, Binding{guess.argument, guess.field, source.position}});
      source.handler->last_use = position;
      source.handler->chooses_peers |= guess.argument == Argument::send_peer || guess.argument == Argument::send_tag;
    }
  }

  const Trace& trace_;
  const Sequence& events_;
  ThreadSelects& found_;
  SpillVector<OfCall<Binding>>& bindings_;
  std::vector<Latest> latest_;  // newest first
  std::unordered_map<std::uint64_t, std::vector<Guess>> guesses_;
};

}  // namespace

void bind_arguments(const Trace& trace, ThreadId thread, Selects& found) { BindingFinder(trace, thread, found).run(); }

}  // namespace mpirewind
