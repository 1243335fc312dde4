#include "sim/program/program.hpp"
#include "traces/limits.hpp"

#include <algorithm>
#include <cmath>
#include "sim/program/cycles/extend.hpp"
#include "sim/program/cycles/tags.hpp"
#include "sim/program/relative_tags.hpp"

namespace mpirewind {
namespace {

// Far above any real message, and low enough that sums of sizes do not overflow.
// Room to receive into, and the trial scales of a search for thresholds, may go past what a message may have.
constexpr auto largest_scaled_size = static_cast<double>(trace_limits::scaled_message.count);

template <typename Map>
const typename Map::mapped_type* lookup(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace

Program::Inferred::Inferred(const Trace& trace) : beliefs(infer_beliefs(trace)), orders(find_open_orders(trace)) {
  for (const ThreadBeliefs& thread : beliefs) {
    for (const auto& [site, habit] : thread.polls) polls[site].add(habit);
  }
}

// Found when it is first asked for.
struct Program::Repetition {
  std::optional<std::vector<Cycles>> readings;
  std::optional<CycleIndex> index;
  std::optional<std::size_t> recorded_cycles;
  std::optional<Statements> statements;
  std::optional<TagStrides> strides;
  std::optional<RelativeTags> relative_tags;
};

Program::Program(const Trace& trace, double scale)
    : repetition_(std::make_shared<Repetition>()),
      trace_(&trace),
      scale_(scale),
      inferred_(std::make_shared<Inferred>(trace)),
      beliefs_(inferred_->beliefs) {}

Program::Program(std::shared_ptr<const Trace> trace) : Program(*trace) { owned_ = std::move(trace); }

Program Program::with_cycles(std::uint64_t count) const {
  ExtendedTrace extended = extend_cycles(*trace_, count);
  Program other = Program(std::make_shared<const Trace>(std::move(extended.trace))).with_scale(scale_);
  other.repetition_->readings = {std::move(extended.cycles)};
  other.repetition_->recorded_cycles = extended.recorded_cycles;
  return other;
}

const Cycles* Program::cycles() const {
  if (!repetition_->readings) repetition_->readings = find_cycles(*trace_);
  return repetition_->readings->empty() ? nullptr : repetition_->readings->data();
}

std::optional<std::uint64_t> Program::cycle_of(EventRef event) const {
  if (cycles() == nullptr) return std::nullopt;
  if (!repetition_->index) repetition_->index.emplace(*trace_, *cycles());
  const auto cycle = repetition_->index->cycle_of(event);
  return cycle ? std::optional<std::uint64_t>(*cycle + 1) : std::nullopt;
}

bool Program::was_recorded(EventRef event) const {
  return !repetition_->recorded_cycles || cycle_of(event).value_or(cycles()->count()) <= repetition_->recorded_cycles;
}

std::int64_t Program::tag_step(EventRef event) const {
  std::optional<TagStrides>& strides = repetition_->strides;
  if (!strides) {
    strides.emplace(*trace_, repetition_->statements.emplace(*trace_));
    for (const Loop& strand : cycles()->strands) {
      for (Position position = strand.begin(); position < strand.end(); ++position)
        strides->learn(strand.thread, false, call({strand.thread, position}), strand.cycle_at(position));
    }
    strides->conclude();
  }
  const auto highest = [](const Call& one) { return std::int64_t{std::max(raw(one.send.tag), raw(one.receive.tag))}; };
  const auto period = static_cast<std::int64_t>(cycles()->steady.size());
  return highest(strides->advanced(event.thread, false, call(event), period)) - highest(call(event));
}

const RelativeTags& Program::relative_tags() const {
  if (!repetition_->relative_tags) repetition_->relative_tags.emplace(*trace_);
  return *repetition_->relative_tags;
}

Program Program::with_scale(double scale) const {
  Program other = *this;
  other.scale_ = scale;
  return other;
}

Duration Program::compute_before(EventRef event) const {
  if (event.position == 0) return {};
  return std::max(Duration{}, timing(event).start - timing({event.thread, event.position - 1}).end());
}

TypeId Program::type(const Side& side, std::size_t member) const {
  const List& types = trace_->lists[side.types];
  return member < types.size() ? as<TypeId>(types[member]) : side.type;
}

Bytes Program::listed_size(const Side& side, std::size_t member) const {
  const List& counts = trace_->lists[side.counts];
  const std::int64_t count = side.counts == ListId::none ? side.count : member < counts.size() ? counts[member] : 0;
  return count > 0 ? trace_->types[type(side, member)].size * static_cast<std::uint64_t>(count) : Bytes{};
}

Bytes Program::rescale(Bytes recorded) const {
  const double size = std::min(std::round(static_cast<double>(recorded.count) * scale_), largest_scaled_size);
  // A message that had data keeps some, since libraries treat empty ones apart.
  return {std::max<std::uint64_t>(static_cast<std::uint64_t>(size), recorded.count > 0 ? 1 : 0)};
}

Resolution Program::resolution(EventRef event, std::uint32_t part) const {
  if (!reacts()) return {};
  if (const Resolution* known = lookup(beliefs_[index(event.thread)].resolutions, {event.position, part}))
    return *known;
  const Call& own = call(event);
  if (own.status.source == Rank::none) return {};
  return {.status = own.status, .status_seen = !own.status_ignored};
}

std::span<const Binding> Program::bindings(EventRef event) const {
  const auto* bound = reacts() ? lookup(beliefs_[index(event.thread)].bindings, event.position) : nullptr;
  return bound == nullptr ? std::span<const Binding>() : *bound;
}

const Result* Program::result(EventRef event) const {
  return reacts() ? lookup(beliefs_[index(event.thread)].results, event.position) : nullptr;
}

bool Program::knows_sequel(EventRef event, const Status& actual) const {
  const Result* known = result(event);
  if (known == nullptr) return true;
  const Habit& habit = beliefs_[index(event.thread)].habits[known->habit];
  const bool source_fits = !habit.replies_vary || habit.replies.contains({actual.source, known->reply});
  // A tag that is the sender's rank says no more than the source does.
  const bool tag_is_rank =
      raw(actual.tag) == raw(actual.source) && raw(known->recorded.tag) == raw(known->recorded.source);
  const bool tag_fits = tag_is_rank || !habit.sequels_vary || habit.sequels.contains({actual.tag, known->sequel});
  return source_fits && tag_fits;
}

bool Program::steers(EventRef event) const {
  const Result* known = result(event);
  return known != nullptr &&
         (known->steers_messages || beliefs_[index(event.thread)].habits[known->habit].replies_vary);
}

bool Program::deals_work(EventRef event) const {
  const Result* known = result(event);
  return known != nullptr && known->steers_messages &&
         beliefs_[index(event.thread)].habits[known->habit].serves_repeatedly;
}

bool Program::answers(EventRef event, Rank rank) const {
  const Position reach = 2 * trace_->lists[call(event).items].size();
  const Position end = std::min(length(event.thread), event.position + 1 + reach);
  for (Position position = event.position + 1; position < end; ++position) {
    const Call& next = call({event.thread, position});
    if (next.send.peer == rank) return true;
    if (semantics(next.function).pattern != Pattern::none) break;
  }
  return false;
}

std::optional<Position> Program::loop_start(EventRef event) const {
  const Position* first = reacts() ? lookup(beliefs_[index(event.thread)].loops, event.position) : nullptr;
  return first == nullptr ? std::nullopt : std::optional(*first);
}

std::optional<Position> Program::presumed_loop_start(EventRef event) const {
  std::set<std::uint64_t> loop{site_key(call(event))};
  const PollHabit* habit = lookup(inferred_->polls, *loop.begin());
  for (; event.position > 0 && call({event.thread, event.position - 1}).outcome == Outcome::empty; --event.position)
    loop.insert(site_key(call({event.thread, event.position - 1})));
  if (habit != nullptr && (habit->passed || habit->loop_size > loop.size())) return std::nullopt;
  return event.position;
}

bool Program::serves_while_polling(EventRef poll, Tag tag) const {
  const PollHabit* habit = lookup(inferred_->polls, site_key(call(poll)));
  return habit != nullptr && (habit->served.contains(tag) || habit->served.contains(Tag::any));
}

std::optional<Position> Program::fallback(EventRef event) const {
  const Position* wait = reacts() ? lookup(beliefs_[index(event.thread)].fallbacks, event.position) : nullptr;
  return wait == nullptr ? std::nullopt : std::optional(*wait);
}

}  // namespace mpirewind
